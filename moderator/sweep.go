package moderator

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

// A sweep makes up for whatever the queue has lost. A private moderator has few
// threads and somebody waiting for them, so it sweeps more often.
const (
	sharedSweep  = schemas.AckWait
	privateSweep = 3 * time.Second
	// A thread that has changed this recently is in good hands.
	quiet = 2 * time.Second
)

func (m *Moderator) sweepAtIntervals(ctx context.Context) {
	interval := sharedSweep
	if m.opts.Route.Private() {
		interval = privateSweep
	}
	for thorough := true; ; {
		link, wait := m.bus.Link(), interval
		if err := m.sweep(ctx, thorough); err != nil && ctx.Err() == nil {
			m.log.Warn("the sweep failed; trying again", "error", err)
			wait = privateSweep
		}
		select {
		case <-ctx.Done():
			return
		case <-link.Replaced():
			thorough = true
		case <-time.After(wait):
			thorough = false
		}
	}
}

// sweep has a pass made over every unfinished thread of the inbox. Unless it is
// thorough it leaves out those that are moving.
func (m *Moderator) sweep(ctx context.Context, thorough bool) error {
	m.mu.Lock()
	ids := make(map[string]bool, len(m.threads))
	for id, t := range m.threads { // Also those that another moderator has finished since.
		if thorough || !t.running && (t.state == nil || time.Since(time.UnixMilli(t.state.Updated)) > quiet) {
			ids[id] = true
		}
	}
	m.mu.Unlock()
	if !m.opts.Route.Private() {
		if err := m.census(ctx, ids, thorough); err != nil {
			return err
		}
	} else if len(ids) == 0 {
		return nil
	}
	queued, err := m.bus.Subjects(ctx, m.bus.Prefix().QueueStream(), m.bus.Prefix().Subject(">"))
	if err != nil {
		return err
	}
	if err := m.requeuePassed(ctx, queued); err != nil && ctx.Err() == nil { // The threads are swept all the same.
		m.log.Warn("cannot check the queue's consumers", "error", err)
	}
	if thorough { // A result may be with a moderator that died, so don't wait out AckWait for it.
		maps.DeleteFunc(queued, func(subject string, _ uint64) bool {
			_, _, _, result := schemas.ParseResult(subject)
			return result
		})
	}
	if err := m.sweepThreads(ctx, slices.Sorted(maps.Keys(ids)), queued); err != nil || m.opts.Route.Private() {
		return err
	}
	if err := m.purgeOwnerless(ctx, queued); err != nil || m.opts.Retain <= 0 {
		return err
	}
	return m.prune(ctx)
}

// census adds the inbox's active threads to ids, and finishes deletions.
func (m *Moderator) census(ctx context.Context, ids map[string]bool, thorough bool) error {
	census, err := m.store.Census(ctx)
	if err != nil {
		return err
	}
	for _, sum := range census.Unfinished {
		switch {
		case !thorough && time.Since(time.UnixMilli(sum.Updated)) < quiet:
		case sum.Deleted:
			if err := m.store.Finish(ctx, &sum); err != nil {
				m.fault(sum.ID, err)
			}
		case sum.Route.Inbox == m.inbox:
			ids[sum.ID] = true
		}
	}
	return nil
}

func (m *Moderator) sweepThreads(ctx context.Context, ids []string, queued map[string]uint64) error {
	slots := make(chan struct{}, threadsAtOnce/8) // Live results come first.
	free := func() { <-slots }
	for _, id := range ids {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		m.kick(id, func(w *work) {
			if !w.recover {
				w.recover, w.queued = true, queued
			}
			w.hold(free)
		})
	}
	return nil
}

// purgeOwnerless clears the queues of runs that died, since a consumer that
// expires leaves its messages behind. Their results stay for a resume. An owner
// that was only cut off publishes its signals again.
func (m *Moderator) purgeOwnerless(ctx context.Context, queued map[string]uint64) error {
	prefix, seen := m.bus.Prefix(), map[string]bool{}
	for subject := range queued {
		rest, signal := strings.CutPrefix(subject, prefix.Subject("signal", ""))
		queue, _, _ := strings.Cut(rest, ".")
		if !signal || !(schemas.Route{Queue: queue}).Private() || seen[queue] {
			continue
		}
		seen[queue] = true
		alive, err := m.store.Moderated(ctx, queue)
		if err == nil && !alive && time.Since(m.bus.Link().Since) > schemas.AckWait {
			err = m.bus.Purge(ctx, prefix.QueueStream(), prefix.Subject("signal", queue, ">"), 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prune applies Retain for part of an interval, so that a large backlog does not
// hold up the next sweep.
func (m *Moderator) prune(ctx context.Context) error {
	share, cancel := context.WithTimeout(ctx, sharedSweep)
	defer cancel()
	err := m.store.Prune(share, time.Now().Add(-m.opts.Retain), func(id string) {
		m.log.Debug("removed a finished thread", "thread", id)
	})
	if share.Err() != nil {
		return nil
	}
	return err
}
