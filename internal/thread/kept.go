package thread

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rondo/rondo/schemas"
)

// keptCalls matches a forked script's calls with those of its parent.
//
// Equal calls are told apart by the step that each follows, and then by their
// order. Counting them would not do: a call that is run again ends later than it did
// in the parent, which changes the order of the calls that follow it.
type keptCalls struct {
	count int
	free  map[string][]keptCall // by key, in the order of the parent's steps
	// parentStep and ready are by step of the fork.
	parentStep map[int]int
	ready      map[int]keptCall // the open steps that are to get a result
}

type keptCall struct {
	schemas.Kept
	order int // in which the parent's calls finished
}

// CallKey identifies one of a script's calls across a fork, by everything that
// its role is asked, and its files. Label and phase only place it in a view.
func CallKey(call *schemas.Call) string {
	options := call.Options.Hash()
	var fields map[string]json.RawMessage
	if !call.Options.Stored() && len(call.Options.Text) <= schemas.MaxInline &&
		json.Unmarshal([]byte(call.Options.Text), &fields) == nil {
		delete(fields, "label")
		delete(fields, "phase")
		sorted, _ := json.Marshal(fields) // It was just read as JSON.
		options = string(sorted)
	}
	return schemas.Inline(call.Role + "\n" + call.Prompt.Hash() + call.Schema.Hash() + options + call.Files).Hash()
}

// Offer lets a forked script use a result of its parent in place of a call with
// the same key. Offer results in the order in which they were recorded.
func (tx *Tx) Offer(kept schemas.Kept) {
	tx.emit(schemas.Event{Type: schemas.ResultKept, Kept: &kept})
}

// Inherit gives a moderated fork the next step of its parent, with its result.
// It is free: the parent paid for it.
func (tx *Tx) Inherit(call schemas.Call, content, meta schemas.Blob, changes ...*schemas.Change) {
	tx.Open(call)
	tx.InheritChanges(changes)
	tx.finish(tx.open[tx.steps], content, meta)
}

// InheritFailure is Inherit for a step whose failure a route caught.
func (tx *Tx) InheritFailure(call schemas.Call, caught schemas.Message, changes ...*schemas.Change) {
	tx.Open(call)
	tx.InheritChanges(changes)
	tx.emit(schemas.Event{Type: schemas.StepCaught, Step: tx.steps, Message: &caught})
}

// InheritDecision gives a moderated fork the reason for the step that it inherits
// next. It is history: no replay of the fork asks about it.
func (tx *Tx) InheritDecision(decision schemas.Decision) {
	tx.emit(schemas.Event{Type: schemas.Decided, Decision: &decision})
}

// LimitsWith returns the thread's limits, with those of changed that are not zero
// in their place.
func (s *State) LimitsWith(changed schemas.Limits) schemas.Limits { return override(s.Limits, changed) }

// Unused returns what was offered and has answered no call, for a fork of this
// fork. The steps of calls that were never made are numbered after the thread's own.
func (s *State) Unused() []schemas.Kept {
	own := map[int]int{0: 0}
	for step, parents := range s.kept.parentStep {
		own[parents] = step
	}
	renumber := func(parents int) int {
		if step, ok := own[parents]; ok {
			return step
		}
		return s.steps + parents
	}
	all := slices.AppendSeq(slices.Concat(slices.Collect(maps.Values(s.kept.free))...), maps.Values(s.kept.ready))
	slices.SortFunc(all, func(a, b keptCall) int { return a.order - b.order })
	unused := make([]schemas.Kept, len(all))
	for i, call := range all {
		unused[i] = call.Kept
		unused[i].Step, unused[i].After = renumber(call.Step), renumber(call.After)
	}
	return unused
}

// Check checks content and meta against a call, as Report and Answer do, and
// returns them as they would be recorded.
func (s *State) Check(call *schemas.Call, content, meta string) (schemas.Blob, schemas.Blob, error) {
	r := schemas.Result{Content: schemas.Inline(content), Meta: schemas.Inline(meta)}
	err := s.checkResult(context.Background(), call, &r)
	return r.Content, r.Meta, err
}

func (k *keptCalls) add(kept *schemas.Kept) {
	k.count++
	call, calls := keptCall{*kept, k.count}, k.free[kept.Key]
	call.Step = cmp.Or(call.Step, k.count) // Format 1 did not record it.
	at, _ := slices.BinarySearchFunc(calls, call, func(a, b keptCall) int { return a.Step - b.Step })
	put(&k.free, kept.Key, slices.Insert(calls, at, call))
}

// match gives a new step the first equal call of the parent that followed the same
// step, or else the first equal call.
func (k *keptCalls) match(st *step) {
	if len(k.free) == 0 {
		return
	}
	step, call, key := st.number, st.call, CallKey(st.call)
	calls := k.free[key]
	if len(calls) == 0 {
		return
	}
	after, known := k.parentStep[call.After]
	at := max(0, slices.IndexFunc(calls, func(c keptCall) bool { return c.After == after && (known || call.After == 0) }))
	st.files.lost = calls[at].Conflict
	if put(&k.parentStep, step, calls[at].Step); !calls[at].Missing {
		put(&k.ready, step, calls[at])
	}
	if k.free[key] = slices.Delete(calls, at, at+1); len(calls) == 1 {
		delete(k.free, key)
	}
}

// useKept finishes one open call with a kept result: the one that the parent
// got first. The script reacts to each before the next, as it did in the parent,
// since its later prompts may depend on that order.
func (tx *Tx) useKept() bool {
	var first *step
	for number, call := range tx.kept.ready {
		_, fits := tx.files.keptChange(&call.Kept)
		if st := tx.open[number]; st.dispatch == 0 && fits && !tx.awaitsKept(st) && (first == nil || call.order < tx.kept.ready[first.number].order) {
			first = st
		}
	}
	if first != nil {
		result := tx.kept.ready[first.number]
		change, _ := tx.files.keptChange(&result.Kept)
		tx.finishOrHold(first, result.Content, result.Meta, 0, nil, change)
	}
	return first != nil
}

// awaitsKept reports whether a script's step must wait for the merge of an earlier result: because its
// own is kept, or because it lost a conflict and is to begin from the newest files.
func (s *State) awaitsKept(st *step) bool {
	_, ready := s.kept.ready[st.number]
	return (ready || st.files.lost && !s.Kind.Moderated()) && len(s.files.held) > 0
}
