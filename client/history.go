package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// A history folds a log into a Thread, a record at a time.
type history struct {
	store *store.Store
	state *thread.State

	messages  []workflow.Message
	decisions []Decision
	steps     []*stepHistory
	flights   map[int]*stepHistory // by dispatch
	logs      []string
	acts      []Act
	senders   map[string][]string // of the events that are kept, by their name
	notes     []Note
	result    Result
	repinned  bool
	warned    bool // of a cost that was not reported

	inputs, output json.RawMessage
	children       map[int]*history // by step: those that are being looked into
	ending         schemas.Status
}

type stepHistory struct {
	Step
	call      *schemas.Call
	round     int
	decision  int // index into decisions, or -1
	attempts  []schemas.Attempt
	ended     map[int]int // by dispatch, the index in attempts
	failures  int
	settled   bool
	members   []int
	result    *schemas.Message // of a step that is no round
	childStop schemas.Status   // how its child was last seen to have stopped
}

func (c *Client) newHistory(id string) *history {
	return &history{store: c.store, state: thread.New(id), logs: []string{}, senders: map[string][]string{}, flights: map[int]*stepHistory{}}
}

// catchUp reads the records that are new.
func (h *history) catchUp(ctx context.Context) error {
	err := h.store.Read(ctx, h.state.ID, h.state.Seq, func(rec *schemas.Record) error { return h.add(ctx, rec) })
	if err == nil && h.state.Absent() {
		return notFound(h.state.ID)
	}
	return err
}

func (h *history) add(ctx context.Context, rec *schemas.Record) error {
	if err := h.state.Apply(rec); err != nil { // From here on the events are known to be whole.
		return err
	}
	for i := range rec.Events {
		e := &rec.Events[i]
		if e.Message != nil {
			message, err := h.store.Message(ctx, h.state.ID, e.Message)
			if err != nil {
				return err
			}
			// A long meta, and all that format 1 stored, is in the log as its role wrote it.
			message.Meta = json.RawMessage(text.ValidJSON(string(message.Meta)))
			h.messages = append(h.messages, message)
		}
		if err := h.addValues(ctx, e); err != nil {
			return err
		}
		if err := h.addEvent(ctx, e, rec.Time); err != nil {
			return err
		}
	}
	h.addAct(rec)
	return nil
}

func (h *history) addEvent(ctx context.Context, e *schemas.Event, at int64) error {
	switch e.Type {
	case schemas.Decided:
		round := len(h.messages) - 1
		decision := Decision{Round: round, From: h.messages[round].Role, Caught: h.messages[round].Failure, Decision: *e.Decision}
		h.decisions = append(h.decisions, decision.withWholeValues(h.messages, maxShownValue))
	case schemas.NoteAdded:
		h.notes = append(h.notes, Note{Text: e.Text, By: e.By, Time: at, Round: len(h.messages) - 1})
	case schemas.Logged:
		h.logs = append(h.logs, e.Text)
	case schemas.StepOpened:
		return h.open(ctx, e, at)
	case schemas.ThreadRepinned:
		return h.repin(ctx)
	case schemas.ThreadResumed:
		for _, st := range h.steps {
			if !st.settled && (st.Status != StepFailed || st.Group == 0 && st.Kind.Dispatched() && !st.IsGroup()) {
				st.Status, st.RetryAt, st.childStop = st.resting(), 0, ""
			}
		}
	case schemas.ThreadStopping:
		if e.Stop.Rewind != nil {
			for _, number := range e.Stop.Rewind.Steps {
				if st := h.step(number); st != nil && st.Status == StepSkipped {
					st.Status, st.Error, st.settled = StepQueued, "", false
				}
			}
		}
	case schemas.ThreadStopped:
		if e.Stop.Status == schemas.Completed && !h.state.Kind.Moderated() {
			value, err := h.store.Fetch(ctx, h.state.ID, e.Stop.Result)
			if err != nil || value == "" {
				return err
			}
			return h.result.UnmarshalJSON([]byte(text.ValidJSON(value)))
		}
	default:
		if st := h.step(e.Step); st != nil {
			h.addToStep(st, e, at)
		}
	}
	return nil
}

func (h *history) step(number int) *stepHistory {
	if number < 1 || number > len(h.steps) {
		return nil
	}
	return h.steps[number-1]
}

func (h *history) open(ctx context.Context, e *schemas.Event, at int64) error {
	st := &stepHistory{
		Step: Step{Number: e.Step, Role: e.Call.Role, Label: e.Call.Label, Phase: e.Call.Phase, OpenedAt: at},
		call: e.Call, round: len(h.messages) - 1, decision: len(h.decisions) - 1, ended: map[int]int{},
	}
	st.Stub = h.state.Start.Stub(e.Call) != nil
	h.place(st, at)
	st.Status = st.resting()
	h.steps = append(h.steps, st)
	if group := h.step(st.Group); group != nil {
		group.members = append(group.members, st.Number)
	}
	if st.Asks() || st.AwaitsEvent() {
		return h.describe(ctx, st.call, &st.Step)
	}
	return nil
}

// describe fills in what a step asks.
func (h *history) describe(ctx context.Context, call *schemas.Call, into *Step) error {
	prompt, schema := call.Prompt, call.Schema
	err := h.store.Fill(ctx, h.state.ID, &prompt, &schema)
	into.Prompt, into.Schema = &prompt.Text, json.RawMessage(cmp.Or(text.ValidJSON(schema.Text), "null"))
	return err
}

// resting is the status of the step while it is open and nobody holds it.
func (st *stepHistory) resting() StepStatus {
	switch {
	case st.Kind == schemas.RoleHuman, st.Kind == schemas.RoleEvent, st.Kind == schemas.RoleSleep:
		return StepWaiting
	case st.IsGroup(), st.Child != "":
		return StepRunning
	}
	return StepQueued
}

func (h *history) addToStep(st *stepHistory, e *schemas.Event, at int64) {
	noRole := st.addChanges(e)
	if e.Type == schemas.StepDispatched && noRole {
		st.Status, h.flights[e.Dispatch] = StepQueued, st
		return
	} else if e.Type == schemas.StepDispatched {
		st.Status, st.Attempts, st.RetryAt = StepQueued, st.failures+1, 0
		st.Worker, st.StartedAt, st.EndedAt = "", 0, 0
		if n := len(st.attempts); n > 0 && st.attempts[n-1].Outcome != schemas.OutcomeDone { // Otherwise this only merges.
			st.Agent = ""
		}
		h.flights[e.Dispatch] = st
		return
	}
	delete(h.flights, e.Dispatch)
	if !noRole {
		h.addAttempt(st, e, at)
	}
	switch e.Type {
	default:
		h.addToOwnStep(st, e, at)
	case schemas.StepFinished:
		st.Status, st.Error, st.Message, st.settled = StepDone, "", len(h.messages)-1, true
		st.EndedAt = cmp.Or(st.EndedAt, at)
		if st.Kind == schemas.RoleHuman {
			st.Attempts = 1
		}
		h.settleMembers(st)
	case schemas.StepRequeued:
		st.Status, st.Error, st.RetryAt = StepQueued, e.Attempt.Error, e.Due
		if e.Attempt.Outcome == schemas.OutcomeMisconfigured && !e.Attempt.Fallback {
			st.Status = StepFailed
		}
	case schemas.StepFailed:
		st.Status, st.Error, st.settled = StepFailed, e.Attempt.Error, !h.state.Kind.Moderated()
	case schemas.StepCancelled:
		st.Status, st.Error, st.settled = StepSkipped, cmp.Or(e.Text, "it was cancelled"), true
	case schemas.StepRefused:
		st.Status, st.Error, st.settled = StepSkipped, "it was refused: the budget is spent", true
	}
}

func (h *history) addAttempt(st *stepHistory, e *schemas.Event, at int64) {
	a := e.Attempt
	if a == nil {
		if e.Dispatch == 0 {
			return
		}
		a = &schemas.Attempt{Outcome: schemas.OutcomeStopped, EndedAt: at} // It stands until the worker's own account comes.
	}
	i, late := st.ended[e.Dispatch]
	if late = late && e.Dispatch != 0; late {
		was := st.attempts[i]
		st.attempts[i] = *a
		st.attempts[i].Usage = was.Usage.Plus(a.Usage)
		if e.Type == schemas.StepNoted {
			st.attempts[i].Outcome, st.attempts[i].Error = was.Outcome, cmp.Or(was.Error, a.Error)
		}
	} else {
		i, st.attempts = len(st.attempts), append(st.attempts, *a)
		st.ended[e.Dispatch] = i
		if a.Outcome.UsesAttempt() && !a.Fallback {
			st.failures++
		}
		if a.Outcome == schemas.OutcomeLost {
			st.Deaths++
		}
	}
	finished := e.Type == schemas.StepFinished || e.Type == schemas.MemberFinished
	if finished || i == len(st.attempts)-1 && st.Status != StepDone {
		st.Agent, st.Worker, st.StartedAt, st.EndedAt = cmp.Or(a.Agent, st.Agent), a.Worker, cmp.Or(a.StartedAt, st.StartedAt), cmp.Or(a.EndedAt, at)
	}
	h.addUsage(st, a.Usage)
	st.Branch = cmp.Or(a.Branch, st.Branch)
	h.logs = append(h.logs, a.Logs...)
	if a.Fallback && e.Type == schemas.StepRequeued {
		h.logs = append(h.logs, fmt.Sprintf("[warn] step %d goes to the next agent: %s", st.Number, text.Head(a.Error, 300)))
	}
	// Only its tokens show that a role of Go or of a worker elsewhere is an agent. An
	// attempt that says that it is unpriced pauses the thread, and needs no warning.
	spent := a.Usage.InputTokens+a.Usage.OutputTokens > 0 || finished && st.call.Kind == schemas.RoleAgent
	if spent && !late && a.Unpriced == "" && a.Usage.CostUSD == 0 && h.state.Limits.MaxCost > 0 && !h.warned {
		h.warned = true
		h.logs = append(h.logs, fmt.Sprintf("[warn] %s reported no cost, so the cost limit does not count it; a token budget would",
			cmp.Or(st.Label, st.Role)))
	}
}

// thread returns the history as it stands. It shares nothing that later records change.
func (h *history) thread(running bool) *Thread {
	t := &Thread{
		Summary: summarize(&h.state.Summary, running), Limits: h.state.Limits, Start: h.state.Start, Result: h.result,
		Messages: slices.Clip(h.messages), Logs: slices.Clip(h.logs), Notes: slices.Clip(h.notes), Decisions: slices.Clip(h.decisions), Steps: make([]Step, len(h.steps)),
	}
	t.Acts, t.Inputs, t.Output, t.Ending = slices.Clip(h.acts), h.inputs, h.output, h.ending
	t.Version = h.state.Start.Source.Version
	t.Workspace = t.Start.Workspace != nil
	if t.Kind.Moderated() {
		t.Result = Result{Text: h.messages[len(h.messages)-1].Content}
	} else if t.Result.JSON == nil {
		t.Result.JSON = json.RawMessage("null")
	}
	for i, st := range h.steps {
		step := &t.Steps[i]
		*step = st.Step
		step.Status = st.statusIn(t.Status)
		if t.Status.Finished() && (step.Status == StepQueued || step.Status == StepWaiting) {
			step.Status, step.RetryAt = StepSkipped, 0
		}
		if !step.Asks() && !step.AwaitsEvent() {
			step.Prompt, step.Schema = nil, nil
		}
	}
	return t
}
