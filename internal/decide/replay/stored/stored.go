// Package stored brings the threads on a bus to a replay. It stands apart so that
// replaying an export links no NATS.
package stored

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// batchBytes is how much of the log is read ahead of the decoder.
const batchBytes = 1 << 20

// Read returns a thread's log and its state.
func Read(ctx context.Context, s *store.Store, id string) (*export.Log, *thread.State, error) {
	log, state := newLog(s, id), thread.New(id)
	err := s.Read(ctx, id, 0, func(rec *schemas.Record) error {
		if len(rec.Events) > 0 {
			log.Records = append(log.Records, *rec)
		}
		return state.Apply(rec)
	})
	if err == nil && (state.Start == nil || state.Deleted) {
		err = fmt.Errorf("%w: %q", store.ErrNotFound, id)
	}
	return log, state, err
}

func newLog(s *store.Store, id string) *export.Log {
	return &export.Log{ID: id, Fetch: func(ctx context.Context, blob schemas.Blob) (string, error) { return s.Fetch(ctx, id, blob) }}
}

// A Selection says which threads to replay, and how.
type Selection struct {
	// Workflow is their workflow's name, or empty for any.
	Workflow string
	// Kinds are those that Replay can answer for. Others are counted as skipped.
	Kinds []schemas.Kind
	// Replay is called for several threads at once.
	Replay func(context.Context, *export.Log) (*replay.Divergence, error)
}

// ReplayAll replays threads in one pass over the log stream, which is several
// times faster than reading each by itself. It holds only the threads that were
// running at the place it has reached.
func ReplayAll(ctx context.Context, b *bus.Bus, sel Selection) (*replay.Report, error) {
	p := &pass{Selection: sel, bus: b, store: store.New(b), report: replay.NewReport(), seen: map[string]*export.Log{}}
	p.replays.SetLimit(2 * runtime.GOMAXPROCS(0))
	var scanErr error
	batches := make(chan []bus.Stored, 1)
	go func() {
		defer close(batches)
		scanErr = p.scan(ctx, batches)
	}()
	for batch := range batches {
		for _, msg := range batch {
			p.take(ctx, msg)
		}
	}
	for id, log := range p.seen {
		if log != nil && scanErr == nil {
			p.replay(ctx, id, log)
		}
	}
	_ = p.replays.Wait() // Their errors are in the report.
	if err := errors.Join(scanErr, context.Cause(ctx)); err != nil {
		return nil, err
	}
	slices.SortFunc(p.report.Diverged, func(a, b replay.Divergence) int { return strings.Compare(a.ID, b.ID) })
	return p.report, nil
}

type pass struct {
	Selection
	bus     *bus.Bus
	store   *store.Store
	replays errgroup.Group
	// seen has nil for a thread that needs nothing more.
	seen map[string]*export.Log

	mu     sync.Mutex
	report *replay.Report
}

var errEnough = errors.New("read far enough")

// scan reads up to where the log ended when it began, so that it ends on a busy
// bus too.
func (p *pass) scan(ctx context.Context, batches chan<- []bus.Stored) error {
	stream, filter := p.bus.Prefix().LogStream(), p.bus.Prefix().Log("*")
	var (
		batch        []bus.Stored
		size         int
		through, end uint64
	)
	for { // A replica may stop short, and the last thread may be removed meanwhile.
		last, err := p.bus.Last(ctx, stream, filter)
		if err != nil || last == nil {
			return err
		}
		if end == 0 || last.Seq < end {
			end = last.Seq
		}
		if through >= end {
			batches <- batch
			return nil
		}
		err = p.bus.Scan(ctx, stream, filter, through, func(msg bus.Stored) error {
			batch, size, through = append(batch, msg), size+len(msg.Data), msg.Seq
			if size >= batchBytes {
				batches <- batch
				batch, size = nil, 0
			}
			if through >= end {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
}

func (p *pass) take(ctx context.Context, msg bus.Stored) {
	id := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
	log, seen := p.seen[id]
	if seen && log == nil {
		return
	}
	var rec schemas.Record
	switch err := schemas.Decode(msg.Data, &rec); {
	case errors.Is(err, schemas.ErrNewer):
		p.replay(ctx, id, nil) // Reading it alone gives the error that names it.
		return
	case err != nil || len(rec.Events) == 0: // The store passes over garbage too.
		return
	case !seen:
		if !p.wants(rec.Events[0].Start) {
			p.seen[id] = nil
			return
		}
		log = newLog(p.store, id)
		p.seen[id] = log
	}
	rec.Seq = msg.Seq
	log.Records = append(log.Records, rec)
	for _, e := range rec.Events {
		switch {
		case e.Type == schemas.ThreadStopped && e.Stop != nil && e.Stop.Status == schemas.Completed:
			p.replay(ctx, id, log)
			return
		case e.Type == schemas.ThreadStopped, e.Type == schemas.ThreadDeleted:
			p.replay(ctx, id, nil) // It may go on much further down, or never.
			return
		}
	}
}

func (p *pass) wants(start *schemas.Start) bool {
	if start == nil || p.Workflow != "" && start.Workflow != p.Workflow {
		return false
	}
	if slices.Contains(p.Kinds, start.Kind) {
		return true
	}
	p.report.Skipped[start.Kind]++
	return false
}

// replay replays a thread, which is read by itself if log is nil.
func (p *pass) replay(ctx context.Context, id string, log *export.Log) {
	p.seen[id] = nil
	p.replays.Go(func() (err error) {
		var d *replay.Divergence
		if log == nil {
			log, _, err = Read(ctx, p.store, id)
		}
		if err == nil {
			d, err = p.Replay(ctx, log)
		}
		if errors.Is(err, store.ErrContent) {
			if _, _, gone := Read(ctx, p.store, id); gone != nil {
				err = gone
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if err == nil {
			replay.Count(p.report, d)
		} else if !errors.Is(err, store.ErrNotFound) {
			p.report.Unreadable = append(p.report.Unreadable, err)
		}
		return nil
	})
}
