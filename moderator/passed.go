package moderator

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// requeuePassed queues again the messages that their consumer has gone past, and will
// never deliver. A single server that is killed loses the queue's tail and gives those
// sequences out again, while its consumers remember them as done.
func (m *Moderator) requeuePassed(ctx context.Context, queued map[string]uint64) error {
	if m.bus.Replicated() {
		return nil
	}
	prefix, filters := m.bus.Prefix(), map[string]string{}
	for subject := range queued {
		switch tokens := strings.Split(subject, "."); {
		case len(tokens) == 5 && tokens[1] == "result" && tokens[2] == m.inbox:
			filters[schemas.InboxConsumer(m.inbox)] = prefix.Subject("result", m.inbox, ">")
		case len(tokens) != 6 || tokens[1] != "signal":
		case !(schemas.Route{Queue: tokens[2]}).Private():
			filters[schemas.RoleConsumer(tokens[2], tokens[3])] = prefix.Subject("signal", tokens[2], tokens[3], ">")
		case tokens[2] == m.opts.Route.Queue:
			filters[schemas.PrivateConsumer(tokens[2])] = prefix.Subject("signal", tokens[2], ">")
		}
	}
	var faults error
	for consumer, filter := range filters {
		passed, sure, err := m.passed(ctx, consumer, filter)
		for i := 0; i < len(passed) && err == nil; i++ {
			err = m.requeue(ctx, passed[i], i < sure)
		}
		faults = errors.Join(faults, err)
	}
	return faults
}

var errUndelivered = errors.New("the rest is yet to be delivered")

// passed returns the messages that a consumer may have gone past. It surely has gone
// past the first sure of them.
func (m *Moderator) passed(ctx context.Context, consumer, filter string) (_ []bus.Stored, sure int, err error) {
	info, err := m.bus.ConsumerInfo(ctx, consumer)
	if err != nil || info == nil {
		return nil, 0, err
	}
	var acked, delivered []bus.Stored
	err = m.bus.Scan(ctx, m.bus.Prefix().QueueStream(), filter, 0, func(msg bus.Stored) error {
		switch {
		case msg.Seq > info.Delivered.Stream || info.TimeStamp.Sub(msg.Time) < quiet:
			return errUndelivered
		case msg.Seq <= info.AckFloor.Stream:
			acked = append(acked, msg)
		default:
			delivered = append(delivered, msg)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errUndelivered) {
		return nil, 0, err
	}
	// Above its floor a consumer says how many messages are in hand, but not which.
	if len(delivered) > info.NumAckPending {
		return append(acked, delivered...), len(acked), nil
	}
	return acked, len(acked), nil
}

// requeue is safe for any message: a result counts once, and a worker takes a signal
// that is stored this late for a possible repeat.
func (m *Moderator) requeue(ctx context.Context, msg bus.Stored, sure bool) error {
	tokens := strings.Split(msg.Subject, ".")
	signal := len(tokens) == 6 && tokens[1] == "signal"
	if signal {
		dispatch, _ := strconv.Atoi(tokens[5]) // Garbage has no holder.
		if holder, err := m.store.Holder(ctx, tokens[4], dispatch); err != nil || holder != nil {
			return err
		}
	}
	m.log.Debug("queueing a message again that its consumer went past", "subject", msg.Subject, "age", time.Since(msg.Time))
	// A worker may be asking who holds it, and two who ask at once both find nobody. The next sweep publishes it.
	if err := m.bus.Purge(ctx, m.bus.Prefix().QueueStream(), msg.Subject, msg.Seq+1); err != nil || signal && !sure {
		return err
	}
	return m.bus.Put(ctx, msg.Subject, msg.Data)
}
