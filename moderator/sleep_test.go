package moderator_test

import (
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
)

func TestAThreadThatSleepsWithNoTimerWakes(t *testing.T) {
	s := newSite(t)
	m := moderator.New(s.bus, moderator.Options{})
	m.SleepBeyond(time.Second)
	testbus.Run(t, m.Run)
	w, err := client.Parse("w.yaml", "{name: w, roles: {nap: {sleep: 4s}}, routes: {START: nap, nap: END}}")
	s.must(err)
	id, err := s.client.Start(t.Context(), w, "", client.StartOptions{})
	s.must(err)
	testenv.Until(t, "the thread to have no timer", func() bool { return m.Asleep(id) })
	s.expect(id, "", 0)
	testenv.Until(t, "the thread to be forgotten", func() bool { return !m.Remembers(id) })
}
