package thread

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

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
	if grant.Exhausted = s.OverBudget() && s.ending == nil; s.limited() && !s.awaitsGrant() {
		grant.Counted = s.spentBy[number]
	}
	if grant != tx.grant {
		tx.emit(schemas.Event{Type: schemas.ThreadGranted, Grant: &grant, Limits: new(s.childLimits(tx.State))})
	}
}
