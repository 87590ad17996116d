package thread

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rondo/rondo/schemas"
)

type keptResult struct {
	*schemas.Kept
	order int // in which the parent's calls finished
}

// CallKey identifies one of a script's calls across a fork, by everything that
// its role is asked. Label and phase only place it in a view.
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
	return schemas.Inline(call.Role + "\n" + call.Prompt.Hash() + call.Schema.Hash() + options).Hash()
}

// Offer lets a forked script use a result of its parent in place of a call with
// the same key. Offer them in the order in which they were recorded.
func (tx *Tx) Offer(kept schemas.Kept) {
	tx.emit(schemas.Event{Type: schemas.ResultKept, Kept: &kept})
}

// Inherit gives a moderated fork the next step of its parent, with its result.
// It is free: the parent paid for it.
func (tx *Tx) Inherit(call schemas.Call, content, meta schemas.Blob) {
	tx.Open(call)
	tx.finish(tx.open[tx.steps], content, meta)
}

// InheritDecision gives a moderated fork the reason for the step that it inherits
// next. It is history: no replay of the fork asks about it.
func (tx *Tx) InheritDecision(decision schemas.Decision) {
	tx.emit(schemas.Event{Type: schemas.Decided, Decision: &decision})
}

// LimitsWith returns the thread's limits, with those of changed that are not zero
// in their place.
func (s *State) LimitsWith(changed schemas.Limits) schemas.Limits { return override(s.Limits, changed) }

// Unused returns the results that were offered and that no call has taken, in
// the order in which they were offered.
func (s *State) Unused() []schemas.Kept {
	all := slices.Concat(slices.Collect(maps.Values(s.kept))...)
	slices.SortFunc(all, func(a, b keptResult) int { return a.order - b.order })
	unused := make([]schemas.Kept, len(all))
	for i, result := range all {
		unused[i] = *result.Kept
	}
	return unused
}

// Judge checks content and meta against a call, as Report and Answer do, and
// returns them as they would be recorded.
func (s *State) Judge(call *schemas.Call, content, meta string) (schemas.Blob, schemas.Blob, error) {
	r := schemas.Result{Content: schemas.Inline(content), Meta: schemas.Inline(meta)}
	err := s.judge(context.Background(), call, &r)
	return r.Content, r.Meta, err
}

func (s *State) applyKept(e *schemas.Event) error {
	if e.Kept == nil {
		return errIncomplete
	}
	s.keptSeen++
	put(&s.kept, e.Kept.Key, append(s.kept[e.Kept.Key], keptResult{e.Kept, s.keptSeen}))
	return nil
}

func (s *State) useUpKept(st *step) {
	if rest := s.kept[st.key]; len(rest) > 1 {
		s.kept[st.key] = rest[1:]
	} else {
		delete(s.kept, st.key)
	}
}

// useKept finishes one open call with a kept result: the one that the parent
// got first. The script reacts to each before the next, as it did in the parent,
// since its later prompts may depend on that order.
func (tx *Tx) useKept() bool {
	if len(tx.kept) == 0 {
		return false
	}
	var best *step
	var result keptResult
	for _, st := range tx.open {
		offers := tx.kept[st.key]
		if len(offers) == 0 || st.dispatch != 0 {
			continue
		}
		if first := offers[0]; best == nil || first.order < result.order || first.order == result.order && st.number < best.number {
			best, result = st, first
		}
	}
	if best != nil {
		tx.finish(best, result.Content, result.Meta)
	}
	return best != nil
}
