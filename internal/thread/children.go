package thread

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// A step of the kind workflow is served by a child thread, with a log of its own. No write
// spans both logs. Steer brings the child in line with its caller, and See records in the
// caller what has become of the child. Either may be repeated at any time, so after a crash
// the next moderator only does both again.

// A child is a child thread that has been started, and has not been seen to finish.
type child struct {
	step   *step
	began  int  // the epoch at which it was started
	wanted bool // its step waits for it
	// stop is how it was last seen to have stopped, or nil if it is taken to be running.
	stop *schemas.Stop
}

// ChildID returns the ID of the thread that serves a step. It has its caller's time.
func ChildID(caller string, step int) string {
	id, _ := ulid.Parse(caller) // Only a test has another ID.
	sum := sha256.Sum256([]byte(caller + "/" + strconv.Itoa(step)))
	copy(id[6:], sum[:])
	return id.String()
}

// Pin keeps a workflow that the thread, or one of its children, may start as a child.
func (tx *Tx) Pin(p schemas.Pinned) {
	if old := tx.pinned[p.Key]; old == nil || old.Start.Source.Text.Hash() != p.Start.Source.Text.Hash() || !reflect.DeepEqual(old.Mended, p.Mended) {
		p.Mended = slices.Clone(p.Mended) // The store changes the Blobs of an event.
		tx.emit(schemas.Event{Type: schemas.WorkflowPinned, Pinned: &p})
	}
}

// Workflows returns the pinned workflows, in the order of their keys.
func (s *State) Workflows() (all []schemas.Pinned) {
	for _, key := range slices.Sorted(maps.Keys(s.pinned)) {
		all = append(all, *s.pinned[key])
	}
	return all
}

// Children returns, in order, the steps whose children have not been seen to finish.
func (s *State) Children() []int {
	if len(s.children) == 0 || s.Copied || s.Deleted {
		return nil
	}
	return slices.Sorted(maps.Keys(s.children))
}

// Called returns, in order, the steps for which a child has ever been started.
func (s *State) Called() []int { return slices.Sorted(maps.Keys(s.spentBy)) }

// HasCalled reports whether a child has ever been started for the step.
func (s *State) HasCalled(number int) bool {
	_, ok := s.spentBy[number]
	return ok
}

// Unfinished reports whether the step has no result, and a resume would go on with it.
func (s *State) Unfinished(number int) bool {
	return s.open[number] != nil || s.setAside[number] != nil
}

// CallerInbox returns the inbox of the moderator that holds this thread's caller, if it has one.
func (s *State) CallerInbox() string {
	switch {
	case s.CalledBy == "":
		return ""
	case s.Route.Private():
		return s.Route.Inbox
	}
	return s.grant.Inbox
}

func (tx *Tx) startChild(st *step) {
	var why string
	switch {
	case tx.pinned[st.call.Workflow] == nil:
		why = fmt.Sprintf("the workflow %q was not pinned when the thread started", st.call.Workflow)
	case tx.Start.Caller != nil && tx.Start.Caller.Depth >= schemas.MaxNesting:
		why = fmt.Sprintf("its child would be over the limit of %d for the depth of child threads; let the workflow repeat by a route", schemas.MaxNesting)
	default:
		tx.emit(schemas.Event{Type: schemas.ChildStarted, Step: st.number, Text: ChildID(tx.ID, st.number)})
		tx.again = tx.again || len(tx.queue) > 0 && tx.Limits.Concurrency > 0 // It has left its place in the window.
		return
	}
	tx.again = true
	tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: why})
}

// childStart returns what never changes about the thread that serves a step.
func (s *State) childStart(st *step) schemas.Start {
	start, caller := s.pinned[st.call.Workflow].Start, cmp.Or(s.Start.Caller, &schemas.Caller{Root: s.ID})
	start.Args, start.Cwd, start.SavedOnly = st.call.Inputs, s.Start.Cwd, start.SavedOnly || s.Start.SavedOnly
	start.Workspace, start.Stubbed, start.Backtest = s.childWorkspace(st), s.Stubbed, s.Backtest
	start.Caller = &schemas.Caller{Thread: s.ID, Step: st.number, Root: caller.Root, Depth: caller.Depth + 1}
	return start
}

func (s *State) childPrompt(st *step) schemas.Blob {
	if st.call.Template || !st.call.Prompt.IsZero() {
		return st.call.Prompt
	}
	return s.first.Content
}

// ChildBlobs returns the Blobs whose text Steer reads to start a step's child.
func (s *State) ChildBlobs(number int) []*schemas.Blob {
	if c := s.children[number]; c != nil {
		return unfetched([]*schemas.Blob{&c.step.call.Prompt, &s.first.Content})
	}
	return nil
}

func (s *State) createChild(st *step, tx *Tx) {
	start, prompt := s.childStart(st), s.childPrompt(st)
	if !start.Kind.Moderated() && start.Args.IsZero() && prompt.Text != "" { // As for any script.
		start.Args = schemas.Inline(text.JSON(prompt.Text))
	}
	tx.Create(start, prompt.Text, s.childLimits(tx.State), s.childRoute(start.Kind, start.Workflow))
	for _, e := range s.loaded {
		tx.Load(e.Text, *e.Source)
	}
}

// passPins gives a child the workflows that its caller has pinned, and moves it to its own as
// that now is.
func (s *State) passPins(st *step, tx *Tx) {
	for _, p := range s.Workflows() {
		tx.Pin(p)
	}
	own := s.pinned[st.call.Workflow]
	if own == nil || own.Start.Workflow != tx.Workflow || own.Start.Kind != schemas.KindFile || tx.Kind != schemas.KindFile {
		return
	}
	var source *schemas.Source
	if now, was := own.Start.Source, tx.Start.Source; now.Path != was.Path || now.Text.Hash() != was.Text.Hash() || len(own.Mended) < len(tx.repinned) {
		source = &now
	}
	if err := tx.Repin(source, nil, slices.Clone(own.Mended)); err != nil {
		tx.Log("[warn] " + err.Error())
	}
}

func (s *State) childRoute(kind schemas.Kind, workflow string) schemas.Route {
	if s.Route.Private() {
		return s.Route
	}
	return schemas.SharedRoute(kind, workflow)
}

// childLimits returns the limits of a child. It may spend what it has spent, and what its
// caller has left.
func (s *State) childLimits(c *State) schemas.Limits {
	l := s.Limits
	l.MaxRounds, l.MaxAgents = max(l.MaxRounds, c.Limits.MaxRounds, defaultMaxRounds), max(l.MaxAgents, c.Limits.MaxAgents)
	if !s.Kind.Moderated() { // It bounds that script's own calls.
		l.Concurrency = 0
	}
	if s.ending != nil { // A finally role runs whatever has been spent.
		l.Budget, l.MaxCost, l.DeadlineMs, l.DeadlineAt = 0, 0, 0, 0
	}
	var counted schemas.Spending
	if c.Start != nil {
		counted = s.spentBy[c.Start.Caller.Step]
	}
	if l.Budget > 0 {
		l.Budget = max(l.Budget-s.spent+counted.Budget, 1)
	}
	if l.MaxCost > 0 {
		const leastCost = 1e-9 // Zero would be no limit.
		l.MaxCost = max(l.MaxCost-s.Usage.CostUSD+counted.Usage.CostUSD, leastCost)
	}
	return c.LimitsWith(l)
}

// Spending returns what the thread and its children have consumed.
func (s *State) Spending() schemas.Spending { return schemas.Spending{Usage: s.Usage, Budget: s.spent} }

func (s *State) limited() bool { return s.Limits.Budget > 0 || s.Limits.MaxCost > 0 }

// held reports whether a child must start nothing until its caller has counted what it has
// spent. So children that share a limit overshoot it only by the roles that are running.
func (s *State) held() bool {
	return s.CalledBy != "" && s.limited() && s.ending == nil && s.grant.Counted != s.Spending()
}

// Steer writes to tx, a change to the child of a step, what the caller's state asks of it.
// The stored Blobs in those events are the caller's.
func (s *State) Steer(number int, tx *Tx) {
	c := s.children[number]
	if c == nil || s.Copied || tx.Deleted || tx.Partial || tx.Status == schemas.Completed {
		return
	}
	if tx.Start == nil { // Also one that is not wanted, since another moderator may be about to make it.
		s.createChild(c.step, tx)
		s.grantTo(number, tx)
	} else if tx.CalledBy != s.ID || tx.Reason == schemas.ReasonDamaged || tx.grant.Epoch > s.epoch { // The last says that s is behind its log.
		return
	}
	route, wanted := s.childRoute(tx.Kind, tx.Workflow), c.wanted && !s.Status.Finished()
	if tx.Status.Finished() && (!wanted || tx.grant.Epoch >= c.began) {
		return
	}
	if s.going() && (tx.Route != route || tx.Copied || s.outdated(c, tx.State) && tx.Status != schemas.Waiting && !tx.going()) {
		tx.Resume(s.childLimits(tx.State), route)
	}
	s.passNotes(number, tx)
	switch {
	case !wanted && tx.ending == nil:
		tx.Cancel()
	case s.Reason == schemas.ReasonInterrupted && tx.Route.Private():
		tx.Interrupt()
	case s.Status == schemas.Paused || s.stopping != nil:
		how := cmp.Or(s.stopping, s.Stopped)
		if tx.Active() {
			tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: cmp.Or(how.Reason, schemas.ReasonInterrupted)})
		}
	}
	if !tx.Status.Finished() && s.going() {
		s.grantTo(number, tx)
	}
}

// outdated reports whether a child has yet to hear of its start, or of its caller's last resume.
func (s *State) outdated(c *child, state *State) bool {
	return state.grant.Epoch < max(c.began, s.resumed)
}

func (s *State) grantTo(number int, tx *Tx) {
	grant := tx.grant
	if grant.Pins < s.pins {
		s.passPins(s.children[number].step, tx)
		grant.Pins = s.pins
	}
	if grant.Inbox = s.Route.Inbox; s.outdated(s.children[number], tx.State) {
		grant.Epoch = s.epoch
	}
	if grant.Exhausted = s.OverBudget() && s.ending == nil; s.limited() && !s.held() {
		grant.Counted = s.spentBy[number]
	}
	if grant != tx.grant {
		tx.emit(schemas.Event{Type: schemas.ThreadGranted, Grant: &grant, Limits: new(s.childLimits(tx.State))})
	}
}

// ResultBlobs returns the Blobs of a child whose text See reads.
func (s *State) ResultBlobs() []*schemas.Blob {
	if s.Status != schemas.Completed {
		return nil
	}
	return unfetched([]*schemas.Blob{&s.Stopped.Result, &s.Stopped.Output})
}

// See records what is new in the child of a step: what it has spent, that it has stopped,
// and its result or failure. The stored Blobs in those events are the child's.
func (tx *Tx) See(number int, state *State) {
	before, called := tx.spentBy[number]
	if !called || tx.Copied || tx.Deleted || state.Start == nil && !state.Deleted {
		return
	}
	seen := schemas.Child{Spending: before}
	if now := state.Spending(); now.Budget >= before.Budget && now.Usage.InputTokens >= before.Usage.InputTokens && now.Usage.CostUSD >= before.Usage.CostUSD {
		seen.Spending, seen.Added = now, now.Usage.Plus(schemas.Usage{
			InputTokens: -before.Usage.InputTokens, OutputTokens: -before.Usage.OutputTokens, CostUSD: -before.Usage.CostUSD,
		})
	}
	c, changed := tx.children[number], seen.Spending != before
	if c != nil {
		seen.Stop = tx.childStop(c, state)
		if (seen.Stop == nil) != (c.stop == nil) || seen.Stop != nil && *seen.Stop != *c.stop {
			if changed = true; tx.Status == schemas.Waiting {
				tx.Resume(schemas.Limits{}, tx.Route)
			}
		}
		// The step ends first: a record that is cut in two may lose the rest, which is then made again.
		if seen.Stop != nil && seen.Stop.Status.Finished() {
			tx.settleChild(c, state, seen.Stop)
		}
	}
	if changed {
		tx.emit(schemas.Event{Type: schemas.ChildSeen, Step: number, Child: &seen})
	}
}

// childStop returns how a child has stopped, or nil if it is running or is about to be resumed.
func (s *State) childStop(c *child, state *State) *schemas.Stop {
	switch {
	case state.Deleted || state.Partial || state.CalledBy != s.ID:
		return &schemas.Stop{Status: schemas.Failed, Error: "its log is not whole; remove it with rondo rm, and resume"}
	case state.Reason == schemas.ReasonDamaged, state.Status == schemas.Completed:
	case state.Status == schemas.Running,
		state.Status.Finished() && c.wanted && state.grant.Epoch < c.began,
		state.Status == schemas.Paused && s.going() && s.outdated(c, state),
		!state.Status.Finished() && !c.wanted && state.ending == nil:
		return nil
	}
	return &schemas.Stop{Status: state.Status, Reason: state.Reason, Error: state.Error, Due: state.WakeAt}
}

// settleChild gives a step what its child has come to.
func (tx *Tx) settleChild(c *child, state *State, how *schemas.Stop) {
	st := c.step
	for timed := st; timed != nil; timed = timed.parent {
		if timed.deadline != 0 && timed.deadline < state.Updated {
			tx.Expire()
		}
	}
	switch {
	case tx.open[st.number] == nil || st.failure != nil || st.files.held != nil:
	case how.Status == schemas.Completed:
		tx.childDone(st, state)
	case !c.wanted:
	case how.Status == schemas.Cancelled:
		tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: fmt.Sprintf("its thread %s was cancelled", state.ID)})
	default:
		a := &schemas.Attempt{Outcome: schemas.OutcomeFailed, Error: text.Ends(fmt.Sprintf("in thread %s: %s", state.ID, how.Error), schemas.MaxOutput)}
		if failed := state.current; failed != nil && failed.failure != nil {
			a.Failure = failed.failure.Failure
		}
		tx.retryOrFail(st, a)
	}
}

// childDone gives a step the result of its child: the last message's content with the output
// as its meta, or a script's return value as text and, if that is an object, as meta.
func (tx *Tx) childDone(st *step, state *State) {
	r := schemas.Result{Content: state.Last.Content, Meta: schemas.Inline(state.Stopped.Output.Text)}
	if value := state.Stopped.Result.Text; !state.Kind.Moderated() {
		r.Content = schemas.Inline(value)
		if strings.HasPrefix(value, "{") {
			r.Meta = r.Content
		} else if strings.HasPrefix(value, `"`) {
			_ = json.Unmarshal([]byte(value), &r.Content.Text) // The script's engine wrote it.
		}
	}
	if err := tx.checkResult(context.Background(), st.call, &r); err != nil {
		tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomePermanent, Error: fmt.Sprintf("the result of thread %s: %v", state.ID, err)})
		return
	}
	tx.finishOrHold(st, r.Content, r.Meta, 0, nil, state.work())
}

// childrenRunning reports whether any child is taken to be running.
func (s *State) childrenRunning() bool {
	for _, c := range s.children {
		if c.stop == nil {
			return true
		}
	}
	return false
}

// pausedByChild returns the pause that a thread takes over from its children, if any.
func (s *State) pausedByChild() (pause *schemas.Stop) {
	for _, number := range s.Children() {
		switch c := s.children[number]; {
		case c.stop == nil || c.stop.Status != schemas.Paused:
		case pause == nil:
			pause = new(*c.stop)
			if pause.Reason != schemas.ReasonBudget || pause.Error != "" { // That limit is the caller's too.
				pause.Error = c.step.failureText("is paused", &schemas.Attempt{
					Error: "its thread " + ChildID(s.ID, number) + " is paused" + text.Why(string(pause.Reason), pause.Error),
				})
			}
		default:
			pause.Due = sooner(pause.Due, c.stop.Due)
		}
	}
	return pause
}

func (s *State) applyChildStarted(e *schemas.Event) error {
	st := s.own[e.Step]
	if st == nil || !st.is(schemas.RoleWorkflow) || s.pinned[st.call.Workflow] == nil {
		return fmt.Errorf("step %d cannot start a child", e.Step)
	}
	s.dequeue(st)
	s.epoch++
	st.due = 0
	put(&s.children, e.Step, &child{step: st, began: s.epoch, wanted: true})
	put(&s.spentBy, e.Step, s.spentBy[e.Step])
	return nil
}

func (s *State) applyChildSeen(e *schemas.Event) error {
	if !s.HasCalled(e.Step) {
		return fmt.Errorf("step %d has no child", e.Step)
	}
	s.spent += e.Child.Spending.Budget - s.spentBy[e.Step].Budget
	s.spentBy[e.Step] = e.Child.Spending
	if c := s.children[e.Step]; c != nil {
		if c.stop = e.Child.Stop; c.stop != nil && c.stop.Status.Finished() {
			delete(s.children, e.Step)
		}
	}
	return nil
}
