package httpapi

import (
	"context"
	"reflect"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const pollAtLeast, pollAtMost = 200 * time.Millisecond, 5 * time.Second

// poll calls look until it reports that it is done. Looking takes about a twentieth
// of the time.
func poll(ctx context.Context, look func() (done bool, err error)) error {
	for {
		began := time.Now()
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(20*time.Since(began), pollAtLeast), pollAtMost)):
		}
	}
}

func (s *server) listEvents(r *request) (any, error) {
	f, err := filterOf(r)
	if err != nil {
		return nil, err
	}
	return nil, s.stream(r, func(ctx context.Context, out *stream) error {
		var shown *listing
		return poll(ctx, func() (bool, error) {
			page, err := s.listing(ctx, f)
			if err == nil && !reflect.DeepEqual(&page, shown) {
				shown = &page
				out.send("threads", page)
			}
			return false, err
		})
	})
}

// threadEvents begins every stream with a snapshot. That is how a reader who
// comes late, or comes back, catches up: there is no position to lose.
func (s *server) threadEvents(r *request) (any, error) {
	id, until := r.id, r.URL.Query().Get("until")
	if until != "" && until != "stopped" {
		return nil, badInput(`until can only be "stopped", not %.60q`, until)
	}
	return nil, s.stream(r, func(ctx context.Context, out *stream) error {
		var shown *client.Thread
		show := func(t *client.Thread) {
			if !follows(shown, t) {
				out.send("snapshot", changes(nil, t))
			} else if u := changes(shown, t); !reflect.DeepEqual(u, changes(shown, shown)) {
				out.send("change", u)
			}
			shown = t
		}
		// Watch returns when the thread stops. From then on its log is read without the
		// large content, to see whether somebody has set it going again.
		for seen := 0; ; {
			err := poll(ctx, func() (bool, error) {
				records, err := s.client.Records(ctx, id)
				grown := len(records) > seen
				seen = len(records)
				return grown, err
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
