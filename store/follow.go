package store

import (
	"context"
	"errors"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// End returns the sequence of the newest record of any thread.
func (s *Store) End(ctx context.Context) (uint64, error) {
	return s.bus.LastSeq(ctx, s.prefix.LogStream())
}

// ReadAll passes each the records of all threads that follow the sequence after, up to
// until. It returns how far it has come, which on a replica that is behind is short of that.
func (s *Store) ReadAll(ctx context.Context, after, until uint64, each func(id string, rec *schemas.Record) error) (uint64, error) {
	err := s.bus.Scan(ctx, s.prefix.LogStream(), wholeLog, after, func(msg bus.Stored) error {
		if msg.Seq > until {
			return errScanned
		}
		rec, err := s.decode(msg, decodeRecord)
		if err == nil && ValidID(threadOf(msg)) {
			err = each(threadOf(msg), rec)
		}
		if err == nil {
			after = msg.Seq
		}
		return err
	})
	if err != nil && !errors.Is(err, errScanned) || after >= until {
		return after, ignore(err, errScanned)
	}
	// The last records may have been deleted.
	next, err := s.bus.Next(ctx, s.prefix.LogStream(), wholeLog, after)
	if err == nil && (next == nil || next.Seq > until) {
		after = until
	}
	return after, err
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// Start returns how a thread began, without reading the rest of its log.
func (s *Store) Start(ctx context.Context, id string) (*schemas.Start, error) {
	msg, err := s.bus.Next(ctx, s.prefix.LogStream(), s.prefix.Log(id), 0)
	if err != nil {
		return nil, err
	}
	if msg != nil {
		if rec, err := s.decode(*msg, decodeRecord); err != nil {
			return nil, err
		} else if len(rec.Events) > 0 && rec.Events[0].Start != nil {
			return rec.Events[0].Start, nil
		}
	}
	return nil, notFound(id)
}
