package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// The index is a projection of the log. Page n lists the threads whose first
// record has a sequence from n*pageSpan up to the next page's, so the newest
// threads are on the last pages, whatever has happened to older ones since.
const (
	pageSpan = 256
	// maxEntryText keeps a full page within one message even if JSON escapes
	// every byte.
	maxEntryText = 384
)

var errDamaged = errors.New("the index is damaged")

type page struct {
	// Through is the last record folded in, which makes folding idempotent.
	Through uint64  `json:"through"`
	Threads []entry `json:"threads,omitempty"` // oldest first

	seq    uint64
	stored time.Time
}

type entry struct {
	thread.Summary
	// Cut says that some text did not fit, and must be read from the log.
	Cut bool `json:"cut,omitempty"`
}

// indexSubject includes the format version, so that during an upgrade old and
// new processes each keep an index that they understand.
func (s *Store) indexSubject(name string) string {
	return s.prefix.Subject("index", strconv.Itoa(schemas.LogVersion), name)
}

func pageName(number uint64) string { return strconv.FormatUint(number, 10) }

func pageNumber(subject string) (uint64, bool) {
	number, err := strconv.ParseUint(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64)
	return number, err == nil
}

func decodePage(msg *bus.Stored) (*page, error) {
	if msg == nil {
		return new(page), nil
	}
	p := &page{seq: msg.Seq, stored: msg.Time}
	if json.Unmarshal(msg.Data, p) != nil || p.Through == 0 {
		return nil, errDamaged
	}
	return p, nil
}

func (s *Store) readPage(ctx context.Context, name string) (*page, error) {
	msg, err := s.bus.Last(ctx, s.prefix.IndexStream(), s.indexSubject(name))
	if err != nil {
		return nil, err
	}
	return decodePage(msg)
}

// changePage applies change by compare-and-set, if it reports that it did anything.
func (s *Store) changePage(ctx context.Context, name string, change func(*page) bool) error {
	for {
		p, err := s.readPage(ctx, name)
		if err != nil || !change(p) {
			return err
		}
		data, err := json.Marshal(p)
		if err != nil {
			return err
		}
		if _, err = s.bus.Swap(ctx, s.prefix.IndexStream(), s.indexSubject(name), p.seq, data); !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// add folds in one record of the thread whose first record was at first.
func (p *page) add(id string, first uint64, rec *schemas.Record) {
	at := slices.IndexFunc(p.Threads, func(e entry) bool { return e.First == first })
	if at < 0 {
		// Without its start, only a tombstone means anything.
		if kind := rec.Events[0].Type; kind != schemas.ThreadStarted && kind != schemas.ThreadDeleted {
			return
		}
		at = len(p.Threads)
		p.Threads = append(p.Threads, entry{Summary: thread.Summary{ID: id, First: first, Created: rec.Time}})
	}
	e := &p.Threads[at]
	if e.ID != id {
		return
	}
	e.Add(rec)
	size := len(e.Workflow) + len(e.Error) + 4*len(e.Questions)
	for _, phase := range e.Phases {
		size += len(phase) + 1
	}
	if size > maxEntryText {
		e.Workflow, e.Error, e.Phases, e.Questions, e.Cut = text.Head(e.Workflow, maxEntryText/2), "", nil, nil, true
	}
}
