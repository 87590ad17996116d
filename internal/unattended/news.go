package unattended

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func asksPerson(e schemas.Event) bool { return e.Call != nil && e.Call.Kind == schemas.RoleHuman }
func stops(e schemas.Event) bool      { return e.Type == schemas.ThreadStopped }

func beginsWait(e schemas.Event) bool {
	return asksPerson(e) || e.Stop != nil && e.Stop.Status == schemas.Waiting
}

func mayBeNews(rec *schemas.Record) bool {
	return !rec.Copied && (slices.ContainsFunc(rec.Events, stops) || slices.ContainsFunc(rec.Events, asksPerson))
}

// pinned is a fold of a thread's log, up to seq, that has the versions which it has had pinned.
type pinned struct {
	versions []string
	seq      uint64
}

func (p *pinned) add(rec *schemas.Record) error {
	for _, e := range rec.Events {
		if e.Start != nil {
			p.versions = []string{e.Start.Source.Version}
		} else if e.Type == schemas.ThreadRepinned && e.Source != nil {
			p.versions = append(p.versions, e.Source.Version)
		}
	}
	p.seq = rec.Seq
	return nil
}

// news is a fold of a thread's log that says which notice its last record calls for.
type news struct {
	pinned
	state *thread.State
	// waits has the calls of the steps that are for a person or an event.
	waits map[int]*schemas.Call
	// told has those steps that had a notice since the thread last paused or ended.
	told map[int]bool

	// notice has no Status if there is none.
	notice   registry.Notice
	question *schemas.Call
}

func (s *Service) newsOf(ctx context.Context, id string, seq uint64) (*news, error) {
	n := &news{state: thread.New(id), waits: map[int]*schemas.Call{}, told: map[int]bool{}}
	err := s.store.ReadTo(ctx, id, 0, seq, func(rec *schemas.Record) error {
		if rec.Seq > seq {
			return nil
		}
		return n.add(rec)
	})
	if err != nil || n.question == nil {
		return n, err
	}
	prompt, err := s.store.Fetch(ctx, id, n.question.Prompt)
	if err != nil && !gone(err) {
		return n, err
	}
	n.notice.Asker, n.notice.Detail = id, text.Head(cmp.Or(prompt, n.question.Role), maxReason)
	return n, nil
}

// add tells of a question when it is asked, since other steps may keep the thread running for long.
func (n *news) add(rec *schemas.Record) error {
	state := n.state
	if err := errors.Join(state.Apply(rec), n.pinned.add(rec)); err != nil || state.Start == nil {
		return err
	}
	for _, e := range rec.Events {
		if asksPerson(e) || e.Call != nil && e.Call.Kind == schemas.RoleEvent {
			n.waits[e.Step] = e.Call
		}
	}
	n.notice, n.question = registry.Notice{Thread: state.ID, Seq: rec.Seq}, nil
	switch stopped := slices.ContainsFunc(rec.Events, stops); {
	case !mayBeNews(rec), state.Stubbed, state.Backtest != "":
	case state.Status == schemas.Paused || state.Status.Finished():
		if clear(n.told); stopped {
			n.notice.Status, n.notice.Detail = state.Status, text.Head(state.Error, maxReason)
			n.notice.Reason = cmp.Or(string(state.Reason), n.notice.Detail)
		}
	case state.Status == schemas.Waiting && len(state.Questions) == 0:
		// A child's waits are found in its own log.
		for _, step := range slices.Sorted(maps.Keys(n.waits)) {
			if event := n.waits[step].Event; !n.told[step] && state.Unfinished(step) && state.Awaits(event) {
				n.notice.Status, n.told[step] = schemas.Waiting, true
				n.notice.Detail = cmp.Or(n.notice.Detail, text.Head("rondo send "+state.ID+" "+event, maxReason))
			}
		}
	default:
		for _, step := range state.Questions {
			if !n.told[step] {
				n.notice.Status, n.question, n.told[step] = schemas.Waiting, cmp.Or(n.question, n.waits[step]), true
			}
		}
	}
	return nil
}
