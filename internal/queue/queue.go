// Package queue is what passes between moderators and workers: signals, claims,
// results, and the questions that each asks of the others.
package queue

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Queue is safe for concurrent use.
type Queue struct {
	bus    *bus.Bus
	prefix schemas.Prefix
}

// New returns the queue on b.
func New(b *bus.Bus) *Queue { return &Queue{bus: b, prefix: b.Prefix()} }

// Signal publishes the signals of open dispatches. A dispatch's signal may be published
// any number of times, since only one worker can claim it.
func (q *Queue) Signal(ctx context.Context, state *thread.State, dispatches []int) error {
	// One after another, so that a script's calls start in the order it made them.
	for _, dispatch := range dispatches {
		subject, signal := state.Signal(q.prefix, dispatch)
		if _, err := q.publish(ctx, subject, signal); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) publish(ctx context.Context, subject string, signal *schemas.Signal) (seq uint64, err error) {
	signal.Traceparent = q.bus.Tracer().Traceparent(signal.Thread, signal.Dispatch)
	data, err := schemas.Encode(signal)
	if err != nil {
		return 0, err
	}
	return q.bus.PutSeq(ctx, subject, data)
}

// Signalled reports whether a dispatch's signal is in the queue.
func (q *Queue) Signalled(ctx context.Context, subject string) (bool, error) {
	msg, err := q.bus.Last(ctx, q.prefix.QueueStream(), subject)
	return msg != nil, err
}

// Recall takes the signals of dispatches out of the queue, and has their holders read the log.
func (q *Queue) Recall(ctx context.Context, id string, dispatches []int) error {
	for _, dispatch := range dispatches {
		_ = q.bus.Conn().Publish(q.prefix.Holder(id, dispatch), nil) // A holder also reads the log by itself.
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, dispatch := range dispatches {
		group.Go(func() error { return q.Remove(ctx, q.prefix.Signal("*", "*", id, dispatch)) })
	}
	return group.Wait()
}

// Remove takes the messages that match a subject out of the queue.
func (q *Queue) Remove(ctx context.Context, subject string) error {
	return q.bus.Purge(ctx, q.prefix.QueueStream(), subject, 0)
}

// Nudge tells a thread's moderator that a client has appended to its log.
func (q *Queue) Nudge(ctx context.Context, sum *thread.Summary) error {
	return q.bus.Put(ctx, q.prefix.Nudge(sum.Route.Inbox, sum.ID, sum.Seq), nil)
}

// TellCaller tells the moderator of a child's caller, if it has one, that the child's log has grown.
func (q *Queue) TellCaller(ctx context.Context, child *thread.State) error {
	inbox := child.CallerInbox()
	if inbox == "" {
		return nil
	}
	return q.bus.Put(ctx, q.prefix.ChildNudge(inbox, child.CalledBy, child.Start.Caller.Step, child.Seq), nil)
}

// Results returns the dispatches of a thread whose results wait in any inbox.
func (q *Queue) Results(ctx context.Context, id string) (map[int]bool, error) {
	subjects, err := q.bus.Subjects(ctx, q.prefix.QueueStream(), q.prefix.Subject("result", "*", id, "*"))
	waiting := map[int]bool{}
	for subject := range subjects {
		_, dispatch, _, _ := schemas.ParseResult(subject)
		waiting[dispatch] = true
	}
	return waiting, err
}

// Result returns the result of a dispatch if it waits in any inbox. One of a newer
// version is an error, since to take it for absent would run its step again.
func (q *Queue) Result(ctx context.Context, id string, dispatch int) (*schemas.Result, error) {
	msg, err := q.bus.Last(ctx, q.prefix.QueueStream(), q.prefix.Result("*", id, dispatch))
	if err != nil || msg == nil {
		return nil, err
	}
	result := new(schemas.Result)
	if err = schemas.Decode(msg.Data, result); errors.Is(err, schemas.ErrMalformed) {
		return nil, nil
	}
	return result, err
}
