//go:build unix

package bus_test

import (
	"context"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

func TestUnbrokenCarriesNoWriteOverToTheNextServer(t *testing.T) {
	t.Parallel()
	server := testnats.New(t, testnats.JetStream)
	b := openServer(t, bus.Options{URL: server.URL("")})
	stream, subject, calls := b.Prefix().IndexStream(), b.Prefix().Subject("index", "x"), byte(0)
	err := b.Unbroken(t.Context(), func(ctx context.Context) error {
		if calls++; calls == 1 {
			link := b.Link()
			server.Kill()
			server.Start()
			<-link.Replaced()
		}
		_, err := b.Swap(ctx, stream, subject, 0, []byte{calls})
		return err
	})
	if last := got(b.Last(t.Context(), stream, subject))(t); err != nil || last == nil || last.Data[0] != 2 {
		t.Errorf("got %v and the error %v after %d calls, want the write of the second", last, err, calls)
	}
}
