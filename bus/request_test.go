package bus_test

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
)

// stallingRelay leads one connection to a server. Once the client has sent word, it
// passes nothing on until the client sends it again.
func stallingRelay(t *testing.T, address, word string) string {
	listener := got(net.Listen("tcp", "127.0.0.1:0"))(t)
	server := got(net.Dial("tcp", address))(t)
	t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(client, server) }()
		var unsent []byte
		for chunk := make([]byte, 1<<16); ; {
			n, err := client.Read(chunk)
			if err != nil {
				return
			}
			if unsent = append(unsent, chunk[:n]...); bytes.Count(unsent, []byte(word)) != 1 {
				_, _ = server.Write(unsent)
				unsent = nil
			}
		}
	}()
	return listener.Addr().String()
}

func TestAStalledServerIsNotTakenForAnAbsentProcess(t *testing.T) {
	t.Parallel()
	opts := testbus.Options(t)
	holder := testbus.Open(t, opts).Conn()
	got(holder.Subscribe("anybody", func(msg *nats.Msg) { _ = msg.Respond([]byte("here")) }))(t)
	got(holder.RTT())(t)

	u := got(url.Parse(got(bus.EmbeddedURL(opts.Data))(t)))(t)
	u.Host = stallingRelay(t, u.Host, "anybody")
	asker := testbus.Open(t, bus.Options{URL: u.String(), Prefix: opts.Prefix, Logger: opts.Logger})
	if answer := got(asker.Ask(t.Context(), "anybody", 2*time.Second))(t); string(answer) != "here" {
		t.Fatalf("got the answer %q", answer)
	}
}

func TestAProcessSeesItsOwnHoldOnAnExistingServer(t *testing.T) {
	t.Parallel()
	opts := testbus.Options(t)
	testbus.Open(t, opts)
	b := testbus.Open(t, bus.Options{URL: got(bus.EmbeddedURL(opts.Data))(t), Prefix: opts.Prefix, Logger: opts.Logger})
	release := got(b.Hold("mine"))(t)
	held := b.Held("mine")
	if release(); !held || b.Held("mine") {
		t.Fatalf("held: %v before the release, %v after", held, b.Held("mine"))
	}
}
