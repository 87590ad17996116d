// Package replay asks a moderator again about recorded threads, and compares its
// answers with the recorded ones. It runs no role.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// noun names a kind of workflow in a sentence.
func noun(kind schemas.Kind) string {
	switch kind {
	case schemas.KindFile:
		return "a workflow file"
	case schemas.KindScript:
		return "a script"
	default:
		return "a Go workflow"
	}
}

// A Divergence is the first place where a thread would go another way.
type Divergence struct {
	ID string `json:"id"`
	// Round counts the results before that place.
	Round int `json:"round"`
	// Recorded and Now each name a role, END, or a script's call or return; or
	// they begin with "fail: " for a route that fails the thread, "error: " for a
	// moderator that could not decide, or "refused: " for a result that no longer
	// fits its schema.
	Recorded string `json:"recorded"`
	Now      string `json:"now"`
	// RecordedWhy and NowWhy give a decision's route and the values that it read.
	RecordedWhy string `json:"-"`
	NowWhy      string `json:"-"`
}

func (d Divergence) String() string {
	side := func(choice, why string) string {
		if why == "" {
			return choice
		}
		return fmt.Sprintf("%s (%s)", choice, why)
	}
	return fmt.Sprintf("thread %s, round %d\n  recorded: %s\n  now:      %s", d.ID, d.Round, side(d.Recorded, d.RecordedWhy), side(d.Now, d.NowWhy))
}

// A Report is the outcome of replaying threads.
type Report struct {
	// Threads counts those that were replayed.
	Threads  int          `json:"threads"`
	Diverged []Divergence `json:"diverged"`
	// Skipped counts, by kind, those that the decider at hand cannot answer for.
	Skipped map[schemas.Kind]int `json:"-"`
	// Unreadable has an error for each thread that could not be replayed.
	Unreadable []error `json:"-"`
}

// NewReport returns a report of no threads.
func NewReport() *Report { return &Report{Diverged: []Divergence{}, Skipped: map[schemas.Kind]int{}} }

// Count adds one thread to a report, which diverged unless d is nil.
func Count(r *Report, d *Divergence) {
	if r.Threads++; d != nil {
		r.Diverged = append(r.Diverged, *d)
	}
}

// Suits returns an error unless a workflow of this kind can stand in for the log's.
func Suits(log *export.Log, kind schemas.Kind) error {
	if recorded := log.Start().Kind; recorded != kind {
		return thread.Refuse("thread %s ran %s, so %s cannot take its place", log.ID, noun(recorded), noun(kind))
	}
	return nil
}

// A Finder returns the moderator to ask about a thread as it stands.
type Finder func(*thread.State) (thread.Moderator, error)

// Always returns a Finder of m.
func Always(m thread.Moderator) Finder {
	return func(*thread.State) (thread.Moderator, error) { return m, nil }
}

// Moderated puts each round of a thread to a moderator, with the limits of that
// moment. It returns nil if the thread would have gone the same way.
func Moderated(ctx context.Context, log *export.Log, find Finder) (*Divergence, error) {
	r := moderated{log: log, find: find, state: thread.New(log.ID), calls: map[int]*schemas.Call{}}
	for e := range log.Events {
		if d, err := r.check(ctx, e); d != nil || err != nil {
			return d, err
		}
		if err := r.state.Apply(&schemas.Record{Events: []schemas.Event{*e}}); err != nil {
			return nil, err
		}
		// Code that was mended before a resume answers for the round from then on.
		if e.Type == schemas.Decided {
			r.failure = nil
		}
		r.previous = e
	}
	return r.failure, nil
}

type moderated struct {
	log      *export.Log
	find     Finder
	state    *thread.State
	previous *schemas.Event
	calls    map[int]*schemas.Call // of the steps that have no result yet
	failed   *schemas.Event        // the last failure of this round's own step
	failure  *Divergence           // at a round where the recorded moderator failed
}

// check compares one event, before it is applied, with what would happen now.
func (r *moderated) check(ctx context.Context, e *schemas.Event) (d *Divergence, err error) {
	s := r.state
	switch {
	case s.Start == nil || s.Round < s.Start.ParentRound: // A fork's parent answers for what it inherited.
	case (e.Type == schemas.StepOpened || e.Type == schemas.StepRevised) && e.Call != nil:
		r.calls[e.Step] = e.Call
		return r.compareGroup(ctx, e.Call)
	case e.Type == schemas.StepFinished && e.Message != nil, e.Type == schemas.MemberFinished && e.Result != nil:
		defer delete(r.calls, e.Step)
		return r.judge(ctx, r.calls[e.Step], cmp.Or(e.Message, e.Result))
	case e.Type == schemas.StepFailed && e.Attempt != nil:
		if call := r.calls[e.Step]; call != nil && call.Group == 0 && !call.Finally {
			r.failed = e
		}
	case e.Type == schemas.Decided && e.Decision != nil:
		r.failed = nil
		return r.ask(ctx, e.Decision, "")
	case e.Type == schemas.ThreadResumed && s.Status.Finished():
		r.failed = nil
	case e.Stop == nil || s.Ending() || e.Type == schemas.ThreadStopping:
	case e.Stop.Status == schemas.Completed:
		return r.compareOutput(ctx, e.Stop.Output)
	case e.Stop.Status == schemas.Failed && r.failed != nil:
		return r.compareUncaught(ctx)
	case e.Stop.Status == schemas.Failed && s.Unsettled() == 0 && r.previous.Type != schemas.Decided:
		r.failure, err = r.ask(ctx, nil, e.Stop.Error)
	}
	return nil, err
}

// now returns the moderator to ask, and what it would be told.
func (r *moderated) now(ctx context.Context) (thread.Moderator, *schemas.Facts, error) {
	for _, blob := range r.state.FactBlobs() {
		if blob.Stored() && blob.Text == "" {
			whole, err := r.log.Fetch(ctx, *blob)
			if err != nil {
				return nil, nil, err
			}
			blob.Text = whole
		}
	}
	m, err := r.find(r.state)
	if err != nil {
		return nil, nil, err
	}
	return m, r.state.Facts(m), nil
}

// ask compares a round that ended in the recorded decision, or else in a failure.
func (r *moderated) ask(ctx context.Context, recorded *schemas.Decision, failure string) (*Divergence, error) {
	m, facts, err := r.now(ctx)
	if err != nil {
		return nil, err
	}
	now, fault := thread.Ask(m, facts)
	if fault == nil && now.Fail == "" && now.To == schemas.END {
		_, fault = thread.Output(m, facts)
	}
	if recorded == nil && fault != nil || recorded != nil && fault == nil && now.To == recorded.To && (now.Fail == "") == (recorded.Fail == "") {
		return nil, nil // The wording of a failure takes a thread nowhere else.
	}
	d := &Divergence{ID: r.state.ID, Round: r.state.Round, Recorded: "error: " + failure}
	if recorded != nil {
		d.Recorded, d.RecordedWhy = Choice(recorded), Why(recorded)
	}
	if fault != nil {
		d.Now = "error: " + fault.Error()
	} else {
		d.Now, d.NowWhy = Choice(&now), Why(&now)
	}
	return d, nil
}

// judge finds a recorded result that today's schema would refuse. A group's is judged by its members'.
func (r *moderated) judge(ctx context.Context, recorded *schemas.Call, message *schemas.Message) (*Divergence, error) {
	m, err := r.find(r.state)
	if err != nil || recorded == nil || recorded.Each != nil {
		return nil, err
	}
	call, _ := m.Call(message.Role)
	if call.Each = nil; call.Schema.IsZero() || call.Schema.Hash() == recorded.Schema.Hash() {
		return nil, nil
	}
	meta, err := r.log.Fetch(ctx, message.Meta)
	if err != nil {
		return nil, err
	}
	if _, _, err := r.state.Check(&call, "", meta); err != nil {
		return &Divergence{
			ID: r.state.ID, Round: r.state.Round + 1,
			Recorded: "a result of " + message.Role, Now: "refused: " + text.Head(err.Error(), schemas.MaxOutput),
		}, nil
	}
	return nil, nil
}

// Choice returns the role that a decision chose, END, or "fail: " and the message.
func Choice(d *schemas.Decision) string {
	if d.Fail != "" {
		return "fail: " + d.Fail
	}
	return d.To
}

// Why says in one line which route a decision took, and what it read.
func Why(d *schemas.Decision) string {
	var parts []string
	for _, condition := range d.Rejected {
		parts = append(parts, condition+" is false")
	}
	if d.Condition != "" {
		parts = append(parts, d.Condition+" is true")
	}
	why := strings.Join(parts, ", ")
	switch {
	case d.Route == 0:
		why = "the moderator function"
	case why == "":
		why = fmt.Sprintf("route %d, which has no condition", d.Route)
	default:
		why = fmt.Sprintf("route %d: %s", d.Route, why)
	}
	if d.Values != "" {
		why += ", given " + d.Values
	}
	return why
}
