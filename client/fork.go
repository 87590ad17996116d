package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// ForkOptions say how a fork differs from its parent.
type ForkOptions struct {
	// At is how many of the parent's results to keep; the default is all.
	At *int
	// Content and Meta replace those of the last result kept. If none is kept,
	// Content replaces the prompt.
	Content *string
	Meta    json.RawMessage
	// With replaces the pinned workflow by another of the same kind.
	With *Workflow
	// Limits that are not zero replace the parent's.
	Limits Limits
	// Key makes a fork safe to retry: forks of one thread with one key give one thread.
	Key string
	// Route is as in StartOptions.
	Route schemas.Route
	// Roles is the file from which the process on Route plays the roles. Without With,
	// its commands must be those that the parent pinned.
	Roles *Workflow
}

// Fork starts a new thread from the results of another, and returns its ID. A
// moderated fork goes on after the last result kept. A script runs from its top,
// and each call whose prompt, options and files match gets a kept result in place of an
// agent. Kept results cost nothing, and the fork needs nothing more of its parent.
func (c *Client) Fork(ctx context.Context, id string, opts ForkOptions) (string, error) {
	log, parent, err := c.wholeLog(ctx, id)
	// Of a damaged thread, only a round that is still there may be chosen. If its one
	// record is the mark of the damage, even its start is lost.
	if err == nil && (opts.At == nil || *opts.At > parent.Round || len(log.Records) == 1) {
		err = store.RefuseDamaged(&parent.Summary)
	}
	if err == nil && opts.With == nil {
		err = c.checkRoles(ctx, parent, opts.Roles)
	}
	if err != nil {
		return "", err
	}
	f := &fork{ForkOptions: opts, log: log, parent: parent, now: c.now()}
	if err := f.plan(ctx); err != nil {
		return "", err
	}
	if err := c.planFiles(ctx, f); err != nil {
		return "", err
	}
	forkID := store.NewID()
	if opts.Key != "" {
		f.start.Key = "fork-" + schemas.Inline(id+opts.Key).Hash()
		if forkID, err = c.store.Claim(ctx, f.start.Workflow, f.start.Key, forkID); err != nil {
			return "", err
		}
	}
	tx := thread.New(forkID).Begin(c.now())
	tx.Actor = actor(ctx)
	f.create(tx)
	err = c.copy(ctx, log, &tx.Summary, schemas.Record{Time: tx.Now(), Events: tx.Events()}, map[string]bool{})
	if err != nil && !errors.Is(err, bus.ErrConflict) { // A conflict is an earlier try with this key.
		return "", err
	}
	err = c.change(ctx, forkID, func(tx *thread.Tx) error {
		if tx.Copied { // Otherwise somebody has resumed or cancelled it already.
			tx.Actor = "" // This is part of the fork.
			tx.Resume(Limits{}, tx.Route)
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("the fork is made, but not started; go on with: rondo resume %s: %w", forkID, err)
	}
	return forkID, nil
}

type fork struct {
	ForkOptions
	log    *export.Log
	parent *thread.State
	now    int64
	// trial is set for a backtest, whose file does not route on the last result kept.
	trial bool

	start   schemas.Start
	prompt  schemas.Message
	results []keptResult
	notes   []*schemas.Event
	files   forkFiles
	// calls holds those that were made before the first result that is not kept, by step.
	calls map[int]*schemas.Call
	// sent are the events that no step had taken by then.
	sent []schemas.Sent
}

type keptResult struct {
	decision *schemas.Decision // that chose the role
	step     int
	call     schemas.Call
	message  schemas.Message
	by       string // who gave the result, if a person did
}

// plan works out what the fork holds, and refuses options that do not suit.
func (f *fork) plan(ctx context.Context) error {
	id, at := f.parent.ID, f.parent.Round
	if f.At != nil {
		at = *f.At
	}
	if at < 0 || at > f.parent.Round {
		return thread.Refuse("thread %s has no round %d; its rounds are 0 to %d", id, at, f.parent.Round)
	}
	if err := checkLimits(f.Limits); err != nil {
		return err
	}
	f.start = *f.parent.Start
	if f.With != nil {
		f.With = new(f.With.SeenFrom(f.start.Cwd))
		pin := f.With.Pin()
		if err := replay.Suits(f.log, pin.Kind); err != nil {
			return err
		}
		if pin.Workflow == "" {
			return thread.Refuse("the workflow has no name")
		}
		if f.With.File != nil {
			inputs, err := f.log.Fetch(ctx, f.start.Args)
			if err == nil {
				f.start.Args, err = keptInputs(*f.With, id, inputs)
			}
			if err != nil {
				return err
			}
		}
		f.start.Finally = pin.Finally
		f.start.Workflow, f.start.Source, f.start.SavedOnly = pin.Workflow, pin.Source, f.start.SavedOnly || pin.SavedOnly
	}
	if err := decide.Fork(&f.start); err != nil {
		return err
	}
	f.start.Stubs = forkStubs(f.log, at)
	f.start.Key, f.start.Parent, f.start.ParentRound, f.start.Caller = "", id, at, nil
	if f.collect(at); at == 0 || f.trial {
		return f.replacePrompt(ctx)
	}
	return f.replaceResult(ctx, &f.results[at-1])
}

// collect finds the prompt and the first n results.
func (f *fork) collect(n int) {
	var decision *schemas.Decision
	f.calls = map[int]*schemas.Call{}
	for e := range f.log.Events {
		switch e.Type {
		case schemas.ThreadStarted:
			f.prompt = *e.Message
		case schemas.NoteAdded:
			f.notes = append(f.notes, e)
		case schemas.Decided:
			decision = e.Decision
		case schemas.StepOpened, schemas.StepRevised:
			f.calls[e.Step] = e.Call
		case schemas.EventSent:
			if len(f.results) < n || n == f.parent.Round { // Not those that answered a later round.
				f.sent = append(f.sent, *e.Sent)
			}
		case schemas.EventDropped, schemas.MemberFinished:
			if len(f.results) < n {
				f.take(e.Text)
			}
		case schemas.StepFinished, schemas.StepCaught:
			if len(f.results) == n {
				return
			}
			f.take(e.Text)
			f.results = append(f.results, keptResult{decision: decision, step: e.Step, call: *f.calls[e.Step], message: *e.Message, by: e.By})
		}
	}
}

// take removes the oldest event of a name.
func (f *fork) take(name string) {
	if at := slices.IndexFunc(f.sent, func(sent schemas.Sent) bool { return sent.Name == name }); at >= 0 {
		f.sent = slices.Delete(f.sent, at, at+1)
	}
}

func (f *fork) replacePrompt(ctx context.Context) error {
	if f.Meta != nil {
		return thread.Refuse("round 0 has no result, so there is no meta to replace; choose a later round")
	}
	if f.Content == nil {
		return nil
	}
	old, err := f.log.Fetch(ctx, f.prompt.Content)
	if err != nil {
		return err
	}
	prompt := text.Valid(*f.Content)
	f.prompt.Content, f.prompt.Timestamp = schemas.Inline(prompt), f.now
	fromPrompt, err := decide.Args(f.start.Kind, old, nil)
	if err != nil {
		return err
	} else if f.start.Kind.Moderated() { // Its inputs stay.
		return thread.AsRefusal(schemas.CheckSize("the prompt", len(prompt)))
	} else if !f.start.Args.IsZero() && f.start.Args.Hash() != fromPrompt.Hash() {
		return thread.Refuse("thread %s was given args, so its script would not see another prompt; start a new thread with other args", f.parent.ID)
	}
	if f.start.Args, err = decide.Args(f.start.Kind, prompt, nil); err != nil {
		return err
	}
	return thread.AsRefusal(schemas.CheckSize("the prompt", max(len(prompt), len(f.start.Args.Text))))
}

// replaceResult also holds the result against a new file, which routes on it.
// Earlier ones are only read by roles, so the file need not know them.
func (f *fork) replaceResult(ctx context.Context, r *keptResult) error {
	round, advice := len(f.results), ""
	if f.With != nil && f.With.File != nil {
		call, ok := f.With.File.Call(r.call.Role)
		if !ok {
			return thread.Refuse("%s has no role %q, so it has no route on from round %d; add the role, or fork at another round",
				f.With.File.Path, r.call.Role, round)
		}
		if r.call = call; f.Meta == nil {
			advice = fmt.Sprintf("; give meta that fits %s, or fork at another round", f.With.File.Path)
		}
	} else if f.Content == nil && f.Meta == nil {
		return nil
	}
	if f.Meta != nil { // It is a result now.
		r.message.Failure = ""
	} else if r.message.Failure != "" {
		if f.Content != nil {
			r.message.Content = schemas.Inline(text.Valid(*f.Content))
		}
		return thread.AsRefusal(schemas.CheckSize("the content", len(r.message.Content.Text)))
	}
	call, content, meta := r.call, r.message.Content, r.message.Meta
	for _, blob := range []*schemas.Blob{&call.Schema, &content, &meta} {
		whole, err := f.log.Fetch(ctx, *blob)
		if err != nil {
			return err
		}
		*blob = schemas.Inline(whole)
	}
	if f.Content != nil {
		content.Text = *f.Content
	}
	if f.Meta != nil {
		meta.Text = string(f.Meta)
	}
	if f.Content != nil || f.Meta != nil {
		r.message.Timestamp, r.by = f.now, actor(ctx)
	}
	var err error
	if r.message.Content, r.message.Meta, err = f.parent.Check(&call, content.Text, meta.Text); err != nil {
		return thread.Refuse("round %d (%s): %v%s", round, cmp.Or(call.Label, call.Role), err, advice)
	}
	return nil
}

// create makes the fork's first events.
func (f *fork) create(tx *thread.Tx) {
	defer tx.InheritNotes(f.notes)
	limits := f.parent.LimitsWith(f.Limits)
	limits.DeadlineAt = f.Limits.DeadlineAt // A fork has its parent's time afresh.
	tx.Create(f.start, "", limits, cmp.Or(f.Route, schemas.SharedRoute(f.start.Kind, f.start.Workflow)))
	tx.Last.Content, tx.Last.Timestamp = f.prompt.Content, f.prompt.Timestamp
	tx.Actor = ""
	tx.InheritChanges(f.files.inherited)
	f.pin(tx)
	for _, sent := range f.sent {
		tx.InheritEvent(sent)
	}
	if !f.start.Kind.Moderated() {
		f.offer(tx)
		return
	}
	for i, r := range f.results {
		if r.decision != nil {
			tx.InheritDecision(*r.decision)
		}
		if tx.Actor = r.by; r.message.Failure != "" {
			tx.InheritFailure(r.call, r.message, f.files.byRound[i+1]...)
		} else {
			tx.Inherit(r.call, r.message.Content, r.message.Meta, f.files.byRound[i+1]...)
		}
		tx.Actor = ""
		tx.Last.Timestamp = r.message.Timestamp
	}
	if f.With == nil {
		_ = tx.Repin(nil, nil, f.parent.Repinned()) // A new thread with no open step takes any.
	}
}

// pin gives the fork the workflows that it may call, and the scripts that its parent loaded.
func (f *fork) pin(tx *thread.Tx) {
	if f.With != nil {
		f.With.Includes(tx)
	} else {
		for _, p := range f.parent.Workflows() {
			tx.Pin(p)
		}
	}
	loaded := map[string]bool{}
	for _, e := range tx.Events() {
		loaded[e.Text] = true
	}
	for e := range f.log.Events {
		// One that was not found is looked for again.
		if e.Type == schemas.ScriptLoaded && e.Source.Error == "" && !loaded[e.Text] {
			loaded[e.Text] = true
			tx.Load(e.Text, *e.Source)
		}
	}
}

// offer gives a script its parent's results.
func (f *fork) offer(tx *thread.Tx) {
	var offers []schemas.Kept
	for _, r := range f.results {
		kept := schemas.Kept{Key: thread.CallKey(&r.call), Step: r.step, After: r.call.After, Content: r.message.Content, Meta: r.message.Meta}
		offers = append(offers, f.files.withChange(kept))
	}
	if n := len(f.results); f.At == nil || n > 0 && n == f.parent.Round { // To keep all is also to keep what the parent has not come to.
		offers = slices.Concat(offers, f.unmerged(), f.parent.Unused())
	}
	for _, kept := range offers {
		delete(f.calls, kept.Step)
		tx.Offer(kept)
	}
	// A call with no result keeps its place, so that it takes no equal call's.
	for _, step := range slices.Sorted(maps.Keys(f.calls)) {
		tx.Offer(schemas.Kept{Key: thread.CallKey(f.calls[step]), Step: step, After: f.calls[step].After, Missing: true, Conflict: f.files.lost[step]})
	}
}
