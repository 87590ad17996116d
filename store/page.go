package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	fastjson "github.com/segmentio/encoding/json"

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
	// maxBrackets is more than a page can have, even if all its text is brackets.
	maxBrackets = pageSpan * 1024
)

var errIndexDamaged = errors.New("the index is damaged")

type page struct {
	// Through is the last record folded in, which makes folding idempotent.
	Through uint64  `json:"through"`
	Threads []entry `json:"threads,omitempty"` // oldest first
	// Build is only in the checkpoint, which is a page with no threads.
	Build string `json:"build,omitempty"`

	seq    uint64
	stored time.Time
}

type entry struct {
	thread.Summary
	// Cut says that some text did not fit, and must be read from the log.
	Cut bool `json:"cut,omitempty"`
}

func (v *indexView) checkpointSubject() string {
	return v.prefix.Subject("index", strconv.Itoa(schemas.LogVersion), "checkpoint")
}

func (v *indexView) pagesSubject() string { return v.prefix.Subject("index", v.build, "*") }

func (v *indexView) pageSubject(number uint64) string {
	return v.prefix.Subject("index", v.build, strconv.FormatUint(number, 10))
}

func pageNumber(subject string) (uint64, bool) {
	number, err := strconv.ParseUint(lastToken(subject), 10, 64)
	return number, err == nil
}

func decodePage(msg *bus.Stored) (*page, error) {
	if msg == nil {
		return new(page), nil
	}
	p := &page{seq: msg.Seq, stored: msg.Time}
	// This decoder is several times as fast as the standard one, but has no limit on nesting.
	if bytes.Count(msg.Data, []byte("["))+bytes.Count(msg.Data, []byte("{")) > maxBrackets ||
		fastjson.Unmarshal(msg.Data, p) != nil || p.Through == 0 && p.Build == "" {
		return nil, errIndexDamaged
	}
	return p, nil
}

func (v *indexView) readPage(ctx context.Context, subject string) (*page, error) {
	if p := v.unsaved[subject]; p != nil {
		return p, nil
	}
	msg, err := v.bus.Last(ctx, v.prefix.IndexStream(), subject)
	if err != nil {
		return nil, err
	}
	return decodePage(msg)
}

// changePage applies change by compare-and-set, if it reports that it did anything. Once
// the bus has had no room, this and all later changes stay in the view.
func (v *indexView) changePage(ctx context.Context, subject string, change func(*page) (bool, error)) error {
	for {
		p, err := v.readPage(ctx, subject)
		if err != nil {
			return err
		}
		if changed, err := change(p); err != nil || !changed {
			return err
		}
		data, err := json.Marshal(p)
		if err == nil && len(v.unsaved) == 0 {
			_, err = v.bus.Swap(ctx, v.prefix.IndexStream(), subject, p.seq, data)
		}
		if len(v.unsaved) > 0 || errors.Is(err, bus.ErrFull) {
			v.unsaved[subject] = p
			return nil
		}
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// entry returns a thread's entry, which it adds if there is none.
func (p *page) entry(id string, first uint64) *entry {
	at, found := slices.BinarySearchFunc(p.Threads, id, func(e entry, id string) int {
		return cmp.Or(cmp.Compare(e.First, first), cmp.Compare(e.ID, id))
	})
	if !found {
		p.Threads = slices.Insert(p.Threads, at, entry{Summary: thread.Summary{ID: id}})
	}
	return &p.Threads[at]
}

// drop removes a thread's entry, which is new if its First is 0.
func (p *page) drop(id string, first uint64) {
	p.Threads = slices.DeleteFunc(p.Threads, func(e entry) bool { return e.ID == id && (e.First == first || e.First == 0) })
}

func (e *entry) shorten() {
	size := len(e.Workflow) + len(e.Error) + 4*len(e.Questions)
	for _, phase := range e.Phases {
		size += len(phase) + 1
	}
	if size > maxEntryText {
		e.Workflow, e.Error, e.Phases, e.Questions, e.Cut = text.Head(e.Workflow, maxEntryText/2), "", nil, nil, true
	}
}
