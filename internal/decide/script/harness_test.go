package script

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const header = "export const meta = { name: 'test', description: 'A test' }\n"

var (
	shared    = NewSandbox()
	testRoute = schemas.PrivateRoute("test")

	propertyCases = "12"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", propertyCases)
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is one thread on the real state machine, with its log in memory.
type world struct {
	t         failer
	sandbox   *Sandbox
	limits    schemas.Limits
	args      string
	cwd       string
	dialect   schemas.Dialect // the default is Pi's
	savedOnly bool
	pins      map[string]schemas.Source
	// agent answers a call; the default echoes it.
	agent func(*schemas.Call) schemas.Result
	// lose says whether the next append of a decision fails.
	lose func() bool
	// inline is the longest Blob that stays in a record.
	inline int

	state   *thread.State
	run     *Run
	records []schemas.Record
	stored  map[string]string
	now     int64
	paid    []string // prompts, in the order of their results
}

// echo fails a prompt with FAIL, and gives what follows META= as meta. Each call
// costs 10 tokens and a cent.
func echo(call *schemas.Call) schemas.Result {
	r := schemas.Result{Content: schemas.Inline("re: " + call.Prompt.Text)}
	r.Attempt.Usage = schemas.Usage{OutputTokens: 10, CostUSD: 0.01}
	if _, meta, ok := strings.Cut(call.Prompt.Text, "META="); ok {
		r.Meta = schemas.Inline(meta)
	}
	if strings.Contains(call.Prompt.Text, "FAIL") {
		r.Attempt.Outcome, r.Attempt.Error = schemas.OutcomeFailed, "it broke"
	}
	return r
}

// start begins a thread for a script whose body starts on line 2 of s.js.
func (w world) start(t failer, body string) *world {
	t.Helper()
	return w.startSource(t, header+body)
}

func (w world) startSource(t failer, source string) *world {
	t.Helper()
	w.t, w.sandbox, w.inline = t, cmp.Or(w.sandbox, shared), cmp.Or(w.inline, schemas.MaxInline)
	w.stored, w.now = map[string]string{}, 1_000_000
	if w.agent == nil {
		w.agent = echo
	}
	s, err := Parse("s.js", source)
	if err != nil {
		t.Fatalf("%v", err)
	}
	w.crash()
	w.change(func(tx *thread.Tx) {
		start := schemas.Start{Workflow: s.Name, Kind: schemas.KindScript, Source: s.pinned(), Args: schemas.Inline(w.args), Cwd: w.cwd}
		start.Dialect, start.SavedOnly = cmp.Or(w.dialect, schemas.DialectPi), w.savedOnly
		tx.Create(start, "", w.limits, testRoute)
		for reference, source := range w.pins {
			tx.Load(reference, source)
		}
	})
	return &w
}

func (w *world) fetch(_ context.Context, b schemas.Blob) (string, error) {
	text, ok := w.stored[b.SHA256]
	if !ok {
		return "", fmt.Errorf("no blob %s", b.SHA256)
	}
	return text, nil
}

func (w *world) text(b schemas.Blob) string {
	if b.Stored() {
		return w.stored[b.SHA256]
	}
	return b.Text
}

// crash forgets all but the log.
func (w *world) crash() {
	if w.run != nil {
		w.run.Close()
	}
	w.run = w.sandbox.NewRun(w.fetch)
	w.reread()
}

func (w *world) reread() {
	w.state = thread.New("T")
	for i := range w.records {
		if err := w.state.Apply(&w.records[i]); err != nil {
			w.t.Fatalf("%v", err)
		}
		w.run.Observe(&w.records[i])
	}
}

func (w *world) begin() *thread.Tx {
	for _, b := range w.state.Needs() {
		b.Text = w.text(*b)
	}
	return w.state.Begin(w.now)
}

func (w *world) change(change func(*thread.Tx)) {
	tx := w.begin()
	change(tx)
	w.append(tx)
}

func (w *world) append(tx *thread.Tx) {
	if len(tx.Events()) == 0 {
		return
	}
	rec := schemas.Record{Seq: uint64(len(w.records) + 1), Time: tx.Now(), Events: tx.Events()}
	for i := range rec.Events {
		for _, b := range rec.Events[i].Blobs() {
			if len(b.Text) > w.inline && !b.Stored() {
				w.stored[b.Hash()] = b.Text
				*b = schemas.Blob{SHA256: b.Hash(), Size: len(b.Text)}
			}
		}
	}
	w.records = append(w.records, rec)
	w.state.Stamp(&rec)
	w.run.Observe(&rec)
}

type deciding struct{ *Run }

func (d deciding) Decide(tx *thread.Tx) error { return d.Run.Decide(context.Background(), tx) }

// advance moves the thread on as far as it goes without a result or a timer.
func (w *world) advance() *world {
	w.t.Helper()
	for again := true; again; {
		tx := w.begin()
		var err error
		if again, err = tx.Advance(deciding{w.run}); err != nil {
			w.t.Fatalf("%v", err)
		}
		if w.lose != nil && w.lose() {
			w.reread()
			again = true
			continue
		}
		w.append(tx)
	}
	return w
}

func (w *world) callOf(dispatch int) *schemas.Call {
	_, s := w.state.Signal("rondo", dispatch)
	inline := func(b schemas.Blob) schemas.Blob { return schemas.Inline(w.text(b)) }
	return &schemas.Call{Prompt: inline(s.Prompt), Schema: inline(s.Schema), Options: inline(s.Options)}
}

func (w *world) report(dispatch int) {
	call := w.callOf(dispatch)
	result := w.agent(call)
	w.paid = append(w.paid, call.Prompt.Text)
	w.change(func(tx *thread.Tx) { _ = tx.Report(context.Background(), dispatch, &result) })
}

// step lets the first agent finish that is not SLOW, else a timer fire, else a
// slow agent finish.
func (w *world) step() {
	w.t.Helper()
	flights := w.state.InFlight()
	quick := slices.IndexFunc(flights, func(d int) bool { return !strings.Contains(w.callOf(d).Prompt.Text, "SLOW") })
	switch {
	case quick >= 0:
		w.report(flights[quick])
	case w.state.Due() != 0:
		w.now = max(w.now, w.state.Due())
	case len(flights) > 0:
		w.report(flights[0])
	default:
		w.t.Fatalf("the thread is running, but nothing can happen: %s", w.trace())
	}
}

// finish runs the thread until it stops.
func (w *world) finish() *world {
	w.t.Helper()
	for w.advance().state.Active() {
		w.step()
	}
	return w
}

func (w *world) resume(limits schemas.Limits) *world {
	w.change(func(tx *thread.Tx) { tx.Resume(limits, testRoute) })
	return w
}

func (w *world) answer(step int, content, meta string) *world {
	w.t.Helper()
	w.change(func(tx *thread.Tx) {
		if err := tx.Answer(step, content, meta); err != nil {
			w.t.Fatalf("%v", err)
		}
	})
	return w.resume(schemas.Limits{})
}

func (w *world) events(kind schemas.EventType) []schemas.Event {
	var found []schemas.Event
	for _, rec := range w.records {
		for _, e := range rec.Events {
			if e.Type == kind {
				found = append(found, e)
			}
		}
	}
	return found
}

func (w *world) logs() (lines []string) {
	for _, e := range w.events(schemas.Logged) {
		lines = append(lines, e.Text)
	}
	return lines
}

func (w *world) labels() (labels []string) {
	for _, e := range w.events(schemas.StepOpened) {
		labels = append(labels, e.Call.Label)
	}
	return labels
}

func (w *world) trace() string {
	var all []string
	for _, rec := range w.records {
		for _, e := range rec.Events {
			all = append(all, fmt.Sprintf("%s %d %s", e.Type, e.Step+e.Timer, e.Text))
		}
	}
	return strings.Join(all[max(0, len(all)-60):], "; ")
}

// outcome is the result of a completed thread, or else its status and the cause.
func (w *world) outcome() string {
	if w.state.Status != schemas.Completed {
		return strings.TrimSpace(fmt.Sprintf("%s %s%s", w.state.Status, w.state.Reason, w.state.Error))
	}
	stops := w.events(schemas.ThreadStopped)
	return w.text(stops[len(stops)-1].Stop.Result)
}

func (w *world) want(outcome string) *world {
	w.t.Helper()
	if got := w.finish().outcome(); got != outcome {
		w.t.Fatalf("got  %.500s\nwant %.500s\n%s", got, outcome, w.trace())
	}
	return w
}

func same(t failer, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\ngot  %q\nwant %q", what, got, want)
	}
}
