package queue

import (
	"context"
	"errors"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// A Claim is a worker's stored word that it holds a dispatch.
type Claim struct {
	schemas.Holder
	// Seq and Time change each time that the worker renews the claim.
	Seq  uint64
	Time time.Time
}

// Claim tries to make a dispatch the worker's, and reports whether it is. It can be repeated.
func (q *Queue) Claim(ctx context.Context, id string, dispatch int, worker string) (won bool, err error) {
	data, err := schemas.Encode(&schemas.Holder{Worker: worker})
	if err != nil {
		return false, err
	}
	ttl := schemas.ClaimTTL
	if q.bus.Local() {
		ttl = schemas.LocalClaimTTL
	}
	for {
		if err := q.bus.Claim(ctx, q.prefix.Claim(id, dispatch), data, ttl); !errors.Is(err, bus.ErrConflict) {
			return err == nil, err
		}
		if claim, err := q.Claimed(ctx, id, dispatch); err != nil || claim != nil { // Otherwise it expired just now.
			return claim != nil && claim.Worker == worker, err
		}
	}
}

// Renew writes a worker's claim again, which also restores one that the bus lost.
func (q *Queue) Renew(ctx context.Context, id string, dispatch int, holder *schemas.Holder) error {
	data, err := schemas.Encode(holder)
	if err != nil {
		return err
	}
	return q.bus.Renew(ctx, q.prefix.Claim(id, dispatch), data, schemas.ClaimTTL)
}

// Claimed returns the claim on a dispatch, or nil. One that cannot be read names no worker.
func (q *Queue) Claimed(ctx context.Context, id string, dispatch int) (*Claim, error) {
	msg, err := q.bus.Last(ctx, q.prefix.ClaimStream(), q.prefix.Claim(id, dispatch))
	if err != nil || msg == nil {
		return nil, err
	}
	claim := &Claim{Seq: msg.Seq, Time: msg.Time}
	_ = schemas.Decode(msg.Data, &claim.Holder)
	return claim, nil
}

// Holder asks who holds a dispatch, and returns nil if nobody says so.
func (q *Queue) Holder(ctx context.Context, id string, dispatch int) (*schemas.Holder, error) {
	return q.askHolder(ctx, id, dispatch, nil)
}

// Transcript asks the holder of a dispatch for its transcript so far.
func (q *Queue) Transcript(ctx context.Context, id string, dispatch int) ([]schemas.Blob, error) {
	holder, err := q.askHolder(ctx, id, dispatch, []byte("transcript"))
	if holder == nil {
		return nil, err
	}
	return holder.Transcript, nil
}

func (q *Queue) askHolder(ctx context.Context, id string, dispatch int, question []byte) (*schemas.Holder, error) {
	data, err := q.bus.AskWith(ctx, q.prefix.Holder(id, dispatch), question, answerWait)
	holder := new(schemas.Holder)
	if err != nil || errors.Is(schemas.Decode(data, holder), schemas.ErrMalformed) {
		return nil, err
	}
	return holder, nil
}
