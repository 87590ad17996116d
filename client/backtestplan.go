package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// maxAnswer bounds each text of a BacktestAnswer, so that a result fits its table however it is escaped.
const maxAnswer = 32 << 10

// A pastStep is a round in which a role ran, by itself or within a group.
type pastStep struct {
	thread      string
	round, step int
	workspace   bool
	// top is the role of the round, and others are the results of its members that are no part of the role.
	top    string
	others map[string]map[int]schemas.Blob // metas, by role and step
	// maxRounds and notes are as the step had them.
	maxRounds, notes int

	answers  []*schemas.Message // of the role
	message  *schemas.Message   // of the round
	decision *schemas.Decision
	usage    schemas.Usage
}

func (p *pastStep) key() string { return fmt.Sprintf("%s-%d", p.thread, p.round) }

// pastSteps returns the rounds of a thread in which the role ran, but for those that a fork has
// from its parent. A round that is still open, or that a route caught, has no message.
func pastSteps(log *export.Log, role string) (all []*pastStep) {
	var (
		start                   = log.Start()
		calls, within           = map[int]*schemas.Call{}, map[int]bool{}
		round, maxRounds, notes int
		p                       *pastStep
	)
	for e := range log.Events {
		switch {
		case e.Limits != nil:
			maxRounds = e.Limits.MaxRounds
		case e.Type == schemas.NoteAdded:
			notes++
		case round < start.ParentRound:
		case e.Type == schemas.Decided && p != nil:
			p.decision, p.maxRounds = e.Decision, maxRounds
		case e.Type == schemas.StepOpened && !e.Call.Finally:
			if e.Call.Group == 0 {
				p = &pastStep{thread: log.ID, round: round + 1, workspace: start.Workspace != nil, top: e.Call.Role, others: map[string]map[int]schemas.Blob{}}
				clear(calls)
			} else if calls[e.Call.Group] == nil {
				continue
			}
			calls[e.Step], within[e.Step] = e.Call, e.Call.Role == role || within[e.Call.Group]
			if within[e.Step] && p.step == 0 {
				p.step, p.notes, all = e.Step, notes, append(all, p)
			}
		case calls[e.Step] != nil:
			p.add(e, calls[e.Step], within[e.Step], within[calls[e.Step].Group], notes)
		}
		if e.Message != nil && e.Start == nil {
			round++
		}
	}
	return all
}

// add takes in an event of one of the round's steps, which may be the role's own, or a part of one of those.
func (p *pastStep) add(e *schemas.Event, call *schemas.Call, own, part bool, notes int) {
	if own && e.Attempt != nil {
		p.usage = p.usage.Plus(e.Attempt.Usage)
	} else if own && e.Child != nil {
		p.usage = p.usage.Plus(e.Child.Added)
	} else if own && e.Type == schemas.StepDispatched {
		p.notes = notes
	}
	if e.Type == schemas.StepFinished {
		p.message = e.Message
	} else if e.Type != schemas.MemberFinished {
		return
	}
	switch result := cmp.Or(e.Message, e.Result); {
	case own && !part:
		p.answers = append(p.answers, result)
	case !own && call.Each == nil && call.Kind != schemas.RoleAll:
		if p.others[call.Role] == nil {
			p.others[call.Role] = map[int]schemas.Blob{}
		}
		p.others[call.Role][e.Step] = result.Meta
	}
}

// answer returns the role's result, or where it gave several, their group's.
func (p *pastStep) answer(ctx context.Context, log *export.Log) (a BacktestAnswer, err error) {
	a.Usage, a.Meta = p.usage, json.RawMessage("{}")
	if p.decision != nil {
		a.Next, a.Why = text.Head(replay.Choice(p.decision), 1<<10), text.Head(replay.Why(p.decision), 4<<10)
	}
	m := p.message
	if len(p.answers) == 1 {
		m = p.answers[0]
	} else if m == nil {
		return a, nil
	}
	content, err := log.Fetch(ctx, m.Content)
	if err != nil {
		return a, err
	}
	meta, err := log.Fetch(ctx, m.Meta)
	a.Content, a.Meta = text.Ends(content, maxAnswer), json.RawMessage(text.ShortJSON(cmp.Or(text.ValidJSON(meta), "{}"), maxAnswer))
	return a, err
}

// stubs returns what the role's fellow members gave, so that only the role runs again.
func (p *pastStep) stubs(ctx context.Context, log *export.Log) (stubs []schemas.Stub, err error) {
	for _, role := range slices.Sorted(maps.Keys(p.others)) {
		stub := schemas.Stub{Role: role}
		for _, step := range slices.Sorted(maps.Keys(p.others[role])) {
			meta, err := log.Fetch(ctx, p.others[role][step])
			if err != nil {
				return nil, err
			}
			stub.Results = append(stub.Results, schemas.StubResult{Meta: meta})
		}
		stubs = append(stubs, stub)
	}
	if len(text.JSON(stubs)) > schemas.MaxStubs {
		return nil, thread.Refuse("the metas of the other members of %q are over the limit of %d KiB together; backtest that group", p.top, schemas.MaxStubs>>10)
	}
	return stubs, nil
}

// suits refuses a past step of a group's member, if the new file's group would run any other role.
func (p *pastStep) suits(w Workflow, role string) error {
	found := false
	var walk func(name string) error
	walk = func(name string) error {
		own, ok := w.File.Role(name)
		if found = found || name == role; name == role || p.others[name] != nil {
			return nil
		} else if !ok || own.Kind != schemas.RoleAll {
			return thread.Refuse("the step was part of %q, which now needs a result of %q that was not recorded; backtest that group", p.top, name)
		}
		for _, member := range own.Members {
			if err := walk(member); err != nil {
				return err
			}
		}
		return nil
	}
	if err := walk(p.top); err != nil || found {
		return err
	}
	return thread.Refuse("the step was part of %q, which no longer has this role", p.top)
}

// findSteps returns the newest past steps that the options select.
func (c *Client) findSteps(ctx context.Context, opts BacktestOptions) (steps []*pastStep, err error) {
	limit := cmp.Or(opts.Limit, defaultBacktestSteps)
	read := func(log *export.Log) []*pastStep {
		if start := log.Start(); start.Stubbed || start.Kind != schemas.KindFile {
			return nil
		}
		return slices.DeleteFunc(pastSteps(log, opts.Role), func(p *pastStep) bool { return p.message == nil || p.decision == nil || p.answers == nil })
	}
	take := func(_ Summary, found []*pastStep) bool {
		steps = append(steps, found[max(len(found)-(limit-len(steps)), 0):]...)
		return len(steps) < limit
	}
	if len(opts.Threads) == 0 {
		err = scan(ctx, c, Filter{Workflow: opts.With.Name}, read, take)
		return steps, err
	}
	for _, id := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(opts.Threads)))) {
		log, _, err := c.wholeLog(ctx, id)
		if err == nil {
			err = replay.Suits(log, schemas.KindFile)
		}
		if err != nil {
			return nil, err
		}
		take(Summary{}, read(log))
	}
	return steps, nil
}
