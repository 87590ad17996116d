package unattended

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/schemas"
)

// fireAt has five moderators look at the schedules at one moment.
func (s *site) fireAt(at time.Time) {
	s.setClock(at)
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() { s.service(Options{}).pass(s.ctx) })
	}
	all.Wait()
}

func (s *site) next() time.Time { return time.UnixMilli(s.shown().Triggers[0].Next) }

func TestATimeFiresOnceAndAnOutageOnlyItsLast(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.register(`triggers: [{cron: "30 2 * * *", timezone: Europe/Berlin, overlap: true, template: "{{ time }}"}]`)
	s.fireAt(s.next().Add(-time.Millisecond))
	s.threads(0)
	s.fireAt(s.next())
	s.fireAt(s.now().Add(time.Minute))
	if first := s.threads(1)[0]; first.By != "schedule" || first.MaxRounds != 7 || s.shown().Triggers[0].Last.Missed {
		t.Errorf("the first thread is %+v", first)
	}
	// The clocks go back at 01:00 UTC that day.
	s.fireAt(time.Date(2060, 10, 31, 0, 45, 0, 0, time.UTC))
	s.fireAt(time.Date(2060, 10, 31, 1, 45, 0, 0, time.UTC))
	newest := must(s.client.Get(s.ctx, s.threads(2)[0].ID))
	if last := s.shown().Triggers[0].Last; newest.Messages[0].Content != "2060-10-31T02:30:00+02:00" || !last.Missed || last.Thread != newest.ID {
		t.Errorf("after the outage: %q, %+v", newest.Messages[0].Content, last)
	}
	s.must(s.client.Unregister(s.ctx, "w"))
	s.fireAt(s.now().Add(48 * time.Hour))
	s.threads(2)
	if left := must(s.bus.Subjects(s.ctx, "RONDO_REGISTRY", ">")); len(left) > 0 {
		t.Errorf("unregister left %v", left)
	}
}

func TestATimeIsSkippedWhileTheLastThreadGoesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.register(`triggers: [{cron: "@every 1h"}]`)
	s.fireAt(s.next())
	id := s.threads(1)[0].ID
	s.until(id, schemas.Waiting)

	next := s.next()
	if s.register("description: A new version\n" + `triggers: [{cron: "@every 1h"}]`); !s.next().Equal(next) {
		t.Errorf("a new version moved the next time from %v to %v", next, s.next())
	}
	s.register(`triggers: [{cron: "@every 2h"}]`)
	s.fireAt(s.next())
	if last := s.shown().Triggers[0].Last; !strings.Contains(last.Skipped, id+", was still waiting") {
		t.Errorf("the last firing is %+v", last)
	}
	s.must(s.client.Cancel(s.ctx, id))
	s.fireAt(s.now())
	s.threads(1)
	s.fireAt(s.next())
	s.threads(2)
}

func TestAFiringThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	w := s.register(`triggers: [{cron: "@every 1h", overlap: true}]`)
	for round, started := range []bool{false, true} {
		s.setClock(s.next())
		dying := s.service(Options{})
		s.must(dying.changeSchedule(s.ctx, "w", w.File.Triggers[0], func(_ *registry.Head, state *registry.Schedule) error {
			return dying.decide(s.ctx, w.File.Triggers[0], state)
		}))
		id := s.shown().Triggers[0].Last.Thread
		if started {
			must(s.client.Start(s.ctx, w, "", client.StartOptions{ID: id}))
		}
		if s.fireAt(s.now()); s.threads(round + 1)[0].ID != id {
			t.Errorf("the thread is not the one that was decided on, %s", id)
		}
	}
}
