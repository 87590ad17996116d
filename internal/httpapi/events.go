package httpapi

import (
	"context"
	"math"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const (
	pollEvery  = time.Second
	pollAtMost = 15 * time.Second
)

// A broadcast wakes all who wait for it.
type broadcast struct{ next atomic.Pointer[chan struct{}] }

// wait returns a channel that is closed at the next ring.
func (b *broadcast) wait() <-chan struct{} {
	b.next.CompareAndSwap(nil, new(make(chan struct{})))
	return *b.next.Load()
}

func (b *broadcast) ring() {
	if waiting := b.next.Swap(new(make(chan struct{}))); waiting != nil {
		close(*waiting)
	}
}

// poll calls look until it reports that it is done. Looking takes about a twentieth
// of the time, or a third while acts keep coming.
func (s *server) poll(ctx context.Context, look func() (done bool, err error)) error {
	for {
		acted, began := s.acted.wait(), time.Now()
		if done, err := look(); done || err != nil {
			return err
		}
		took := time.Since(began)
		rested := time.After(min(max(2*took, 50*time.Millisecond), pollEvery))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-acted:
			<-rested
		case <-time.After(min(max(20*took, pollEvery), pollAtMost)):
		}
	}
}

func (s *server) listEvents(r *request) error {
	f, err := filterOf(r)
	if err != nil {
		return err
	}
	return sendChanges(s, r, "threads", func(ctx context.Context, _ listing) (listing, error) { return s.listing(ctx, f) })
}

// sendChanges streams what look returns: at first, and whenever it differs from before.
func sendChanges[T any](s *server, r *request, event string, look func(ctx context.Context, before T) (T, error)) error {
	return s.stream(r, func(ctx context.Context, out *stream) error {
		var shown T
		return s.poll(ctx, func() (bool, error) {
			now, err := look(ctx, shown)
			if err == nil && (out.beat == nil || !reflect.DeepEqual(now, shown)) {
				shown = now
				out.send(event, now)
			}
			return false, err
		})
	})
}

// threadEvents begins every stream with a snapshot. That is how a reader who
// comes late, or comes back, catches up: there is no position to lose.
func (s *server) threadEvents(r *request) error {
	id, until := r.id, r.URL.Query().Get("until")
	if until != "" && until != "stopped" {
		return badInput(`until can only be "stopped", not %.60q`, until)
	}
	last, err := r.number("last", math.MaxInt)
	if err != nil {
		return err
	}
	return s.stream(r, func(ctx context.Context, out *stream) error {
		var shown *client.Thread
		show := func(t *client.Thread) {
			if !follows(shown, t) {
				out.send("snapshot", changes(nil, t, last))
			} else if u := changes(shown, t, last); !reflect.DeepEqual(u, changes(shown, shown, last)) {
				out.send("change", u)
			}
			shown = t
		}
		// Watch returns when the thread stops, and somebody may set it going again.
		for seen := uint64(0); ; {
			err := s.poll(ctx, func() (bool, error) {
				before := seen
				var err error
				seen, err = s.client.Revision(ctx, id)
				return seen != before, err
			})
			if err != nil {
				return err
			}
			t, err := s.client.Watch(ctx, id, show)
			if err != nil {
				return err
			}
			if show(t); t.Status == schemas.Completed || until != "" {
				out.send("end", t.Summary)
				return nil
			}
		}
	})
}
