package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// answerWait is how long a process that listens on a subject has to answer.
const answerWait = 2 * time.Second

// Signal publishes the signals of open dispatches. Again says that they may have
// been published before.
func (s *Store) Signal(ctx context.Context, state *thread.State, dispatches []int, again bool) error {
	// One after another, so that a script's calls start in the order it made them.
	for _, dispatch := range dispatches {
		subject, signal := state.Signal(s.prefix, dispatch)
		err := s.bus.PutFunc(ctx, subject, func(repeat bool) ([]byte, error) {
			if signal.Again, signal.IssuedAt = again || repeat, 0; !signal.Again {
				signal.IssuedAt = state.Updated
			}
			return schemas.Encode(signal)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Recall tells the holders of dispatches that the log has closed them, and takes
// their signals out of the queue.
func (s *Store) Recall(ctx context.Context, id string, dispatches []int) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, dispatch := range dispatches {
		_ = s.bus.Conn().Publish(s.prefix.Holder(id, dispatch), nil) // A holder also checks the log by itself.
	}
	for _, dispatch := range dispatches {
		group.Go(func() error {
			return s.bus.Purge(ctx, s.prefix.QueueStream(), s.prefix.Signal("*", "*", id, dispatch), 0)
		})
	}
	return group.Wait()
}

// Nudge tells a thread's moderator that a client has appended to its log.
func (s *Store) Nudge(ctx context.Context, sum *thread.Summary) error {
	return s.bus.Put(ctx, s.prefix.Nudge(sum.Route.Inbox, sum.ID, sum.Seq), nil)
}

// Pending returns the result of a dispatch if it waits in any inbox, and its
// subject.
func (s *Store) Pending(ctx context.Context, id string, dispatch int) (*schemas.Result, string, error) {
	msg, err := s.bus.Last(ctx, s.prefix.QueueStream(), s.prefix.Result("*", id, dispatch))
	result := new(schemas.Result)
	if err != nil || msg == nil || schemas.Decode(msg.Data, result) != nil {
		return nil, "", err
	}
	return result, msg.Subject, nil
}

// Report fetches a result's content and gives it to tx. A result whose content
// cannot be had is a failed attempt.
func (s *Store) Report(ctx context.Context, tx *thread.Tx, dispatch int, result schemas.Result) error {
	if !tx.Expects(dispatch) {
		return nil
	}
	err := s.Fill(ctx, tx.ID, &result.Content, &result.Meta)
	if errors.Is(err, ErrContent) || errors.Is(err, schemas.ErrLimit) {
		result.Content, result.Meta = schemas.Blob{}, schemas.Blob{}
		result.Attempt.Outcome, result.Attempt.Error = schemas.OutcomeFailed, err.Error()
	} else if err != nil {
		return err
	}
	tx.Report(dispatch, &result)
	return nil
}

// Holder asks who holds a dispatch, and returns nil if nobody says so.
func (s *Store) Holder(ctx context.Context, id string, dispatch int) (*schemas.Holder, error) {
	data, err := s.bus.Ask(ctx, s.prefix.Holder(id, dispatch), answerWait)
	holder := new(schemas.Holder)
	if err != nil || schemas.Decode(data, holder) != nil {
		return nil, err
	}
	return holder, nil
}

// Moderated reports whether a moderator attends an inbox. For a private route
// that is whether its process is alive.
func (s *Store) Moderated(ctx context.Context, inbox string) (bool, error) {
	if s.bus.Held(inbox) {
		return true, nil
	}
	data, err := s.bus.Ask(ctx, s.prefix.Moderator(inbox), answerWait)
	return len(data) > 0, err
}

// Attend answers roll calls, and requests on the given subjects, with what
// presence returns, until leave is called.
func (s *Store) Attend(presence func() *schemas.Presence, subjects ...string) (leave func(), err error) {
	nc := s.bus.Conn()
	var subs []*nats.Subscription
	leave = func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe()
		}
	}
	for _, subject := range append(subjects, s.prefix.RollCall()) {
		sub, err := nc.Subscribe(subject, func(msg *nats.Msg) { Respond(msg, presence()) })
		if err != nil {
			leave()
			return nil, err
		}
		subs = append(subs, sub)
	}
	// The server refuses a subscription only afterwards. One who may not listen cannot work either.
	if nc.FlushTimeout(answerWait) == nil {
		if err := nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), s.prefix.RollCall()) {
			leave()
			return nil, fmt.Errorf("%w; give this NATS user the subjects under %q, or choose the prefix that it has", err, s.prefix)
		}
	}
	return leave, nil
}

// Respond answers a request with an envelope. It answers only into an inbox, so
// that a request cannot make this process write where its sender may not.
func Respond(request *nats.Msg, answer schemas.Envelope) {
	if data, err := schemas.Encode(answer); err == nil && strings.HasPrefix(request.Reply, "_") {
		_ = request.Respond(data)
	}
}
