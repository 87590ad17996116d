// Package roleworkers runs roles: it pulls signals from the bus, calls a Handler
// for each, and publishes the results.
//
// A Worker claims each dispatch before it runs it, answers for it while it runs, and
// holds its result until that is in the log. Whether a worker is dead is for the
// moderator to judge.
package roleworkers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/pool"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// DefaultConcurrency is how many steps a worker runs at once unless told otherwise.
const DefaultConcurrency = 8

// Options configure a Worker.
type Options struct {
	// Concurrency is how many steps run at once, of all its roles together.
	Concurrency int
	// Route, if it is a private one, makes the worker serve that route's queue
	// instead of the workflows' own.
	Route schemas.Route
	// Workspace is "git" for a worker that runs steps in copies of their threads' files, and so
	// runs code from the bus. With "none" it leaves such steps to others. The default is "git"
	// only if it serves a coding agent.
	Workspace string
	// StateDir holds those copies. The default is "rondo" in the user's state folder.
	StateDir string
	// OnAttempt is called after each call of a Handler.
	OnAttempt func(workflow, role string, attempt *schemas.Attempt)
	// OnError is called for each error that keeps a result from being stored, and when a full
	// disk keeps a step from beginning. The worker goes on trying. Without it such errors are logged.
	OnError func(thread string, err error)
}

// A Worker serves roles. Give it those, then Run it.
type Worker struct {
	bus    *bus.Bus
	store  *store.Store
	queue  *queue.Queue
	opts   Options
	log    *slog.Logger
	name   string
	chains *chains
	values *values
	gate   *pool.Gate
	copies *copies
	ready  chan struct{}
	keys   secret.Keys

	handlers    map[address]served
	setups      map[string]Setup // by workflow
	codingAgent bool             // is among the handlers
	mistake     error

	pulling  context.Context // ends once the worker takes no more signals
	roles    context.Context // ends on Abort
	abort    context.CancelCauseFunc
	work     context.Context // ends a moment later, so that what was stopped can be reported
	stopWork context.CancelFunc
	running  sync.WaitGroup // jobs whose result is not yet in the queue
	holding  sync.WaitGroup // jobs whose result is not yet known to be in the log
	warned   sync.Map       // of the pinned roles that differ from ours

	mu   sync.Mutex
	jobs map[dispatchID]*job
	logs map[string]*logWatch
}

// An address is a role on a queue, both as subject tokens.
type address struct{ queue, role string }

type served struct {
	Handler
	workflow string
	role     string
	// runs and prompt are those of the worker's own file.
	runs   schemas.Runs
	prompt string
}

type dispatchID struct {
	thread   string
	dispatch int
}

var errAborted = errors.New("the worker was stopped")

// New returns a worker with no roles.
func New(b *bus.Bus, opts Options) *Worker {
	opts.Concurrency = cmp.Or(max(opts.Concurrency, 0), DefaultConcurrency)
	w := &Worker{
		bus: b, store: store.New(b), queue: queue.New(b), opts: opts, log: b.Logger(), name: queue.NewName(), ready: make(chan struct{}),
		handlers: map[address]served{}, jobs: map[dispatchID]*job{}, logs: map[string]*logWatch{},
	}
	w.chains, w.values, w.keys = newChains(w.store), newValues(w.store), secret.Known()
	w.copies, w.setups = newCopies(w.store, opts.StateDir), map[string]Setup{}
	w.roles, w.abort = context.WithCancelCause(context.Background())
	w.work, w.stopWork = context.WithCancel(context.Background())
	w.gate = pool.NewGate(w.work, b, w.name)
	return w
}

// Role has h play one role of a workflow. For a Go workflow, Handle does so with
// types.
func (w *Worker) Role(workflow, role string, h Handler) {
	w.FileRole(workflow, schemas.Call{Role: role}, h)
}

// FileRole is Role for a role of this worker's own workflow file, which asks own of it.
// The worker leaves the steps of threads that pinned other Runs to other workers.
func (w *Worker) FileRole(workflow string, own schemas.Call, h Handler) {
	w.serve(schemas.Escape(workflow), workflow, own, h)
}

// ChildRole is FileRole on a private route, for a workflow that the route's threads start as
// a child. Its roles may have the names of its caller's.
func (w *Worker) ChildRole(workflow string, own schemas.Call, h Handler) {
	w.handlers[childAddress(w.opts.Route.Queue, workflow, own.Role)] = served{Handler: h, workflow: workflow, role: own.Role, runs: own.Runs, prompt: own.Prompt.Text}
}

func childAddress(queue, workflow, role string) address {
	return address{queue, schemas.Escape(role) + "@" + schemas.Escape(workflow)}
}

// Agents has h answer the agent() calls of scripts.
func (w *Worker) Agents(h Handler) {
	w.serve(schemas.ScriptQueue, "", schemas.Call{Role: schemas.AgentRole}, h)
}

func (w *Worker) serve(queue, workflow string, own schemas.Call, h Handler) {
	role := own.Role
	if w.opts.Route.Private() {
		queue = w.opts.Route.Queue
	}
	at := address{queue, schemas.Escape(role)}
	if other, taken := w.handlers[at]; taken && w.opts.Route.Private() && other.workflow != workflow {
		at = childAddress(queue, workflow, role)
	}
	// Two files may share a name, and so a role that they say the same of.
	if other, taken := w.handlers[at]; taken && (own.Runs == "" || own.Runs != other.runs) {
		w.mistake = errors.Join(w.mistake, fmt.Errorf("role %q was given two handlers", role))
	}
	w.codingAgent = w.codingAgent || isCodingAgent(h)
	if own.Template { // Only a moderator fills one in.
		own.Prompt.Text = ""
	}
	w.handlers[at] = served{h, workflow, role, own.Runs, own.Prompt.Text}
}

// Serves reports whether a role of a workflow has a handler.
func (w *Worker) Serves(workflow, role string) bool {
	for _, s := range w.handlers {
		if s.workflow == workflow && s.role == role {
			return true
		}
	}
	return false
}

// Roles returns the names of the roles that have a handler, in order.
func (w *Worker) Roles() []string {
	var names []string
	for _, s := range w.handlers {
		names = append(names, s.role)
	}
	slices.Sort(names)
	return names
}

// Ready is closed once the worker takes steps.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Abort stops the roles that are running, and makes Run return. Their steps go
// to other workers at once, and use no attempt.
func (w *Worker) Abort() {
	w.abort(errAborted)
	time.AfterFunc(abortGrace, w.stopWork)
}

// abortGrace leaves a program time for TERM and then KILL.
const abortGrace = 10 * time.Second

// Run serves the roles until ctx ends. Then it takes no more steps, finishes
// those in hand, and returns nil. It may be called once.
func (w *Worker) Run(ctx context.Context) error {
	defer w.stopWork()
	if len(w.handlers) == 0 && !w.opts.Route.Private() {
		return errors.New("the worker has no roles; give it one with Handle, Role or Agents before Run")
	}
	if mode := w.opts.Workspace; mode != "" && mode != schemas.WorkspaceGit && mode != schemas.WorkspaceNone {
		return fmt.Errorf("there is no workspace %q; choose git or none", mode)
	}
	if w.mistake != nil {
		return w.mistake
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.roles, cancel)()

	consumers := w.consumers()
	if err := w.bus.Declare(ctx, consumers...); err != nil {
		return err
	}
	present, leave := context.WithCancel(context.Background()) // Until the last job is released.
	defer leave()
	if err := errors.Join(w.queue.Listen(present, w.bus.Prefix().Receipt(w.name), w.onReceipt), w.attend(present)); err != nil {
		return err
	}
	close(w.ready)
	defer w.copies.keepTidy(w.optedIn() && !w.opts.Route.Private())()

	go w.renewAtReconnects()
	var pulled context.CancelFunc
	w.pulling, pulled = context.WithCancel(context.Background())
	w.bus.Pull(ctx, consumers, w.opts.Concurrency, w.take)
	pulled()
	w.running.Wait()
	// The last results are in the queue. Give a moderator a moment to make them safe. Then
	// leave them with renewed claims, so that no copy of a signal is run before one comes.
	defer time.AfterFunc(2*time.Second, func() { w.renewAll((*job).release) }).Stop()
	w.holding.Wait()
	return nil
}

func (w *Worker) consumers() []bus.Consumer {
	prefix := w.bus.Prefix()
	if queue := w.opts.Route.Queue; w.opts.Route.Private() {
		return []bus.Consumer{{Name: schemas.RoleConsumer(queue, "~all"), Filter: prefix.Subject("signal", queue, ">"), Private: true}}
	}
	var consumers []bus.Consumer
	for at := range w.handlers {
		consumers = append(consumers, bus.Consumer{
			Name: schemas.RoleConsumer(at.queue, at.role), Filter: prefix.Subject("signal", at.queue, at.role, ">"),
		})
	}
	return consumers
}

// attend answers roll calls, once for each queue that the worker serves.
func (w *Worker) attend(ctx context.Context) error {
	roles, subjects := map[string][]string{}, map[string][]string{}
	for at, s := range w.handlers {
		roles[at.queue] = append(roles[at.queue], s.role)
		subjects[at.queue] = append(subjects[at.queue], w.bus.Prefix().Worker(at.queue, at.role))
	}
	for queue, names := range roles {
		slices.Sort(names)
		if err := w.queue.Attend(ctx, func() *schemas.Presence { return w.presence(queue, names) }, subjects[queue]...); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) presence(queue string, roles []string) *schemas.Presence {
	p := &schemas.Presence{
		ID: w.name, Queue: queue, Roles: roles, Concurrency: w.opts.Concurrency,
		Running: map[string]int{}, Pools: map[string]int{}, Runs: map[string]schemas.Runs{}, NoWorkspace: !w.optedIn(),
	}
	for _, role := range roles {
		p.Runs[role] = w.handlers[address{queue, schemas.Escape(role)}].runs
		for _, name := range PoolsOf(w.handlers[address{queue, schemas.Escape(role)}].Handler) {
			p.Pools[name] = 0
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.jobs {
		if j.result.Load() == nil {
			if p.Busy++; j.at.queue == queue {
				p.Running[j.signal.Role]++
				if j.visit != nil {
					p.Pools[j.pools()[0]]++
				}
			}
		}
	}
	return p
}
