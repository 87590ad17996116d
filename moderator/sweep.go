package moderator

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

const (
	sweepInterval = 3 * time.Second
	// censusInterval is how often a sweep also reads the list of all threads.
	censusInterval = 15 * time.Second
	// backgroundSlots bounds the threads that are read with no message for them. Live results come first.
	backgroundSlots = threadsAtOnce / 8
)

// A sweep makes up for whatever the queue has lost, and finds dead workers.
type sweep struct {
	queued  map[string]uint64 // signals that are known to be in the queue
	threads int               // that the moderator has
}

func (m *Moderator) sweepAtIntervals(ctx context.Context) {
	var lastCensus time.Time
	for ticker := time.Tick(sweepInterval); ; {
		link := m.bus.Link()
		if m.peers.changed.Swap(false) {
			lastCensus = time.Time{}
		}
		census := !m.private && time.Since(lastCensus) > censusInterval
		if err := m.sweep(ctx, census, lastCensus.IsZero()); err != nil && ctx.Err() == nil {
			m.log.Warn("the sweep failed; trying again", "error", err)
		} else if census {
			lastCensus = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-link.Replaced():
			lastCensus = time.Time{}
		case <-ticker:
		}
	}
}

func (m *Moderator) sweep(ctx context.Context, census, afterChange bool) (err error) {
	var ids []string
	m.mu.Lock()
	for id, t := range m.threads {
		if t.running || t.watched {
			ids = append(ids, id)
		}
	}
	m.mu.Unlock()
	s, prefix := &sweep{threads: len(ids)}, m.bus.Prefix()
	if !m.private {
		// One listing saves a question for each of the steps that wait for a worker.
		if s.queued, err = m.bus.Subjects(ctx, prefix.QueueStream(), prefix.Subject("signal", ">")); err != nil {
			return err
		}
	}
	for _, id := range ids {
		m.schedule(id, func(w *work) { w.sweep = s })
		runtime.Gosched() // Or thousands of goroutines, each with its stack, would wait to begin.
	}
	if !census {
		return nil
	}
	if err := errors.Join(m.census(ctx, afterChange), m.clearQueues(ctx, s.queued)); err != nil || m.opts.Retain <= 0 {
		return err
	}
	return m.prune(ctx)
}

// census takes up the active threads that are this moderator's and that it has not seen
// to their last record, and finishes deletions. One that waits for its children is read only
// after a change of moderators or of the connection, when word of a child may have been lost.
func (m *Moderator) census(ctx context.Context, afterChange bool) error {
	census, err := m.store.Census(ctx)
	if err != nil {
		return err
	}
	slots := make(chan struct{}, backgroundSlots)
	for _, sum := range census.Unfinished {
		m.mu.Lock()
		t := m.threads[sum.ID]
		current := t != nil && (t.running || t.seq.Load() >= sum.Seq) || m.asleep[sum.ID].seq >= sum.Seq
		m.mu.Unlock()
		switch {
		case m.peers.owner(sum.ID) != m.peers.self:
		case sum.Deleted:
			if err := m.store.Finish(ctx, sum); err != nil {
				m.fault(sum.ID, err)
			}
		case sum.WaitsForChildren && !afterChange:
		case sum.Inbox == m.inbox && !current:
			if err := m.wakeInTurn(ctx, slots, sum.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// wakeInTurn is Wake for one of many threads. It holds a slot until the pass is over.
func (m *Moderator) wakeInTurn(ctx context.Context, slots chan struct{}, id string) error {
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	m.schedule(id, func(w *work) {
		w.refresh = true
		w.hold(func() { <-slots })
	})
	return nil
}

// clearQueues removes the signals that will never be delivered. Those that are still
// wanted are then published again, like any that the queue has lost.
func (m *Moderator) clearQueues(ctx context.Context, signals map[string]uint64) (err error) {
	roles := map[[2]string]bool{}
	for subject := range signals {
		if tokens := strings.Split(subject, "."); len(tokens) == 6 {
			roles[[2]string{tokens[2], tokens[3]}] = true
		}
	}
	for at := range roles {
		queue, role := at[0], at[1]
		filter := m.bus.Prefix().Subject("signal", queue, role, ">")
		if (schemas.Route{Queue: queue}).Private() {
			err = errors.Join(err, m.clearOwnerless(ctx, queue, filter))
		} else if !m.bus.Replicated() {
			err = errors.Join(err, m.clearPassed(ctx, schemas.RoleConsumer(queue, role), filter))
		}
	}
	return err
}

// clearOwnerless removes the signals of a run that died. Its results stay for a resume.
func (m *Moderator) clearOwnerless(ctx context.Context, queue, filter string) error {
	alive, err := m.queue.Moderated(ctx, queue)
	if err != nil || alive || time.Since(m.bus.Link().Since) < schemas.AckWait {
		return err
	}
	return m.queue.Remove(ctx, filter)
}

// clearPassed removes the signals that their consumer has gone past. A single server that
// is killed loses the queue's tail and gives those sequences out again, while its consumers
// remember them as done.
func (m *Moderator) clearPassed(ctx context.Context, consumer, filter string) error {
	info, err := m.bus.ConsumerInfo(ctx, consumer)
	if err != nil || info == nil {
		return err
	}
	stream := m.bus.Prefix().QueueStream()
	oldest, err := m.bus.Next(ctx, stream, filter, 0)
	if err != nil || oldest == nil || oldest.Seq > info.AckFloor.Stream {
		return err
	}
	return m.bus.Purge(ctx, stream, filter, info.AckFloor.Stream+1)
}

// prune applies Retain for part of an interval, so that a large backlog does not
// hold up the next sweep.
func (m *Moderator) prune(ctx context.Context) error {
	share, cancel := context.WithTimeout(ctx, sweepInterval)
	defer cancel()
	err := m.store.Prune(share, m.bus.Now().Add(-m.opts.Retain), func(id string) {
		m.log.Debug("removed a finished thread", "thread", id)
	})
	if share.Err() != nil {
		return nil
	}
	return err
}
