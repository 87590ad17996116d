package moderator_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/schemas"
)

func TestAThreadThatLostItsContentCanBeCancelled(t *testing.T) {
	s := newSite(t)
	testbus.Run(s, moderator.New(s.bus, moderator.Options{}).Run)
	code, err := client.Parse("big.js", "export const meta = { name: 'big', description: 'A test' }\n"+
		"await agent('a', { schema: { type: 'object', description: '"+strings.Repeat("x", schemas.MaxInline)+"' } })")
	s.must(err)
	id, err := s.client.Start(s.Context(), code, "", client.StartOptions{})
	s.must(err)
	testenv.Until(t, "the step to be queued", func() bool {
		thread, err := s.client.Get(s.Context(), id)
		return err == nil && len(thread.Steps) == 1
	})
	s.must(s.bus.Purge(s.Context(), s.bus.Prefix().ContentStream(), "", 0))
	s.must(s.client.Cancel(s.Context(), id))
	if thread := s.wait(id); thread.Status != schemas.Cancelled {
		t.Errorf("it is %s", thread.Status)
	}
}

func TestAThreadThatLostItsContentFails(t *testing.T) {
	s := newSite(t)
	id, err := s.client.Start(s.Context(), s.script("return 1 //"+strings.Repeat("x", schemas.MaxInline)), "", client.StartOptions{})
	s.must(err)
	s.must(s.bus.Purge(s.Context(), s.bus.Prefix().ContentStream(), "", 0))
	testbus.Run(s, moderator.New(s.bus, moderator.Options{}).Run)
	if thread := s.wait(id); thread.Status != schemas.Failed || !strings.Contains(thread.Error, "missing") {
		t.Errorf("it is %s: %s", thread.Status, thread.Error)
	}
}
