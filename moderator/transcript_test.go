package moderator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func TestAGoRolesTranscriptAndErrorHoldNoSecret(t *testing.T) {
	const key = "key-0123456789"
	t.Setenv("TEST_API_KEY", key)
	b := testbus.New(t) // newSite would run in parallel, which Setenv forbids.
	s := &site{T: t, bus: b, client: client.New(b)}
	testbus.Run(t, moderator.New(b, moderator.Options{}).Run)
	w := roleworkers.New(s.bus, roleworkers.Options{})
	w.Agents(roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		req.Record(schemas.Entry{Type: schemas.EntryText, Text: "said " + key})
		fmt.Fprint(req.Output, "wrote "+key[:6])
		fmt.Fprint(req.Output, key[6:]+" and key-")
		return roleworkers.Response{}, workflow.Permanent(errors.New("refused " + key))
	}))
	testbus.Run(t, w.Run)
	thread := s.wait(s.fanOut("a", 1, client.Limits{}))
	page, err := s.client.Transcript(s.Context(), thread.ID, 1, "")
	s.must(err)
	got := thread.Steps[0].Error + "|"
	for _, e := range page.Entries {
		got += e.Text
	}
	if want := strings.ReplaceAll("refused X|said Xwrote X and key-", "X", "${env.TEST_API_KEY}"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
