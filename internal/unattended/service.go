// Package unattended makes the triggers and notices of registered workflows happen.
// Any number of processes may do so at once, and any may be killed: each time,
// delivery and notice is decided by one compare-and-set.
package unattended

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/store"
)

// pollEvery is how soon a new registration and a new record are seen.
const pollEvery = 500 * time.Millisecond

// Options configure a Service.
type Options struct {
	// PageURL is the address of the web page, with no token, if this process serves it.
	// Other processes then use it for their notices too.
	PageURL string
	// HookRate is how many signed deliveries a second each workflow takes, over time.
	// Zero stands for the default.
	HookRate int
}

// A Service fires schedules, sends notices, and takes the deliveries of webhooks.
type Service struct {
	client   *client.Client
	store    *store.Store
	registry *registry.Registry
	log      *slog.Logger
	opts     Options
	now      func() time.Time

	searched  map[string]uint64 // by outbox.key, how far the log is known to hold nothing more for it
	sending   sync.Map          // the keys of the outboxes that a goroutine is sending from
	senders   sync.WaitGroup
	hooks     hookLimits
	warned    sync.Map // the last warning about each thing
	published bool     // the page's URL is in the registry
}

// New returns a service that does nothing until it is Run, or is given a request.
func New(b *bus.Bus, opts Options) *Service {
	return &Service{
		client: client.New(b), store: store.New(b), registry: registry.New(b), log: b.Logger(), opts: opts, now: b.Now,
		searched: map[string]uint64{},
	}
}

// Run fires schedules and sends notices until ctx ends, and the tries under way have ended.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.repeat(ctx, "cannot fire the schedules", s.fireSchedules) })
	loops.Go(func() { s.repeat(ctx, "cannot look for notices", s.notify) })
	loops.Wait()
	s.senders.Wait()
}

// repeat calls pass, which returns how long it has nothing to do, until ctx ends.
func (s *Service) repeat(ctx context.Context, failure string, pass func(context.Context) (time.Duration, error)) {
	for ctx.Err() == nil {
		idle, err := pass(ctx)
		if s.warn(ctx, failure, "", err); err != nil {
			idle = pollEvery
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(idle, pollEvery)):
		}
	}
}

// warn logs an error once, and not at each pass for as long as it lasts.
func (s *Service) warn(ctx context.Context, message, workflow string, err error) {
	key := [2]string{message, workflow}
	if err == nil || ctx.Err() != nil || errors.Is(err, bus.ErrUnavailable) { // The bus tells of its own outages.
		s.warned.Delete(key)
	} else if last, _ := s.warned.Swap(key, err.Error()); last != err.Error() {
		s.log.Warn(message, "workflow", workflow, "error", err)
	}
}
