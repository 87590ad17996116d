package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/schemas"
)

const (
	// answerWait is how long a process that listens on a subject has to answer.
	answerWait = 2 * time.Second
	// rollCallWait is how long answers are collected when several may come.
	rollCallWait = 300 * time.Millisecond
)

// NewName returns a name for a worker or moderator, HOST-PID-XXXXX: enough for a person
// to find the process, and unique even where containers share a host name and a process ID.
func NewName() string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return strings.ToLower(fmt.Sprintf("%s-%d-%.5s", host, os.Getpid(), rand.Text()))
}

// RollCall returns the Presence of each process that answers on a subject.
func (q *Queue) RollCall(ctx context.Context, subject string) ([]schemas.Presence, error) {
	answers, err := q.bus.AskAll(ctx, subject, rollCallWait)
	var all []schemas.Presence
	for _, data := range answers {
		var p schemas.Presence
		if schemas.Decode(data, &p) == nil {
			all = append(all, p)
		}
	}
	return all, err
}

// Moderated reports whether a moderator attends an inbox. For a private route
// that is whether its process is alive.
func (q *Queue) Moderated(ctx context.Context, inbox string) (bool, error) {
	if q.bus.Held(inbox) {
		return true, nil
	}
	data, err := q.bus.Ask(ctx, q.prefix.Moderator(inbox), answerWait)
	return len(data) > 0, err
}

// Listen passes handle the messages on a subject until ctx ends.
func (q *Queue) Listen(ctx context.Context, subject string, handle nats.MsgHandler) error {
	sub, err := q.bus.Conn().Subscribe(subject, func(msg *nats.Msg) {
		if ctx.Err() == nil { // The subscription outlasts ctx by a moment.
			handle(msg)
		}
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	}
	return err
}

// Attend answers roll calls, and requests on the given subjects, with what
// presence returns, until ctx ends.
func (q *Queue) Attend(ctx context.Context, presence func() *schemas.Presence, subjects ...string) error {
	for _, subject := range append(subjects, q.prefix.RollCall()) {
		if err := q.Listen(ctx, subject, func(msg *nats.Msg) { q.Respond(msg, presence()) }); err != nil {
			return err
		}
	}
	// The server refuses a subscription only afterwards. One who may not listen cannot work either.
	if nc := q.bus.Conn(); nc.FlushTimeout(answerWait) == nil {
		if err := nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), q.prefix.RollCall()) {
			return fmt.Errorf("%w; give this NATS user the subjects under %q, or choose the prefix that it has", err, q.prefix)
		}
	}
	return nil
}

// Tell publishes an envelope that is not stored, and so may be lost.
func (q *Queue) Tell(subject string, e schemas.Envelope) {
	if data, err := schemas.Encode(e); err == nil {
		_ = q.bus.Conn().Publish(subject, data)
	}
}

// Respond answers a request with an envelope. It answers only into an inbox, so
// that a request cannot make this process write where its sender may not.
func (q *Queue) Respond(request *nats.Msg, answer schemas.Envelope) {
	if strings.HasPrefix(request.Reply, "_") {
		q.Tell(request.Reply, answer)
	}
}
