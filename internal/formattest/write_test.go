package formattest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

var write = flag.Bool("write", false, "write the fixture of the present format version")

// TestWriteFixture writes to a scratch folder unless it is told otherwise, so the
// generator is known to work on the day that it is needed.
func TestWriteFixture(t *testing.T) {
	dir := t.TempDir()
	if *write {
		dir = filepath.Join("testdata", fmt.Sprint("v", schemas.LogVersion))
		check(t, os.Mkdir(dir, 0o755)) // It fails rather than replace one.
	}
	opts := testbus.Options(t)
	opts.LazySync = false
	b := must(bus.Open(t.Context(), opts))(t)
	closeBus := sync.OnceFunc(b.Close)
	t.Cleanup(closeBus)
	g := &generator{t: t, bus: b, client: client.New(b), store: store.New(b), ids: map[string]string{}}
	stop := moderate(t, b)
	g.fill()
	stop()

	shown := map[string]facts{}
	for name, id := range g.ids {
		var export bytes.Buffer
		check(t, g.client.Export(t.Context(), id, &export))
		check(t, os.WriteFile(filepath.Join(dir, name+".jsonl"), export.Bytes(), 0o644))
		shown[name] = factsOf(must(g.client.Get(t.Context(), id))(t))
	}
	check(t, os.WriteFile(filepath.Join(dir, "threads.json"), append(must(json.MarshalIndent(shown, "", " "))(t), '\n'), 0o644))
	must(g.client.List(t.Context(), client.Filter{}))(t) // That writes the index.
	closeBus()
	writeArchive(t, opts.Data, filepath.Join(dir, "data.zip"))
	if got := len(open(t, dir).threads); got != len(g.ids) {
		t.Errorf("the fixture has %d threads, want %d", got, len(g.ids))
	}
}

// writeArchive packs a data folder without its token, port and locks.
func writeArchive(t *testing.T, data, path string) {
	host, _ := os.Hostname()
	private := []string{strings.TrimSpace(string(must(os.ReadFile(filepath.Join(data, "token")))(t))), data, must(os.Getwd())(t)}
	if len(host) > 7 { // A shorter one could be there by chance.
		private = append(private, host, strings.ToLower(host))
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(t, fs.WalkDir(os.DirFS(data), "bus", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := must(os.ReadFile(filepath.Join(data, name)))(t)
		if slices.ContainsFunc(private, func(s string) bool { return bytes.Contains(content, []byte(s)) }) {
			t.Fatalf("%s holds the token, a path or the name of this machine", name)
		}
		_, err = must(w.Create(name))(t).Write(content)
		return err
	}))
	check(t, w.Close())
	check(t, os.WriteFile(path, archive.Bytes(), 0o644))
}

// A generator has real moderators, and is the worker itself, since a real one
// signs its results with the name of its machine.
type generator struct {
	t      *testing.T
	bus    *bus.Bus
	client *client.Client
	store  *store.Store
	ids    map[string]string // by the name of the export
}

func (g *generator) fill() {
	t, ctx := g.t, g.t.Context()
	for kind, w := range map[string]client.Workflow{
		"go":     client.Named("release"),
		"file":   must(client.Parse("review.yaml", reviewFile))(t),
		"script": must(client.Parse("audit.js", auditScript))(t),
	} {
		start := func(name, prompt, key string) string {
			opts := client.StartOptions{Cwd: "/project", Key: key}
			if w.Kind() == schemas.KindScript {
				opts.Args = json.RawMessage(`["api","web"]`)
			}
			g.ids[kind+"-"+name] = must(g.client.Start(ctx, w, prompt, opts))(t)
			return g.ids[kind+"-"+name]
		}
		done := start("completed", "add a flag", "job-1")
		g.finish(done)
		g.ids[kind+"-fork"] = must(g.client.Fork(ctx, done, client.ForkOptions{At: new(1)}))(t)
		g.work(g.ids[kind+"-fork"], succeeded)
		g.work(start("waiting", "add a flag", ""), succeeded)
		g.await(start("running", "add a flag", ""), (*thread.State).Busy) // Its signals stay in the queue.
		cancelled := start("cancelled", "add a flag", "")
		g.await(cancelled, (*thread.State).Busy)
		check(t, g.client.Cancel(ctx, cancelled))
		if w.File != nil {
			g.work(start("failed", "add a flag", ""), schemas.Attempt{Outcome: schemas.OutcomeFailed, Error: "out of order", Worker: "worker-1"})
			g.work(start("large", strings.Repeat("A long prompt, né. ", 4000), ""), succeeded)
			g.ids["file-paused"] = must(g.client.Fork(ctx, done, client.ForkOptions{At: new(1), Limits: client.Limits{MaxRounds: 1}}))(t)
			g.work(g.ids["file-paused"], succeeded)
		}
	}
}

var succeeded = schemas.Attempt{Worker: "worker-1", Output: "working\n", Usage: schemas.Usage{InputTokens: 20, OutputTokens: 5, CostUSD: 0.25}}

func (g *generator) finish(id string) {
	g.work(id, succeeded)
	check(g.t, g.client.Answer(g.t.Context(), id, approval))
	g.work(id, succeeded)
}

// work reports this attempt on each dispatch until the thread stops.
func (g *generator) work(id string, attempt schemas.Attempt) {
	t, ctx := g.t, g.t.Context()
	for {
		state := g.await(id, func(s *thread.State) bool { return !s.Active() || len(s.InFlight()) > 0 })
		if !state.Active() {
			return
		}
		dispatch := state.InFlight()[0]
		subject, signal := state.Signal(g.bus.Prefix(), dispatch)
		result := schemas.Result{Content: schemas.Inline(reply(signal.Role, signal.Prompt.Text)), Attempt: attempt}
		check(t, g.bus.Put(ctx, signal.Reply, must(schemas.Encode(&result))(t)))
		g.await(id, func(s *thread.State) bool { return !s.Expects(dispatch) })
		check(t, g.bus.Purge(ctx, g.bus.Prefix().QueueStream(), subject, 0))
	}
}

func (g *generator) await(id string, reached func(*thread.State) bool) *thread.State {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if state := must(g.store.Load(g.t.Context(), id))(g.t); reached(state) {
			return state
		}
	}
	g.t.Fatalf("thread %s does not move", id)
	return nil
}
