// Package unattended makes the triggers and notices of registered workflows happen.
// Any number of processes may do so at once, and any may be killed: each time,
// delivery and notice is decided by one compare-and-set.
package unattended

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/store"
)

const (
	// pollEvery is how soon a new record is seen.
	pollEvery = 500 * time.Millisecond
	// idlePoll is how soon the first schedule or notify is seen if the hint of it was lost.
	idlePoll = 10 * time.Second
	// knownRoots is how many threads' versions are remembered.
	knownRoots = 1024
)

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
	bus      *bus.Bus
	client   *client.Client
	store    *store.Store
	registry *registry.Registry
	log      *slog.Logger
	opts     Options
	now      func() time.Time

	searched  map[string]uint64          // by outbox.key, how far the log is known to hold nothing more for it
	roots     *lru.Cache[string, pinned] // by thread
	sending   sync.Map                   // the keys of the outboxes that a goroutine is sending from
	senders   sync.WaitGroup
	hooks     hookLimits
	warned    sync.Map // the last warning about each thing
	published bool     // the page's URL is in the registry
}

// New returns a service that does nothing until it is Run, or is given a request.
func New(b *bus.Bus, opts Options) *Service {
	roots, _ := lru.New[string, pinned](knownRoots) // Only a size below 1 fails.
	return &Service{
		bus: b, client: client.New(b), store: store.New(b), registry: registry.New(b), log: b.Logger(), opts: opts, now: b.Now,
		searched: map[string]uint64{}, roots: roots,
	}
}

// Run fires schedules and sends notices until ctx ends, and the tries under way have ended.
func (s *Service) Run(ctx context.Context) {
	defer s.senders.Wait()
	registered := make(chan struct{}, 1)
	hints, err := s.bus.Conn().Subscribe(s.bus.Prefix().Registered(), func(*nats.Msg) {
		select {
		case registered <- struct{}{}:
		default:
		}
	})
	if err != nil { // The bus is closed.
		return
	}
	defer func() { _ = hints.Unsubscribe() }()
	for ctx.Err() == nil {
		idle := s.pass(ctx)
		select {
		case <-ctx.Done():
		case <-registered:
		case <-time.After(idle):
		}
	}
}

// pass does all that is due, and returns how long there is nothing to do.
func (s *Service) pass(ctx context.Context) time.Duration {
	heads, err := s.registry.All(ctx)
	if err == nil {
		err = s.publishPage(ctx)
	}
	if s.warn(ctx, "cannot use the registry", "", err); err != nil && len(heads) == 0 {
		return pollEvery
	}
	next := s.fireSchedules(ctx, heads)
	behind, err := s.notify(ctx, heads)
	switch s.warn(ctx, "cannot look for notices", "", err); {
	case behind && err == nil:
		return 0
	case !slices.ContainsFunc(heads, func(h registry.Head) bool { return len(h.Schedules)+len(h.Targets) > 0 }):
		return idlePoll
	}
	return next.Sub(s.now())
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
