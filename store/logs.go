package store

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func (s *Store) newLog(id string) *export.Log {
	return &export.Log{ID: id, Fetch: func(ctx context.Context, blob schemas.Blob) (string, error) { return s.Fetch(ctx, id, blob) }}
}

// ReadLog returns a thread's records and its state.
func (s *Store) ReadLog(ctx context.Context, id string) (*export.Log, *thread.State, error) {
	log, state := s.newLog(id), thread.New(id)
	err := s.Read(ctx, id, 0, func(rec *schemas.Record) error {
		if len(rec.Events) > 0 {
			log.Records = append(log.Records, *rec)
		}
		return state.Apply(rec)
	})
	if err == nil && (state.Start == nil || state.Deleted) {
		err = notFound(id)
	}
	return log, state, err
}

var errScanned = errors.New("enough has been read")

// ScanLogs passes each the log of every thread that want accepts, or the error
// that keeps it from being read. It makes one pass over the stream, which is
// several times faster than reading each thread by itself.
func (s *Store) ScanLogs(ctx context.Context, want func(*thread.Summary) bool, each func(*export.Log, error)) error {
	ends, logs := map[string]uint64{}, map[string]*export.Log{}
	first, last := uint64(math.MaxUint64), uint64(0)
	err := s.List(ctx, 0, func(t *thread.Summary) (bool, error) {
		if want(t) {
			ends[t.ID], first, last = t.Seq, min(first, t.First), max(last, t.Seq)
		}
		return true, nil
	})
	if err != nil || len(ends) == 0 {
		return err
	}
	err = s.bus.Scan(ctx, s.prefix.LogStream(), wholeLog, max(first, 1)-1, func(msg bus.Stored) error {
		if msg.Seq > last {
			return errScanned
		}
		id, rec := threadOf(msg), schemas.Record{}
		if ends[id] == 0 {
			return nil
		}
		if schemas.Decode(msg.Data, &rec) != nil || len(rec.Events) == 0 || logs[id] == nil && rec.Events[0].Start == nil ||
			logs[id] != nil && msg.Follows > logs[id].Records[len(logs[id].Records)-1].Seq {
			ends[id] = 0 // ReadLog says what is wrong.
			return nil
		}
		if logs[id] == nil {
			logs[id] = s.newLog(id)
		}
		rec.Seq = msg.Seq
		if logs[id].Records = append(logs[id].Records, rec); msg.Seq == ends[id] {
			each(logs[id], nil)
			delete(logs, id)
			delete(ends, id)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errScanned) {
		return err
	}
	for id := range ends { // It is damaged or removed, or a replica was behind.
		if log, state, err := s.ReadLog(ctx, id); !errors.Is(err, ErrNotFound) {
			each(log, cmp.Or(err, RefuseDamaged(&state.Summary)))
		}
	}
	return context.Cause(ctx)
}
