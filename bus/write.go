package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrConflict is the error of a Swap that another writer got ahead of.
var ErrConflict = errors.New("another process wrote first")

// Put stores data on a subject that holds one message at most. If the subject
// has one already, that counts as success, so a Put can always be repeated.
func (b *Bus) Put(ctx context.Context, subject string, data []byte) error {
	_, err := b.PutSeq(ctx, subject, data)
	return err
}

// PutSeq is Put that returns the sequence of the subject's message.
func (b *Bus) PutSeq(ctx context.Context, subject string, data []byte) (seq uint64, err error) {
	began := time.Now()
	err = b.repeat(ctx, patience, func() (err error) {
		seq, err = b.publish(ctx, &nats.Msg{Subject: subject, Data: data})
		if err == nil && groupOf(subject) == "" { // The queue acknowledges a write that its disk may yet refuse.
			return b.lastingDiskFault(time.Now().Add(-faultMemory / 2))
		}
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		if refusal == nil || !strings.Contains(refusal.Description, "maximum messages per subject exceeded") {
			return err
		}
		// A server says so too of a write that it has only proposed, or that its disk has refused.
		stream := b.Prefix().QueueStream()
		if groupOf(subject) != "" {
			stream = streamOf(groupOf(subject))
		}
		if stored, err := b.Last(ctx, stream, subject); err != nil {
			return err
		} else if stored != nil {
			seq = stored.Seq
			return nil
		}
		if time.Since(began) > time.Second && !b.Replicated() {
			b.noteFault(errSilentWrite)
		}
		return fmt.Errorf("%w: an earlier write to %s is not stored", errAgain, subject)
	})
	return seq, err
}

// Swap appends data to a subject if its last message is still the one at seq, or
// if it is empty and seq is 0. It returns the new message's sequence.
func (b *Bus) Swap(ctx context.Context, stream, subject string, seq uint64, data []byte) (uint64, error) {
	return b.swap(ctx, stream, seq, &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}})
}

// Claim stores data on an empty subject of the claim stream, for ttl. It returns
// ErrConflict if another writer has the subject.
func (b *Bus) Claim(ctx context.Context, subject string, data []byte, ttl time.Duration) error {
	_, err := b.swap(ctx, b.Prefix().ClaimStream(), 0, expiring(subject, data, ttl))
	return err
}

// Renew stores data on a subject of the claim stream, for ttl, in place of whatever is
// there. It makes one try.
func (b *Bus) Renew(ctx context.Context, subject string, data []byte, ttl time.Duration) error {
	_, err := b.publish(ctx, expiring(subject, data, ttl))
	return err
}

func expiring(subject string, data []byte, ttl time.Duration) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgTTLHeader: {ttl.String()}}}
}

func (b *Bus) swap(ctx context.Context, stream string, seq uint64, msg *nats.Msg) (stored uint64, err error) {
	subject, data := msg.Subject, msg.Data
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(seq, 10))
	unsure, publish := false, b.publish
	if b.groups(stream, len(data)) {
		publish = b.publishGrouped
	}
	err = b.repeat(ctx, patience, func() (err error) {
		stored, err = publish(ctx, msg)
		publish = b.publish
		unsure = unsure || err != nil && errorCode(err) == 0
		return err
	})
	if errorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
		return stored, err
	}
	if unsure { // The writer that got ahead may be a try of ours whose answer was lost.
		next, err := b.Next(ctx, stream, subject, seq)
		if err != nil {
			return 0, err
		}
		if next != nil && bytes.Equal(next.Data, data) {
			return next.Seq, nil
		}
	}
	return 0, ErrConflict
}

// publish makes one try to store a message, and returns its sequence.
func (b *Bus) publish(ctx context.Context, msg *nats.Msg) (seq uint64, err error) {
	// A step makes several writes, and this form needs no context of its own for each.
	link := b.Link()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if link.broken.Err() != nil {
		return 0, nats.ErrDisconnected
	}
	stored, err := b.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
	if err == nil {
		select {
		case ack := <-stored.Ok():
			return ack.Sequence, nil
		case err = <-stored.Err():
		case <-link.broken.Done():
			err = nats.ErrDisconnected
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		return 0, nats.ErrNoResponders
	}
	if errors.Is(err, jetstream.ErrAsyncPublishTimeout) && !b.Replicated() { // A cluster is silent in each election.
		b.noteFault(errSilentWrite)
	} else if err != nil && errors.Is(roomError(err), ErrFull) {
		err = roomError(fmt.Errorf("writing to %s: %w", msg.Subject, err))
		if !strings.HasPrefix(msg.Subject, b.Prefix().Subject("index", "")) { // Readers do without it.
			b.noteFault(err)
		}
	}
	return seq, err
}

// Delete removes one message.
func (b *Bus) Delete(ctx context.Context, stream string, seq uint64) error {
	return b.api(ctx, "STREAM.MSG.DELETE."+stream, map[string]any{"seq": seq, "no_erase": true}, new(struct{}))
}

// Purge removes the messages whose subjects match filter: those before the
// sequence before, or all of them if that is 0.
func (b *Bus) Purge(ctx context.Context, stream, filter string, before uint64) error {
	if before == 1 {
		return nil
	}
	return b.api(ctx, "STREAM.PURGE."+stream, jetstream.StreamPurgeRequest{Subject: filter, Sequence: before}, new(struct{}))
}
