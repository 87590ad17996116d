//go:build unix

package killtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// triggeredName is the workflow that schedules and webhooks start, which is no part of a load.
const triggeredName = "triggered"

// A load is the threads whose start was acknowledged.
type load struct {
	site      *site
	workflows []client.Workflow
	following sync.WaitGroup
	trees     map[string]map[string]string // by thread, once it has ended

	mu      sync.Mutex
	threads []*followed
}

// A followed thread is what a client saw of it while the faults went on, and what
// its log held afterwards.
type followed struct {
	id, prompt  string
	seen, final []schemas.Record
	seenAt      []time.Time       // when each of those was first read
	tree        map[string]string // its last files, if it asked for a workspace
}

func (s *site) newLoad() *load {
	l := &load{site: s, trees: map[string]map[string]string{}, workflows: []client.Workflow{client.Named("relay")}}
	for _, name := range []string{"relay.yaml", "lanes.js", "team.yaml"} {
		w, err := client.Load(s.path(name))
		must(s.t, err)
		l.workflows = append(l.workflows, w)
	}
	s.makeCheckout()
	s.t.Cleanup(l.following.Wait)
	return l
}

func (l *load) file() client.Workflow   { return l.workflows[1] }
func (l *load) script() client.Workflow { return l.workflows[2] }

// keepUp starts threads of each kind in turn until stop is closed: a few at once, and
// then at a steady rate, whether or not earlier ones are held up.
func (l *load) keepUp(seed uint64, stop <-chan struct{}) {
	const atFirst, every = 8, time.Second
	atMost, pause := 50, every
	if *faultsFlag < longRun { // A short run must also end under the race detector, on two cores.
		atMost, pause = 12, 2*every
	}
	random, slots := rand.New(rand.NewPCG(seed, 0)), make(chan struct{}, atMost)
	l.following.Go(func() {
		for n := 0; ; n++ {
			if n >= atFirst {
				time.Sleep(pause)
			}
			select {
			case <-stop:
				return
			case <-l.site.t.Context().Done():
				return
			case slots <- struct{}{}:
			}
			w := l.workflows[n%len(l.workflows)]
			prompt := plan(random, w.Kind() == schemas.KindScript)
			var opts client.StartOptions
			if n/len(l.workflows)%2 == 1 && w.Name != team {
				opts = l.withFiles()
			}
			l.following.Go(func() {
				l.followWith(w, prompt, opts)
				<-slots
			})
		}
	})
}

// plan mixes steps that are over before their worker announces them with ones that
// outlast a keep-alive, and small content with content of several chunks.
func plan(random *rand.Rand, script bool) string {
	legs := make([]string, 2+random.IntN(4))
	if script || *faultsFlag < longRun {
		legs = legs[:2]
	}
	for i := range legs {
		ms := []int{0, 0, 0, 20, 20, 100, 100, 300, 300, 600, 1000, 1500, 2000, 6000}[random.IntN(14)]
		size := []int{schemas.MaxInline + 1, 2*schemas.ChunkSize + 1, 100}[min(random.IntN(40), 2)]
		legs[i] = fmt.Sprintf("%d:%d", ms, size)
	}
	return strings.Join(legs, " ") + "\n" + strings.Repeat("p", []int{schemas.MaxInline, 0}[min(random.IntN(10), 1)])
}

func (l *load) begin(w client.Workflow, prompt string) {
	l.following.Go(func() { l.follow(w, prompt) })
}

// follow starts a thread as a careful client would, and reads its log until it ends.
func (l *load) follow(w client.Workflow, prompt string) {
	l.followWith(w, prompt, client.StartOptions{})
}

func (l *load) withFiles() client.StartOptions {
	return client.StartOptions{Workspace: schemas.WorkspaceGit, Cwd: l.site.path("checkout")}
}

func (l *load) followWith(w client.Workflow, prompt string, opts client.StartOptions) {
	f, ok := l.start(w, prompt, opts)
	if !ok {
		return
	}
	send := func() bool {
		return l.persist("send to "+f.id, func() error {
			return l.site.client.Send(l.site.t.Context(), f.id, client.Event{Name: teamEvent, Content: f.id, Key: f.id})
		})
	}
	if w.Name != team || len(legsOf(prompt))%2 == 1 || send() { // Some get their event before they wait for it.
		l.watch(f, send)
	}
}

func (l *load) start(w client.Workflow, prompt string, opts client.StartOptions) (f *followed, ok bool) {
	f, opts.Key = &followed{prompt: prompt}, store.NewID()
	ok = l.persist("start", func() (err error) {
		f.id, err = l.site.client.Start(l.site.t.Context(), w, prompt, opts)
		return err
	})
	if ok {
		l.add(f)
	}
	return f, ok
}

func (l *load) add(f *followed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.threads = append(l.threads, f)
}

// watch reads a thread's log until it ends, and calls send when it waits.
func (l *load) watch(f *followed, send func() bool) {
	t, c, ctx := l.site.t, l.site.client, l.site.t.Context()
	logs, state := store.New(l.site.bus), thread.New(f.id)
	for ok, pause := true, 250*time.Millisecond; ok && state.Status != schemas.Completed && ctx.Err() == nil; pause = min(2*pause, 2*time.Second) {
		time.Sleep(pause)
		ok = l.persist("read "+f.id, func() error {
			return logs.Read(ctx, f.id, state.Seq, func(rec *schemas.Record) error {
				l.mu.Lock()
				defer l.mu.Unlock()
				if len(rec.Events) > 0 { // Garbage has none.
					f.seen, f.seenAt = append(f.seen, *rec), append(f.seenAt, time.Now())
				}
				return state.Apply(rec)
			})
		})
		switch {
		case !ok || state.Status == schemas.Completed || state.Active():
		case state.Status == schemas.Waiting:
			ok = send()
		case strings.Contains(state.Error, tooManyDeaths):
			ok = l.persist("resume "+f.id, func() error { return c.Resume(ctx, f.id, client.ResumeOptions{}) })
		default:
			t.Errorf("thread %s is %s: %s", f.id, state.Status, state.Error)
			return
		}
	}
}

var tooManyDeaths = fmt.Sprintf("%d workers died", schemas.MaxDeaths)

// persist repeats op through outages. Any other error is one that a user would see.
func (l *load) persist(what string, op func() error) bool {
	for {
		switch err := op(); {
		case err == nil, errors.Is(err, client.ErrRunning): // A resume whose answer was lost.
			return true
		case l.site.t.Context().Err() != nil:
			return false
		case errors.Is(err, bus.ErrFull):
			time.Sleep(time.Second)
		case !errors.Is(err, bus.ErrUnavailable):
			l.site.t.Errorf("%s: %v", what, err)
			return false
		}
	}
}

// finish waits for the threads to end, and gathers what the checker needs.
func (l *load) finish() *evidence {
	s, t := l.site, l.site.t
	ended, done := context.WithTimeout(t.Context(), 5*testenv.Patience)
	go func() { l.following.Wait(); done() }()
	<-ended.Done()

	e := &evidence{runs: s.ledger(), edits: s.edits(), reports: s.reports(), at: time.Now(), dir: s.dir, text: func(id string, blob schemas.Blob) (string, error) {
		return s.client.Content(t.Context(), id, blob)
	}}
	s.mu.Lock()
	e.faults = slices.Clone(s.faults)
	s.mu.Unlock()
	l.mu.Lock()
	for _, f := range l.threads {
		e.threads = append(e.threads, followed{id: f.id, prompt: f.prompt, seen: slices.Clone(f.seen), seenAt: slices.Clone(f.seenAt)})
	}
	l.mu.Unlock()
	for i := 0; i < len(e.threads); i++ {
		var err error
		if e.threads[i].final, err = s.client.Records(t.Context(), e.threads[i].id); !errors.Is(err, client.ErrNotFound) {
			must(t, err)
		}
		if f := &e.threads[i]; f.hasFiles() {
			if l.trees[f.id] == nil {
				l.trees[f.id] = s.finalTree(f.id)
			}
			f.tree = maps.Clone(l.trees[f.id])
		}
		for _, id := range childrenOf(e.threads[i].final) {
			e.threads = append(e.threads, followed{id: id, prompt: e.threads[i].prompt})
		}
	}
	listed, err := s.client.List(t.Context(), client.Filter{Status: schemas.Completed})
	must(t, err)
	e.listed = map[string]schemas.Usage{}
	for _, sum := range listed {
		if sum.Workflow != triggeredName {
			e.listed[sum.ID] = sum.Usage
		}
	}
	return e
}

// booted is when uptime was 0.
var booted = time.Now().Add(-uptime())

func atUptime(ms int64) time.Time { return booted.Add(time.Duration(ms) * time.Millisecond) }

// reports returns when each run told its worker what it cost.
func (s *site) reports() map[string]time.Time {
	all := map[string]time.Time{}
	data, _ := os.ReadFile(s.path("reports"))
	for line := range strings.Lines(string(data)) {
		var name string
		var ms int64
		if _, err := fmt.Sscanln(line, &name, &ms); err == nil {
			all[name] = atUptime(ms)
		}
	}
	return all
}

// ledger returns the runs that the roles have noted.
func (s *site) ledger() (runs []run) {
	data, _ := os.ReadFile(s.path("ledger"))
	for line := range strings.Lines(string(data)) {
		var r run
		var ms int64
		if _, err := fmt.Sscanln(line, &r.thread, &r.step, &r.name, &r.life, &ms); err == nil {
			r.began = atUptime(ms)
			runs = append(runs, r)
		}
	}
	return runs
}
