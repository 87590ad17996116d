package unattended

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/schemas"
)

// A site is a real bus with a moderator, and services whose clock and passes are the test's.
type site struct {
	*testing.T
	ctx    context.Context
	bus    *bus.Bus
	client *client.Client
	clock  atomic.Int64
}

func newSite(t *testing.T) *site {
	b := testbus.New(t)
	s := &site{T: t, ctx: t.Context(), bus: b, client: client.New(b)}
	s.setClock(time.Now())
	testbus.Run(t, moderator.New(b, moderator.Options{}).Run)
	return s
}

func (s *site) now() time.Time        { return time.UnixMilli(s.clock.Load()) }
func (s *site) setClock(to time.Time) { s.clock.Store(to.UnixMilli()) }
func (s *site) wait(d time.Duration)  { s.setClock(s.now().Add(d)) }

// service stands for one more process.
func (s *site) service(opts Options) *Service {
	service := New(s.bus, opts)
	service.now = s.now
	return service
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// asking is a workflow that waits for a person, with these further keys.
func asking(keys string) client.Workflow {
	return must(client.Parse("w.yaml", "name: w\nroles: {boss: {human: true, prompt: 'Ship <!channel> & ```*all*?'}}\nroutes: {START: boss, boss: END}\n"+keys))
}

func (s *site) register(keys string) client.Workflow {
	w := asking(keys)
	must(s.client.Register(s.ctx, w, client.RegisterOptions{Limits: client.Limits{MaxRounds: 7}}))
	return w
}

func (s *site) shown() client.Registration { return must(s.client.Workflow(s.ctx, "w")) }

// threads returns all of them, newest first, and fails unless there are so many.
func (s *site) threads(want int) []client.Summary {
	s.Helper()
	all := must(s.client.List(s.ctx, client.Filter{}))
	if len(all) != want {
		s.Fatalf("there are %d threads, and there should be %d", len(all), want)
	}
	return all
}

func (s *site) until(id string, status schemas.Status) {
	s.Helper()
	testenv.Until(s, "the thread to be "+string(status), func() bool { return must(s.client.Get(s.ctx, id)).Status == status })
}
