package store

import (
	"context"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// maxRecord leaves room for headers within the server's default max_payload.
const maxRecord = 1000 << 10

const (
	staleLeaderTries = 5
	staleLeaderPause = 400 * time.Millisecond
)

// Read passes each the thread's records that follow the sequence after, up to
// the last one that has been acknowledged.
func (s *Store) Read(ctx context.Context, id string, after uint64, each func(*schemas.Record) error) error {
	return s.ReadTo(ctx, id, after, 0, each)
}

// ReadTo is Read for a caller that needs no more than the record at until, which
// saves asking the log's leader where it ends. It may pass on later records too.
func (s *Store) ReadTo(ctx context.Context, id string, after, until uint64, each func(*schemas.Record) error) error {
	return s.read(ctx, id, after, until, decodeRecord, each)
}

// ReadAnyVersion is ReadTo for a worker. Its records have only what schemas.DecodeAnyVersion gives.
func (s *Store) ReadAnyVersion(ctx context.Context, id string, after, until uint64, each func(*schemas.Record) error) error {
	return s.read(ctx, id, after, until, schemas.DecodeAnyVersion, each)
}

func (s *Store) read(ctx context.Context, id string, after, until uint64, decode decoder, each func(*schemas.Record) error) error {
	if !ValidID(id) {
		return notFound(id)
	}
	stream, subject, from := s.prefix.LogStream(), s.prefix.Log(id), after
	links := chain{last: after, started: after > 0}
	take := func(msg bus.Stored) error {
		after = msg.Seq
		rec, err := s.decode(msg, decode)
		if err != nil {
			return err
		}
		return each(links.next(msg, rec))
	}
	if after == 0 && until != 0 { // A new thread has one record, which the server finds without a scan.
		if last, err := s.bus.Last(ctx, stream, subject); err == nil && last != nil && last.Seq == until && last.Swapped && last.Follows == 0 {
			return take(*last)
		}
	}
	for behind, tries := 0, 1; ; behind++ {
		err := s.bus.Scan(ctx, stream, subject, after, take)
		if err != nil || until != 0 && after >= until || after > from && !s.bus.Replicated() {
			return err
		}
		last, err := s.lastExpected(ctx, stream, subject)
		switch {
		case err != nil:
			return err
		case last == nil:
			return notFound(id)
		case last.Seq > after:
			until = last.Seq
		case until == 0 || tries == staleLeaderTries || !s.bus.Replicated():
			return nil
		default: // The record at until should be there; see lastExpected.
			tries++
			time.Sleep(staleLeaderPause)
		}
		time.Sleep(time.Duration(min(behind, 50)) * time.Millisecond)
	}
}

// Last returns a thread's newest record.
func (s *Store) Last(ctx context.Context, id string) (*schemas.Record, error) {
	if !ValidID(id) {
		return nil, notFound(id)
	}
	msg, err := s.lastExpected(ctx, s.prefix.LogStream(), s.prefix.Log(id))
	if err != nil {
		return nil, err
	} else if msg == nil {
		return nil, notFound(id)
	}
	return s.decode(*msg, decodeRecord)
}

// lastExpected is the bus's Last for a subject that should have a message. A leader that was frozen
// answers from what it has until it learns that it is deposed, so its word that there
// is none is believed only when it has stood for a while.
func (s *Store) lastExpected(ctx context.Context, stream, subject string) (*bus.Stored, error) {
	for try := 1; ; try++ {
		msg, err := s.bus.Last(ctx, stream, subject)
		if msg != nil || err != nil || try == staleLeaderTries || !s.bus.Replicated() {
			return msg, err
		}
		time.Sleep(staleLeaderPause)
	}
}

// Load replays a thread's log.
func (s *Store) Load(ctx context.Context, id string) (*thread.State, error) {
	state := thread.New(id)
	if err := s.Read(ctx, id, 0, state.Apply); err != nil {
		return nil, err
	}
	if state.Start == nil && !state.Deleted {
		return nil, notFound(id)
	}
	return state, nil
}

// ReadLog returns a thread's records and its state.
func (s *Store) ReadLog(ctx context.Context, id string) (*export.Log, *thread.State, error) {
	log := &export.Log{ID: id, Fetch: func(ctx context.Context, blob schemas.Blob) (string, error) { return s.Fetch(ctx, id, blob) }}
	state := thread.New(id)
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

// Append adds the events of tx to its thread's log by compare-and-set, after
// storing their large content, and returns the records that it wrote. After any
// error, bus.ErrConflict among them, the state is ahead of the log and must be
// loaded again.
func (s *Store) Append(ctx context.Context, tx *thread.Tx) ([]*schemas.Record, error) {
	if len(tx.Events()) == 0 {
		return nil, nil
	}
	written, err := s.Write(ctx, &tx.Summary, schemas.Record{Time: tx.Now(), Events: tx.Events()})
	if err == nil {
		s.bus.Tracer().Record(tx)
	}
	return written, err
}

// Write is Append for a record whose events are already folded into the summary,
// such as a copy. One too large for a message is written as several.
func (s *Store) Write(ctx context.Context, sum *thread.Summary, rec schemas.Record) ([]*schemas.Record, error) {
	if err := RefuseDamaged(sum); err != nil && !rec.Copied {
		return nil, err
	}
	for _, blob := range blobsOf(&rec) {
		if err := s.Put(ctx, sum.ID, blob); err != nil {
			return nil, err
		}
	}
	written, err := s.write(ctx, sum, rec)
	if err == nil {
		state := "stopped"
		if sum.Active() {
			state = "running"
		}
		_ = s.bus.Conn().Publish(s.prefix.Changed(sum.ID, state), nil) // Watchers also poll.
	}
	return written, err
}

func (s *Store) write(ctx context.Context, sum *thread.Summary, rec schemas.Record) ([]*schemas.Record, error) {
	rec.First = sum.First
	data, err := schemas.Encode(&rec)
	if err != nil {
		return nil, err
	}
	if len(data) > maxRecord && len(rec.Events) > 1 {
		// The machine can go on from any event, so a crash in between is safe.
		head, tail, half := rec, rec, len(rec.Events)/2
		head.Events, tail.Events = rec.Events[:half], rec.Events[half:]
		head.Partial = rec.Copied
		written, err := s.write(ctx, sum, head)
		if err != nil {
			return nil, err
		}
		rest, err := s.write(ctx, sum, tail)
		return append(written, rest...), err
	}
	if rec.Seq, err = s.bus.Swap(ctx, s.prefix.LogStream(), s.prefix.Log(sum.ID), sum.Seq, data); err != nil {
		return nil, err
	}
	sum.Stamp(&rec)
	return []*schemas.Record{&rec}, nil
}
