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

// Attend answers roll calls, and requests on the given subjects, with what
// presence returns, until leave is called.
func (q *Queue) Attend(presence func() *schemas.Presence, subjects ...string) (leave func(), err error) {
	nc := q.bus.Conn()
	var subs []*nats.Subscription
	leave = func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe()
		}
	}
	for _, subject := range append(subjects, q.prefix.RollCall()) {
		sub, err := nc.Subscribe(subject, func(msg *nats.Msg) { Respond(msg, presence()) })
		if err != nil {
			leave()
			return nil, err
		}
		subs = append(subs, sub)
	}
	// The server refuses a subscription only afterwards. One who may not listen cannot work either.
	if nc.FlushTimeout(answerWait) == nil {
		if err := nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), q.prefix.RollCall()) {
			leave()
			return nil, fmt.Errorf("%w; give this NATS user the subjects under %q, or choose the prefix that it has", err, q.prefix)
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
