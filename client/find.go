package client

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// logsAtOnce is how many threads are read at once, which bounds the memory that a search takes.
const logsAtOnce = 16

// A Filter selects threads. A field that is zero selects all.
type Filter struct {
	// Status Waiting also selects a running or paused thread that has an open question.
	Status   schemas.Status
	Workflow string
	// Match is a part of the workflow's name, in any letter case.
	Match string
	// Since selects the threads that were started at that time or later.
	Since time.Time
	// Where is a condition in CEL, on status, workflow, round, usage, inputs, output and last.
	// A thread that lacks a field which it reads is not selected.
	Where string
	// Search selects the threads that have each of its words, in any letter case, in a prompt, a
	// result, a note or an error. Words in double quotes must stand together.
	Search string
	// Before is the Cursor, or the ID, of the previous page's last thread.
	Before string
	// Limit is how many to return at most.
	Limit int
	// Progress, if set, is told how many threads a condition, a search or Stats has read so far.
	Progress func(read int) `json:"-"`
}

// List returns threads, newest first.
func (c *Client) List(ctx context.Context, f Filter) ([]Summary, error) {
	list := []Summary{}
	err := c.Find(ctx, f, func(s Summary) { list = append(list, s) })
	return list, err
}

// Find is List that passes on each thread as soon as it is found.
func (c *Client) Find(ctx context.Context, f Filter, found func(Summary)) error {
	n := 0
	return scan(ctx, c, f, nil, func(s Summary, _ struct{}) bool {
		found(s)
		n++
		return f.Limit <= 0 || n < f.Limit
	})
}

// scan passes each the threads that f selects, newest first, until it has had enough. If read
// is not nil, each also gets what that makes of the thread's log. Read is called concurrently.
func scan[T any](ctx context.Context, c *Client, f Filter, read func(*export.Log) T, each func(Summary, T) (more bool)) error {
	where, err := newCondition(f.Where)
	if err != nil {
		return err
	}
	defer where.report(c.bus.Logger())
	words, err := searchWords(f.Search)
	if err != nil {
		return err
	}
	if read == nil && words == nil && !where.readsLog() {
		var nothing T
		seen := 0
		return c.eachSummary(ctx, f, func(s Summary) (bool, error) {
			if seen++; where != nil && f.Progress != nil {
				f.Progress(seen)
			}
			return !where.mayHold(&s) || each(s, nothing), nil
		})
	}

	var (
		batch []Summary
		total int
		more  = true
	)
	look := func(s *Summary) (value T, selected bool, err error) {
		log, _, err := c.store.ReadLog(ctx, s.ID)
		if selected = err == nil; selected && where.readsLog() {
			selected, err = where.holdsIn(ctx, s, log)
		}
		if selected && words != nil {
			s.Excerpt, selected, err = search(ctx, log, words)
		}
		if selected && read != nil {
			value = read(log)
		}
		if errors.Is(err, thread.ErrCorrupt) || errors.Is(err, store.ErrContent) || errors.Is(err, schemas.ErrNewer) {
			c.bus.Logger().Warn("leaving out a thread that cannot be read", "thread", s.ID, "error", err)
		} else if !errors.Is(err, ErrNotFound) {
			return value, selected, err
		}
		return value, false, nil
	}
	flush := func() error {
		var reads errgroup.Group
		values, selected := make([]T, len(batch)), make([]bool, len(batch))
		for i := range batch {
			reads.Go(func() (err error) {
				values[i], selected[i], err = look(&batch[i])
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return err
		}
		for i, s := range batch {
			more = more && (!selected[i] || each(s, values[i]))
		}
		if total, batch = total+len(batch), batch[:0]; f.Progress != nil {
			f.Progress(total)
		}
		return nil
	}
	err = c.eachSummary(ctx, f, func(s Summary) (bool, error) {
		if where.mayHold(&s) {
			batch = append(batch, s)
		}
		if len(batch) < logsAtOnce {
			return true, nil
		}
		err := flush()
		return more, err
	})
	if err != nil {
		return err
	}
	return flush()
}

// eachSummary walks the threads that f selects by what the index has of them.
func (c *Client) eachSummary(ctx context.Context, f Filter, each func(Summary) (more bool, err error)) error {
	if err := checkStatus(cmp.Or(f.Status, schemas.Running)); err != nil {
		return err
	}
	before, err := strconv.ParseUint(cmp.Or(f.Before, "0"), 10, 64)
	if err != nil {
		state, err := c.store.Load(ctx, f.Before)
		if err != nil {
			return err
		}
		before = state.First
	}
	alive := map[schemas.Route]bool{}
	// An imported thread keeps its times, so an old one does not end the walk.
	return c.store.List(ctx, before, func(sum *thread.Summary) (more bool, err error) {
		if sum.Backtest != "" || sum.Created < f.Since.UnixMilli() ||
			f.Workflow != "" && sum.Workflow != f.Workflow || !strings.Contains(strings.ToLower(sum.Workflow), strings.ToLower(f.Match)) {
			return true, nil
		}
		running, known := alive[sum.Route]
		if sum.Active() && !known {
			if running, err = c.running(ctx, sum, atOnce); err != nil {
				return false, err
			}
			alive[sum.Route] = running
		}
		if s := summarize(sum, running && sum.Active()); f.Status == "" || s.Status == f.Status || f.Status == schemas.Waiting && len(s.Questions) > 0 {
			return each(s)
		}
		return true, nil
	})
}
