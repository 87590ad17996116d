package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const seeDoctor = "; see: rondo doctor"

// damageRecord is what a reader gets in place of the rest of a damaged log. It is an
// ordinary stop, so whatever shows threads shows a damaged one too.
func damageRecord(msg bus.Stored, what string) *schemas.Record {
	return &schemas.Record{Seq: msg.Seq, Time: msg.Time.UnixMilli(), Events: []schemas.Event{{Type: schemas.ThreadStopped, Stop: &schemas.Stop{
		Status: schemas.Failed, Reason: schemas.ReasonDamaged, Error: what + seeDoctor,
	}}}}
}

func isDamage(rec *schemas.Record) bool {
	n := len(rec.Events)
	return n > 0 && rec.Events[n-1].Stop != nil && rec.Events[n-1].Stop.Reason == schemas.ReasonDamaged
}

func isTombstone(rec *schemas.Record) bool {
	return len(rec.Events) > 0 && rec.Events[0].Type == schemas.ThreadDeleted
}

// RefuseDamaged returns an error if a thread is damaged, since going on would pay again
// for what it has lost.
func RefuseDamaged(sum *thread.Summary) error {
	if sum.Reason != schemas.ReasonDamaged || sum.Deleted {
		return nil
	}
	return damagedError(fmt.Sprintf("thread %s is damaged: %s", sum.ID, sum.Error))
}

type damagedError string

func (e damagedError) Error() string { return string(e) }
func (damagedError) Unwrap() error   { return thread.ErrCorrupt }

type decoder func([]byte, *schemas.Record) error

func decodeRecord(data []byte, rec *schemas.Record) error { return schemas.Decode(data, rec) }

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

func threadOf(msg bus.Stored) string { return lastToken(msg.Subject) }

// decode gives a record without events for bytes that some other program published, so
// that they cannot block the thread whose subject they landed on.
func (s *Store) decode(msg bus.Stored, decode decoder) (*schemas.Record, error) {
	rec := new(schemas.Record)
	err := decode(msg.Data, rec)
	switch what, lost := bytes.CutPrefix(msg.Data, []byte(bus.LostPrefix)); {
	case lost:
		rec = damageRecord(msg, fmt.Sprintf("it has lost %.60s", what))
	case errors.Is(err, schemas.ErrMalformed) && msg.Swapped:
		rec = damageRecord(msg, "a part of its log cannot be read")
	case errors.Is(err, schemas.ErrMalformed):
		s.bus.Logger().Debug("passing over garbage in the log", "thread", threadOf(msg), "seq", msg.Seq, "error", err)
		rec = new(schemas.Record)
	case err != nil:
		return nil, fmt.Errorf("thread %s: %w", threadOf(msg), err)
	}
	rec.Seq = msg.Seq
	return rec, nil
}

// A chain follows one thread's records, each of which was stored with the sequence of the
// one before.
type chain struct {
	last             uint64
	started, damaged bool
}

// next returns what a reader is to see for a record.
func (c *chain) next(msg bus.Stored, rec *schemas.Record) *schemas.Record {
	switch {
	case isTombstone(rec):
	case c.damaged:
		rec.Events = nil
	case msg.Follows > c.last:
		first := rec.First
		rec = damageRecord(msg, "a part of its log is missing")
		rec.First = first
	}
	if isDamage(rec) && !c.started {
		rec.Events = append([]schemas.Event{{
			Type: schemas.ThreadStarted, Start: &schemas.Start{Workflow: "unknown", Kind: schemas.KindGo},
			Limits: new(schemas.Limits), Route: new(schemas.Route), Message: &schemas.Message{Role: schemas.START, Timestamp: rec.Time},
		}}, rec.Events...)
	}
	c.last, c.started, c.damaged = msg.Seq, c.started || len(rec.Events) > 0, c.damaged || isDamage(rec) && !rec.Copied
	return rec
}

// markLostTail marks the threads that the index has seen go beyond the log's end, as after
// a power cut on a server that syncs lazily.
func (v *indexView) markLostTail(ctx context.Context, end uint64) error {
	return v.eachPage(ctx, v.through/pageSpan, func(p *page) error {
		for _, e := range p.Threads {
			if e.Seq > end && !e.Deleted {
				v.bus.Logger().Warn("thread " + e.ID + " has lost records of its log" + seeDoctor)
				if err := v.bus.Put(ctx, v.prefix.Log(e.ID), []byte(bus.LostPrefix+"records of its log")); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
