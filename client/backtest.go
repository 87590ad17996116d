package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A backtest runs each past step as a trial: a fork from just before that step, which no list
// shows. So the step gets its chain, files, attempts and pool as any other does, and survives
// a kill. A trial is removed once its result is stored, or with the thread that it is a fork of.

const (
	defaultBacktestSteps = 20
	maxBacktestSteps     = 1000
)

// BacktestOptions say which past steps to run again, and how.
type BacktestOptions struct {
	// Role is one of With's, which is a workflow file.
	Role string
	With Workflow
	// Threads are the IDs of those to take steps from. The default is all that have With's name.
	Threads []string
	// Limit bounds the steps, of which the newest are taken. The default is 20.
	Limit int
	// Concurrency is how many run at once. The default is 8.
	Concurrency int
	// MaxCost, in US dollars, keeps further steps from starting once it is spent.
	MaxCost float64
	// AllowEffects lets a role run that sends HTTP requests or has full access.
	AllowEffects bool
	// Fresh discards what an earlier backtest of this file and role has kept.
	Fresh bool
	// Access is the level that the caller's workers give agents, if any.
	Access string
	// Routes is for a caller that plays the roles itself, from this machine's files. Without it
	// the steps go to the services.
	Routes func(workspace bool) (schemas.Route, error)
}

// A Backtest is planned, and may be Run once.
type Backtest struct {
	// ID names its report. It follows from the file and the role.
	ID string
	// Steps counts those that it will run, and RecordedUsage is what they took last time.
	Steps         int
	RecordedUsage schemas.Usage
	// Kept counts the steps whose results it has from an earlier run.
	Kept int
	// WithoutFiles counts the Steps that have no workspace.
	WithoutFiles int

	c       *Client
	opts    BacktestOptions
	stored  storedBacktest
	results map[string]BacktestResult
	todo    []*pastStep
	afresh  bool
	unlock  func()
}

// PlanBacktest finds the past steps of a role. It runs and changes nothing.
func (c *Client) PlanBacktest(ctx context.Context, opts BacktestOptions) (*Backtest, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	steps, err := c.findSteps(ctx, opts)
	if err != nil {
		return nil, err
	}
	w, now := opts.With, c.now()
	b := &Backtest{ID: schemas.Inline(text.JSON([]string{w.Version(), opts.Role, opts.Access})).Hash()[:16], c: c, opts: opts}
	b.stored.BacktestReport = BacktestReport{
		ID: b.ID, Workflow: w.Name, Role: opts.Role, File: text.Valid(w.Path), Version: w.Version(), By: actor(ctx), CreatedAt: now, Status: schemas.Running,
	}
	if opts.Routes != nil {
		b.stored.Programs = hashPrograms(w.Reach(opts.Role))
	}
	earlier, err := c.backtests().Get(ctx, b.ID)
	if err != nil {
		return nil, err
	}
	killed := earlier != nil && earlier.Status == schemas.Running
	b.results, b.afresh = map[string]BacktestResult{}, earlier != nil && (opts.Fresh || !killed && earlier.Programs != b.stored.Programs)
	if earlier != nil && !b.afresh {
		b.stored.CreatedAt = earlier.CreatedAt
		if b.results, err = c.backtestResults(b.ID, store.AnyThread).All(ctx); err != nil {
			return nil, err
		}
	}
	for _, p := range steps {
		b.stored.Keys = append(b.stored.Keys, p.key())
		if result, ok := b.results[p.key()]; ok && (killed || result.Now.Error == "") {
			b.Kept++
			continue
		}
		delete(b.results, p.key())
		b.todo, b.Steps, b.RecordedUsage = append(b.todo, p), b.Steps+1, b.RecordedUsage.Plus(p.usage)
		if !p.workspace {
			b.WithoutFiles++
		}
	}
	if b.WithoutFiles > 0 && opts.Routes == nil && slices.ContainsFunc(w.Reach(opts.Role), func(r file.Role) bool { return r.HasCodingAgent() && r.Access != "read" }) {
		return nil, thread.Refuse("%d of the steps have no workspace, so on the services the agent could edit its worker's folder; "+
			"name other threads, give the role access: read, or use rondo backtest", b.WithoutFiles)
	}
	return b, nil
}

func (o *BacktestOptions) check() error {
	if err := cmp.Or(checkRole(o.With, o.Role, "a backtest"), checkLimits(Limits{MaxCost: o.MaxCost, Concurrency: o.Concurrency})); err != nil {
		return err
	}
	if o.Limit < 0 || o.Limit > maxBacktestSteps {
		return thread.Refuse("the limit of a backtest must be from 1 to %d steps", maxBacktestSteps)
	}
	for _, role := range o.With.Reach(o.Role) {
		switch effect := decide.Effect(role, o.Access); {
		case role.Kind == schemas.RoleHuman, role.Kind == schemas.RoleEvent:
			return thread.Refuse("role %q waits for a person or an event, so a backtest cannot run it; to try new routes on its recorded answers: rondo replay --all --with FILE", role.Name)
		case role.Kind == schemas.RoleRemote && o.Routes != nil:
			return thread.Refuse("%s does not say what plays role %q, so it cannot run here; give it run, check, agent or http", o.With.Path, role.Name)
		case effect != "" && !o.AllowEffects:
			return thread.Refuse("role %q %s, so running it again may have effects outside its copy of the files; to run it all the same, add --allow-effects", role.Name, effect)
		}
	}
	return nil
}

// hashPrograms stands for the files that the roles' commands name, so that an edit of one is a new test.
func hashPrograms(roles []file.Role) string {
	var hashes []string
	for _, role := range roles {
		words := slices.Clone(role.Argv)
		for _, spec := range role.Agents() {
			if command, ok := strings.CutPrefix(spec, "exec:"); ok {
				more, _ := text.Words(command) // The worker reports a mistake in it.
				words = append(words, more...)
			}
		}
		for _, word := range words {
			if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
				hashes = append(hashes, fmt.Sprint(word, info.Size(), info.ModTime().UnixNano()))
			}
		}
	}
	return schemas.Inline(text.JSON(hashes)).Hash()
}

// Begin is the first part of Run, which must follow it. It stores the report, so that BacktestReport
// finds it. Its error matches ErrRunning while the same backtest is being run elsewhere.
func (b *Backtest) Begin(ctx context.Context) (report *BacktestReport, err error) {
	if b.unlock != nil {
		return b.stored.with(b.results), nil
	}
	unlock, err := b.c.lockBacktest(ctx, b.ID)
	if err != nil {
		return nil, err
	}
	if report, err = b.prepare(ctx); err != nil {
		unlock()
		return nil, err
	}
	b.unlock = unlock
	return report, nil
}

// prepare discards the results that are to be made again.
func (b *Backtest) prepare(ctx context.Context) (*BacktestReport, error) {
	if b.afresh {
		if err := b.c.dropBacktest(ctx, b.ID); err != nil {
			return nil, err
		}
	}
	for _, p := range b.todo { // Those that failed last time.
		err := b.c.backtestResults(b.ID, p.thread).Update(ctx, p.key(), func(old *BacktestResult) (*BacktestResult, error) {
			if old != nil && old.Now.Error != "" {
				old = nil
			}
			return old, nil
		})
		if err != nil {
			return nil, err
		}
	}
	report, err := b.save(ctx)
	if err == nil {
		err = b.c.dropOldBacktests(ctx, b.stored.Workflow)
	}
	return report, err
}

func (b *Backtest) save(ctx context.Context) (*BacktestReport, error) {
	b.stored.UpdatedAt = b.c.now()
	report := b.stored.with(b.results)
	stored := b.stored
	stored.BacktestReport, stored.Results = *report, nil
	stored.Differ = slices.Clone(report.Differ)
	for i, d := range stored.Differ { // An error's words may be long, and must not outlive their thread.
		stored.Differ[i].Recorded, _, _ = strings.Cut(d.Recorded, ": ")
		stored.Differ[i].Now, _, _ = strings.Cut(d.Now, ": ")
	}
	if len(stored.Keys) == 0 {
		return report, nil
	}
	return report, b.c.backtests().Put(ctx, b.ID, stored)
}

type trialEnd struct {
	step   *pastStep
	result BacktestResult
	err    error
}

// A pausedTrial is one that is kept for the next run.
type pausedTrial string

func (p pausedTrial) Error() string { return string(p) }

// Run runs the steps, and shows progress the report after each, if that is not nil. If ctx ends
// or the process is killed, the same backtest goes on from there when it is planned again.
func (b *Backtest) Run(ctx context.Context, progress func(*BacktestReport, BacktestResult)) (*BacktestReport, error) {
	report, err := b.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer b.unlock()
	todo, running, ended := b.todo, 0, make(chan trialEnd)
	for {
		for ; err == nil && b.stored.Error == "" && len(todo) > 0 && b.hasRoom(report, running); todo, running = todo[1:], running+1 {
			limits, p := Limits{MaxRounds: todo[0].maxRounds}, todo[0]
			if b.opts.MaxCost > 0 {
				limits.MaxCost = b.opts.MaxCost - report.Usage.CostUSD
			}
			go func() {
				result, err := b.try(ctx, p, limits)
				ended <- trialEnd{p, result, err}
			}()
		}
		if running == 0 {
			break
		}
		end := <-ended
		running--
		if paused, ok := errors.AsType[pausedTrial](end.err); ok {
			b.stored.Error = string(paused)
		} else if err = cmp.Or(err, end.err); end.err == nil {
			b.results[end.step.key()] = end.result
			report, end.err = b.save(ctx)
			if err = cmp.Or(err, end.err); progress != nil {
				progress(report, end.result)
			}
		}
	}
	if err != nil { // The report stays Running, as after a kill.
		return nil, err
	}
	if b.stored.Status = schemas.Completed; report.Steps < report.Planned {
		b.stored.Status, b.stored.Error = schemas.Paused, cmp.Or(b.stored.Error, "the cost limit is reached")
	}
	return b.save(ctx)
}

// hasRoom reports whether another step may start. Under a cost limit the first runs alone, and
// those that are running are each taken to cost as much as the dearest so far.
func (b *Backtest) hasRoom(report *BacktestReport, running int) bool {
	if running >= cmp.Or(b.opts.Concurrency, thread.DefaultConcurrency) {
		return false
	}
	dearest := 0.0
	for _, result := range report.Results {
		dearest = max(dearest, result.Now.Usage.CostUSD)
	}
	return b.opts.MaxCost == 0 || (running == 0 || report.Steps > 0) && report.Usage.CostUSD+float64(running)*dearest < b.opts.MaxCost
}
