package unattended

import (
	"cmp"
	"context"
	"slices"

	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func asksPerson(e schemas.Event) bool { return e.Call != nil && e.Call.Kind == schemas.RoleHuman }
func stops(e schemas.Event) bool      { return e.Type == schemas.ThreadStopped }

func mayBeNews(rec *schemas.Record) bool {
	return !rec.Copied && (slices.ContainsFunc(rec.Events, stops) || slices.ContainsFunc(rec.Events, asksPerson))
}

// news is a fold of a thread's log that says which notice its last record calls for.
type news struct {
	state *thread.State
	// versions are those that the thread has had pinned.
	versions []string
	asked    map[int]*schemas.Call
	event    string // the last that a step waited for
	// told has the questions that had a notice since the thread last paused or ended.
	told map[int]bool

	// notice has no Status if there is none.
	notice   registry.Notice
	question *schemas.Call
}

func (s *Service) newsOf(ctx context.Context, id string, seq uint64) (*news, error) {
	n := &news{state: thread.New(id), asked: map[int]*schemas.Call{}, told: map[int]bool{}}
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
	n.notice.Asks, n.notice.Detail = true, text.Head(cmp.Or(prompt, n.question.Role), maxReason)
	return n, nil
}

// add tells of a question when it is asked, since other steps may keep the thread running for long.
func (n *news) add(rec *schemas.Record) error {
	state := n.state
	if err := state.Apply(rec); err != nil || state.Start == nil {
		return err
	}
	n.versions = slices.Compact(append(n.versions, state.Start.Source.Version))
	for _, e := range rec.Events {
		if asksPerson(e) {
			n.asked[e.Step] = e.Call
		} else if e.Call != nil && e.Call.Kind == schemas.RoleEvent {
			n.event = e.Call.Event
		}
	}
	n.notice, n.question = registry.Notice{Thread: state.ID, Seq: rec.Seq}, nil
	switch stopped := slices.ContainsFunc(rec.Events, stops); {
	case !mayBeNews(rec):
	case state.Status == schemas.Paused || state.Status.Finished():
		if clear(n.told); stopped {
			n.notice.Status, n.notice.Detail = state.Status, text.Head(state.Error, maxReason)
			n.notice.Reason = cmp.Or(string(state.Reason), n.notice.Detail)
		}
	case state.Status == schemas.Waiting && len(state.Questions) == 0:
		if n.notice.Status = schemas.Waiting; state.Awaits(n.event) {
			n.notice.Detail = text.Head("rondo send "+state.ID+" "+n.event, maxReason)
		}
	default:
		for _, step := range state.Questions {
			if !n.told[step] {
				n.notice.Status, n.question, n.told[step] = schemas.Waiting, cmp.Or(n.question, n.asked[step]), true
			}
		}
	}
	return nil
}
