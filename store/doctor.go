package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A Diagnosis says what is wrong with the stored threads.
type Diagnosis struct {
	Whole   int      `json:"whole"`
	Damaged []Damage `json:"damaged"`
	// Files has a sentence for each fault that was found in the data folder's files.
	Files []string `json:"files"`
}

// A Damage is what is wrong with one thread.
type Damage struct {
	ID       string `json:"id"`
	Workflow string `json:"workflow"`
	Problem  string `json:"problem"`
	// Loss says beforehand what a repair takes from the thread, if anything.
	Loss string `json:"loss,omitempty"`
	// Repair says what was done about it, if anything.
	Repair string `json:"repair,omitempty"`
}

// Doctor reads every thread with its content and its key. With repair it binds lost keys
// again, cuts each damaged thread back to its last whole record, and rebuilds the index.
func (s *Store) Doctor(ctx context.Context, repair bool) (*Diagnosis, error) {
	files, err := s.bus.CheckFolder(ctx)
	if err == nil {
		err = s.withIndex(ctx, func(*indexView) error { return nil }) // It notices a log that is short.
	}
	if err != nil {
		return nil, err
	}
	subjects, err := s.bus.Subjects(ctx, s.prefix.LogStream(), s.prefix.Log("*"))
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{Damaged: []Damage{}, Files: append([]string{}, files...)}
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		switch damage, err := s.examine(ctx, lastToken(subject), repair); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case damage.Problem == "":
			d.Whole++
		default:
			d.Damaged = append(d.Damaged, damage)
		}
	}
	if !repair {
		return d, nil
	}
	err = s.bus.Scan(ctx, s.prefix.ContentStream(), s.prefix.Subject("key", "*"), 0, func(msg bus.Stored) error {
		if ValidID(string(msg.Data)) {
			return nil
		}
		return s.bus.Purge(ctx, s.prefix.ContentStream(), msg.Subject, msg.Seq+1) // No thread has this key.
	})
	if err == nil {
		err = s.clearIndex(ctx)
	}
	if err == nil {
		err = s.bus.EndRepair(ctx)
	}
	return d, err
}

func (s *Store) examine(ctx context.Context, id string, repair bool) (Damage, error) {
	d, state, whole, round := Damage{ID: id}, thread.New(id), uint64(0), 0
	err := s.Read(ctx, id, 0, func(rec *schemas.Record) error {
		err := state.Apply(rec)
		if err == nil && isDamage(rec) && !rec.Copied {
			d.Problem = state.Error
			return errScanned
		}
		for _, e := range rec.Events {
			if e.Attempt != nil { // A lost transcript is no reason to cut a thread back, and pay again.
				e.Attempt.Transcript = nil
			}
		}
		for _, blob := range blobsOf(rec) {
			if err == nil {
				_, err = s.Fetch(ctx, id, *blob)
			}
		}
		if err == nil && state.Start != nil {
			whole, round = rec.Seq, state.Round
		}
		return err
	})
	if errors.Is(err, thread.ErrCorrupt) || errors.Is(err, ErrContent) {
		d.Problem = strings.TrimPrefix(err.Error(), "thread "+id+": ")
	} else if err != nil && !errors.Is(err, errScanned) {
		return d, err
	}
	d.Workflow, d.Problem = state.Workflow, strings.TrimSuffix(d.Problem, seeDoctor)
	if sum, err := s.outline(ctx, id); err != nil {
		return d, err
	} else if sum.Deleted || d.Problem == "" && state.Start == nil {
		return d, notFound(id)
	}
	switch {
	case d.Problem == "":
	case !repair && whole == 0:
		d.Loss = "a repair will delete it, since its start is lost"
	case !repair:
		d.Loss = fmt.Sprintf("a repair will cut it back to round %d, and a resume will pay again for any later steps", round)
	default:
		if d.Repair, err = s.cutBack(ctx, id, whole, round); err != nil || whole == 0 {
			return d, err
		}
	}
	if state.Start == nil || state.Start.Key == "" {
		return d, nil
	}
	key := s.keySubject(state.Workflow, state.Start.Key)
	bound, err := s.bus.Last(ctx, s.prefix.ContentStream(), key)
	if err != nil || bound != nil && ValidID(string(bound.Data)) {
		return d, err
	}
	if d.Problem == "" {
		if d.Problem = "its key is lost"; repair {
			d.Repair = "its key is bound again"
		}
	}
	if repair && bound != nil {
		err = s.bus.Purge(ctx, s.prefix.ContentStream(), key, bound.Seq+1)
	}
	if repair && err == nil {
		err = s.bus.Put(ctx, key, []byte(id))
	}
	return d, err
}

// cutBack moves a thread's records after the sequence whole into a file, and leaves the
// thread to be resumed. A thread with no whole record is deleted.
func (s *Store) cutBack(ctx context.Context, id string, whole uint64, round int) (done string, err error) {
	var seqs []uint64
	var lines bytes.Buffer
	err = s.bus.Scan(ctx, s.prefix.LogStream(), s.prefix.Log(id), whole, func(msg bus.Stored) error {
		seqs = append(seqs, msg.Seq)
		rec, err := s.decode(msg, decodeRecord)
		if err != nil {
			return err
		}
		for _, blob := range blobsOf(rec) {
			if err := s.Fill(ctx, id, blob); err != nil && !errors.Is(err, ErrContent) {
				return err
			}
		}
		return json.NewEncoder(&lines).Encode(rec)
	})
	if err != nil {
		return "", err
	}
	path, err := s.bus.KeepAside(id+".jsonl", lines.Bytes())
	if err != nil {
		return "", err
	}
	if whole == 0 {
		return "it is deleted, since its start is lost; its other records are in " + path, s.remove(ctx, id, func(*thread.Summary) error { return nil })
	}
	for _, seq := range seqs { // Oldest first, so that the thread is damaged until the last is gone.
		if err := s.bus.Delete(ctx, s.prefix.LogStream(), seq); err != nil {
			return "", err
		}
	}
	for err = bus.ErrConflict; errors.Is(err, bus.ErrConflict); {
		var state *thread.State
		if state, err = s.Load(ctx, id); err == nil {
			tx := state.Begin(s.bus.Now().UnixMilli())
			tx.Interrupt()
			_, err = s.Append(ctx, tx)
		}
	}
	return fmt.Sprintf("it is cut back to round %d, and the rest is in %s; to run the lost steps again: rondo resume %s", round, path, id), err
}
