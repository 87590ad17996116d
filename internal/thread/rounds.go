package thread

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Moderated returns the Decider that takes a thread from round to round as m says.
func Moderated(m Moderator) Decider { return moderated{m} }

type moderated struct{ Moderator }

func (m moderated) Decide(tx *Tx) error {
	if role := m.Finally(); role != tx.finally && tx.Start.Only == "" {
		tx.emit(schemas.Event{Type: schemas.FinallyNamed, Text: role})
	}
	if p, ok := m.Moderator.(pinner); ok {
		for _, pin := range p.Pins() {
			tx.Pin(pin)
		}
	}
	// A group of kept events or of no items is over at once, so one change may hold many rounds.
	for made := -1; made != len(tx.events) && tx.going() && tx.Kind.Moderated(); {
		if len(tx.Needs()) > 0 {
			tx.again = true
			break
		}
		made = len(tx.events)
		m.reviseSteps(tx)
		if tx.serveStubs(); !tx.going() {
			break
		}
		tx.serveWaits()
		m.moveGroups(tx)
		switch st := tx.current; {
		case made != len(tx.events):
		case tx.ending != nil:
			m.openFinally(tx)
		case st == nil && tx.Start.Only != "":
			m.tryRound(tx)
		case st == nil:
			m.nextRound(tx)
		case st.retry:
			tx.reopen(st)
		case st.failure != nil:
			m.catch(tx, st)
		}
	}
	return nil
}

func (m moderated) facts(tx *Tx) *schemas.Facts {
	if tx.cache.facts == nil {
		tx.cache.facts = tx.Facts(m.Moderator)
	}
	return tx.cache.facts
}

func (m moderated) nextRound(tx *Tx) {
	decision, err := Ask(m.Moderator, m.facts(tx))
	var output json.RawMessage
	if err == nil && decision.Fail == "" && decision.To == schemas.END {
		output, err = Output(m.Moderator, m.facts(tx))
	}
	if err != nil {
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: err.Error()})
		return
	}
	tx.emit(schemas.Event{Type: schemas.Decided, Decision: &decision})
	switch {
	case decision.Fail != "":
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: decision.Fail})
	case decision.To == schemas.END:
		tx.Stop(schemas.Stop{Status: schemas.Completed, Output: schemas.Inline(string(output))})
	case tx.Round >= tx.Limits.MaxRounds:
		// No step opens, so a resume asks again with the new limit, and the
		// thread goes as it would have gone with that limit from the start.
		tx.Stop(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxRounds})
	default:
		m.open(tx, schemas.Call{Role: decision.To})
	}
}

// catch gives a failed step's round to the route that catches it, or else fails the thread.
func (m moderated) catch(tx *Tx, st *step) {
	kind, why := FailureOf(st.failure), st.whyFailed()
	switch caught, err := Catches(m.Moderator, m.facts(tx), st.call.Role, kind); {
	case err != nil:
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: why + "; then " + err.Error()})
	case caught:
		tx.emit(schemas.Event{Type: schemas.StepCaught, Step: st.number, Message: &schemas.Message{
			Role: st.call.Role, Content: schemas.Inline(st.failure.Error), Failure: kind, Timestamp: tx.now,
		}})
	default:
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: why})
	}
}

// open opens a step in a place: a call with only its role, and its group, item and the like.
// One whose call cannot be made fails at once, and is made anew after a resume.
func (m moderated) open(tx *Tx, place schemas.Call) {
	if call, err := m.callFor(tx, place); err != nil {
		tx.OpenInvalid(call, err)
	} else {
		tx.Open(call)
	}
}

// reviseSteps makes the calls again that a mended file or a resume has outdated.
func (m moderated) reviseSteps(tx *Tx) {
	if !tx.anyStale {
		return
	}
	for _, st := range inOrder(tx.open) {
		if st.stale && st.failure == nil && !tx.frozen(st) {
			if call, err := m.callFor(tx, *st.call); err != nil || !st.fits(&call) {
				tx.fail(st, &schemas.Attempt{Outcome: schemas.OutcomeInvalid, Error: errors.Join(err, errUnfit(st, &call)).Error()})
			} else {
				tx.emit(schemas.Event{Type: schemas.StepRevised, Step: st.number, Call: &call})
			}
		}
	}
}

func errUnfit(st *step, call *schemas.Call) error {
	if st.fits(call) {
		return nil
	}
	return fmt.Errorf("role %q is now of another kind than this step; fork the thread", call.Role)
}

// callFor returns what the step in a place is asked. With an error it returns what it can.
func (m moderated) callFor(tx *Tx, place schemas.Call) (call schemas.Call, err error) {
	call, ok := m.Call(place.Role)
	call, group := placed(tx.Pinned(call), &place), tx.open[place.Group]
	isItem := group != nil && group.call.Each != nil
	if isItem {
		call.Each = nil
	}
	facts := *m.facts(tx)
	if !place.Item.IsZero() {
		facts.Item, facts.Index = json.RawMessage(place.Item.Text), place.Index
	}
	if !isItem || !slices.Equal(call.Reads, group.call.Reads) { // Items share those of their group.
		call.Values = values(&facts, call.Reads)
	}
	filled := call
	switch {
	case !ok:
		err = fmt.Errorf("the workflow has no role %q", place.Role)
	case call.Each != nil:
		filled.Each, err = Items(m.Moderator, call, &facts)
	default:
		err = guard(func() (err error) {
			filled, err = m.Fill(call, &facts)
			return err
		})
	}
	if err == nil {
		err = schemas.CheckSize("what the role is given", max(len(filled.Prompt.Text), len(filled.Inputs.Text), len(filled.Values.Text)))
	}
	if err != nil {
		call.Values = schemas.Blob{}
		return call, err
	}
	return filled, nil
}

// placed returns a call with the place of another.
func placed(call schemas.Call, place *schemas.Call) schemas.Call {
	call.Role, call.Group, call.Item, call.Index, call.Finally = place.Role, place.Group, place.Item, place.Index, place.Finally
	call.Replaces = place.Replaces
	return call
}

// guard makes an error of a panic in a workflow's own code.
func guard(ask func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the moderator panicked: %v", p)
		}
	}()
	return ask()
}

// Items returns a call's Each with the list that m gives it.
func Items(m Moderator, call schemas.Call, f *schemas.Facts) (*schemas.Each, error) {
	var items []json.RawMessage
	err := guard(func() (err error) {
		items, err = m.Items(call.Role, f)
		return err
	})
	if err != nil {
		return nil, err
	} else if len(items) > schemas.MaxItems {
		return nil, fmt.Errorf("its list of %d items is %w of %d for an each; give each item a batch of the work", len(items), schemas.ErrLimit, schemas.MaxItems)
	}
	list := []byte{'['}
	for i, item := range items {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, item...)
	}
	each := *call.Each
	each.Count, each.Items = len(items), schemas.Inline(text.Valid(string(list)+"]"))
	return &each, schemas.CheckJSON("its list", []byte(each.Items.Text))
}

// Output returns what m gives as the output of a thread that has reached END.
func Output(m Moderator, f *schemas.Facts) (output json.RawMessage, err error) {
	err = guard(func() (err error) {
		if output, err = m.Output(f); err == nil && output != nil {
			err = schemas.CheckJSON("it", output)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the workflow's output cannot be made: %w", err)
	}
	return output, nil
}

var errUncaught = errors.New("no route catches that failure")

// Catches reports whether m has a route for a failure of the role that it chose on these facts.
func Catches(m Moderator, before *schemas.Facts, role string, kind schemas.Failure) (bool, error) {
	f := *before
	f.Role, f.Meta, f.Failure, f.Round, f.Memo = role, json.RawMessage("{}"), kind, f.Round+1, map[string]any{}
	_, err := Ask(m, &f)
	if errors.Is(err, errUncaught) {
		return false, nil
	}
	return err == nil, err
}

// Ask puts one round to a moderator. A panic, or a role that the workflow lacks, is an error.
func Ask(m Moderator, f *schemas.Facts) (decision schemas.Decision, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the moderator panicked in round %d, after %q: %v", f.Round, f.Role, p)
		}
	}()
	if decision, err = m.Decide(f); err == nil && f.Failure != "" && decision.To == "" && decision.Fail == "" {
		err = errUncaught
	}
	if err != nil {
		return decision, fmt.Errorf("the moderator failed in round %d, after %q: %w", f.Round, f.Role, err)
	}
	if decision = boundDecision(decision); decision.Fail != "" || decision.To == schemas.END {
		return decision, nil
	}
	if len(decision.To) > schemas.MaxOutput {
		return decision, fmt.Errorf("the name of role %.40q is %w of %d bytes", decision.To, schemas.ErrLimit, schemas.MaxOutput)
	}
	if _, ok := m.Call(decision.To); !ok {
		return decision, fmt.Errorf("in round %d the moderator chose %q, which is not a role of this workflow", f.Round, decision.To)
	}
	return decision, nil
}

// boundDecision cuts a decision's account of itself down to what a record can hold.
func boundDecision(d schemas.Decision) schemas.Decision {
	const mostRejected = 64
	d.Fail, d.Condition = text.Head(d.Fail, schemas.MaxOutput), text.Head(d.Condition, schemas.MaxOutput)
	d.Rejected = slices.Clone(d.Rejected[:min(len(d.Rejected), mostRejected)])
	for i, condition := range d.Rejected {
		d.Rejected[i] = text.Head(condition, maxLine)
	}
	if len(d.Values) > schemas.MaxInline {
		d.Values = ""
	}
	size := 0
	for _, e := range d.Graph {
		size += len(e.From) + len(e.To) + len(e.Fail) + len(e.Condition)
	}
	if size > schemas.MaxInline {
		d.Graph = nil
	}
	return d
}
