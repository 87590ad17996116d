package formattest

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow/workflowtest"
)

// facts are what a thread must go on showing, whatever a later version adds.
type facts struct {
	ID, Workflow, Parent, Error, Result string
	Kind                                schemas.Kind
	Status                              schemas.Status
	Reason                              schemas.Reason
	Usage                               schemas.Usage
	Messages, Steps, Decisions, Lines   []string `json:",omitempty"`
	// The rest came with format 2.
	CalledBy, By, Inputs, Output  string   `json:",omitempty"`
	Notes, Roles, Caught, Changes []string `json:",omitempty"`
}

func factsOf(t *client.Thread) facts {
	f := facts{
		ID: t.ID, Workflow: t.Workflow, Parent: t.Parent, Error: t.Error, Result: text.Head(t.Result.Text, 200),
		Kind: t.Kind, Status: t.Status, Reason: t.Reason, Usage: t.Usage, Lines: slices.Concat(t.Phases, t.Logs),
		CalledBy: t.CalledBy, By: t.By, Inputs: string(t.Inputs), Output: string(t.Output),
	}
	for _, m := range t.Messages {
		f.Messages = append(f.Messages, fmt.Sprintf("%d %s %.40s (%.8s) %s", m.Timestamp, m.Role, m.Content, schemas.Inline(m.Content).Hash(), m.Meta))
		if m.Failure != "" {
			f.Caught = append(f.Caught, fmt.Sprintf("%s %s", m.Role, m.Failure))
		}
	}
	for _, s := range t.Steps {
		f.Steps = append(f.Steps, fmt.Sprintf("%s %q %s after %d", s.Role, s.Label, s.Status, s.Attempts))
		if s.IsGroup() || s.Group != 0 || s.Event != "" || s.Finally {
			f.Roles = append(f.Roles, fmt.Sprintf("step %d: kind %q group %d child %q event %q finally %t", s.Number, s.Kind, s.Group, s.Child, s.Event, s.Finally))
		}
		if s.Changes != nil {
			f.Changes = append(f.Changes, fmt.Sprint(s.Role, " ", s.Changes.Paths))
		}
	}
	for _, n := range t.Notes {
		f.Notes = append(f.Notes, fmt.Sprintf("%d %s at round %d: %s", n.Time, n.By, n.Round, n.Text))
	}
	for _, d := range t.Decisions {
		f.Decisions = append(f.Decisions, fmt.Sprintf("%s to %s by route %d", d.From, d.To, d.Route))
	}
	return f
}

var approval = client.Answer{Content: "ship it", Meta: json.RawMessage(`{"approved":true}`)}

type fixture struct {
	version int
	dir     string
	opts    bus.Options      // of a copy of its data folder
	threads map[string]facts // by the name of the export, which a child lacks
}

func open(t *testing.T, dir string) *fixture {
	f := &fixture{dir: dir, opts: testbus.Options(t)}
	archive := must(zip.OpenReader(filepath.Join(dir, "data.zip")))(t)
	check(t, errors.Join(os.CopyFS(f.opts.Data, archive), archive.Close()))
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "threads.json")))(t), &f.threads))
	return f
}

func eachVersion(t *testing.T, test func(*testing.T, *fixture)) {
	for version := 1; version <= schemas.LogVersion; version++ {
		name := fmt.Sprint("v", version)
		t.Run(name, func(t *testing.T) {
			f := open(t, filepath.Join("testdata", name))
			f.version = version
			test(t, f)
		})
	}
}

func TestADataFolderOpensWhole(t *testing.T) {
	eachVersion(t, func(t *testing.T, f *fixture) {
		b := testbus.Open(t, f.opts)
		f.look(t, b)
		f.goOn(t, b)
		if f.version >= 2 {
			useRegistry(t, client.New(b))
		}
	})
}

func TestExportsReplayAndImport(t *testing.T) {
	eachVersion(t, func(t *testing.T, f *fixture) {
		b := testbus.New(t)
		for name, want := range f.threads {
			if want.Status == schemas.Running {
				want.Status, want.Reason = schemas.Paused, schemas.ReasonInterrupted
				for i, step := range want.Steps { // Nothing runs its children either.
					want.Steps[i] = strings.Replace(step, " running ", " queued ", 1)
				}
				f.threads[name] = want
			}
			if want.CalledBy != "" {
				continue // It comes with its caller.
			}
			path := filepath.Join(f.dir, name+".jsonl")
			export := string(must(os.ReadFile(path))(t))
			if want.Kind == schemas.KindGo {
				check(t, workflowtest.Replay(t.Context(), releaseRoutes(t), path))
			} else if report := must(must(client.ReadExport(strings.NewReader(export)))(t).Replay(t.Context(), nil))(t); len(report.Diverged) > 0 {
				t.Errorf("%s: %v", name, report.Diverged)
			}
			must(client.New(b).Import(t.Context(), strings.NewReader(export)))(t)
		}
		f.look(t, b)
		f.goOn(t, b)
	})
}

// look lists, shows and replays every thread, and finds those that have a key.
func (f *fixture) look(t *testing.T, b *bus.Bus) {
	ctx, c := t.Context(), client.New(b)
	listed := map[string]schemas.Status{}
	for _, sum := range must(c.List(ctx, client.Filter{}))(t) {
		listed[sum.ID] = sum.Status
	}
	for name, want := range f.threads {
		if got := factsOf(must(c.Get(ctx, want.ID))(t)); !reflect.DeepEqual(got, want) || listed[want.ID] != want.Status {
			t.Errorf("%s is listed as %q, and shows\n%+v\nwant\n%+v", name, listed[want.ID], got, want)
		}
		if strings.HasSuffix(name, "-completed") && want.CalledBy == "" {
			if id := must(c.Start(ctx, client.Named(want.Workflow), "", client.StartOptions{Key: "job-1"}))(t); id != want.ID {
				t.Errorf("the key of %s started a new thread", name)
			}
		}
	}
	pinned, compiled := must(c.ReplayAll(ctx, nil))(t), must(moderator.Replay(ctx, b, releaseRoutes(t)))(t)
	if len(listed) != len(f.threads) || pinned.Threads+compiled.Threads != len(listed) || len(pinned.Diverged)+len(compiled.Diverged) > 0 {
		t.Errorf("of %d threads %d are listed, and they replay as %+v and %+v", len(f.threads), len(listed), pinned, compiled)
	}
	if f.version >= 2 {
		f.lookAtFormat2(t, c)
	}
}

// goOn brings every thread to its end, and checks that no result is paid for twice.
func (f *fixture) goOn(t *testing.T, b *bus.Bus) {
	ctx, c := t.Context(), client.New(b)
	var paid sync.Map
	play := roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		paid.Store(fmt.Sprint(req.Thread, req.Number), true)
		var err error
		if req.InCopy {
			err = addLine(req.Dir, req.Role)
		}
		return roleworkers.Response{Content: reply(req.Role, req.Prompt)}, err
	})
	w := roleworkers.New(b, roleworkers.Options{Concurrency: 32, Workspace: schemas.WorkspaceGit, StateDir: t.TempDir()})
	for workflow, roles := range map[string][]string{
		"release": {"coder"}, "review": {"coder"}, "part": {"coder"}, "edit": {"coder", "polish"}, "ship": {"lint", "test", "preview", "tidy"},
	} {
		for _, role := range roles {
			w.Role(workflow, role, play)
		}
	}
	w.Agents(play)
	testbus.Run(t, w.Run)
	moderate(t, b)

	for _, was := range f.threads {
		if was.Status != schemas.Running && was.Status != schemas.Waiting && was.CalledBy == "" {
			check(t, c.Resume(ctx, was.ID, client.ResumeOptions{Limits: client.Limits{MaxRounds: 10}}))
		}
	}
	for _, was := range f.threads {
		if was.CalledBy == "" {
			finish(t, c, was.ID)
		}
	}
	for name, was := range f.threads {
		sort, _, _ := strings.Cut(name, "-")
		got, like := factsOf(must(c.Get(ctx, was.ID))(t)), f.threads[sort+"-completed"]
		if got.Status != schemas.Completed || was.CalledBy == "" && (got.Result != like.Result || got.Output != like.Output) ||
			!slices.Equal(got.Messages[:len(was.Messages)], was.Messages) {
			t.Errorf("%s ended as %+v", name, got)
		}
		for i, step := range was.Steps {
			if _, again := paid.Load(fmt.Sprint(was.ID, i+1)); again && strings.Contains(step, " done ") {
				t.Errorf("step %d of %s was paid for twice", i+1, name)
			}
		}
	}
	if f.version >= 2 {
		f.lookAtTheEndsOfFormat2(t, c)
	}
}

// finish gives a thread the answer or the event that it comes to wait for, and waits for its end.
func finish(t *testing.T, c *client.Client, id string) *client.Thread {
	for _, step := range must(c.Wait(t.Context(), id))(t).Waits {
		if step.AwaitsEvent() {
			check(t, c.Send(t.Context(), id, green))
		} else {
			check(t, c.Answer(t.Context(), id, approval))
		}
	}
	return must(c.Wait(t.Context(), id))(t)
}

// The release that wrote format 1 refuses a stream whose format is higher.
func TestAnOpenedStoreHasThisFormatAndNoOldIndex(t *testing.T) {
	b := testbus.Open(t, open(t, filepath.Join("testdata", "v1")).opts)
	streams := must(jetstream.New(b.Conn()))(t).ListStreams(t.Context())
	for info := range streams.Info() {
		if format := info.Config.Metadata["rondo.format"]; format != strconv.Itoa(schemas.LogVersion) {
			t.Errorf("%s has the format %q", info.Config.Name, format)
		}
	}
	check(t, streams.Err())
	if left := must(b.Subjects(t.Context(), b.Prefix().IndexStream(), ">"))(t); len(left) > 0 {
		t.Errorf("the old index is left: %v", left)
	}
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	f := open(t, filepath.Join("testdata", "v1"))
	b := must(bus.Open(t.Context(), f.opts))(t)
	js := must(jetstream.New(b.Conn()))(t)
	config := must(js.Stream(t.Context(), b.Prefix().LogStream()))(t).CachedInfo().Config
	config.Metadata["rondo.format"] = strconv.Itoa(schemas.LogVersion + 1)
	must(js.UpdateStream(t.Context(), config))(t)
	check(t, js.DeleteStream(t.Context(), b.Prefix().IndexStream())) // A later version may do without it.
	b.Close()

	before := storedFiles(t, f.opts.Data)
	if b, err := bus.Open(t.Context(), f.opts); !errors.Is(err, schemas.ErrNewer) {
		if err == nil {
			b.Close()
		}
		t.Fatalf("want a refusal, got %v", err)
	}
	if after := storedFiles(t, f.opts.Data); !maps.Equal(after, before) || len(before) < 6 {
		t.Errorf("the store was\n%v\nand is now\n%v", before, after)
	}
}

// storedFiles hashes the streams' messages and settings. The rest are caches, which
// the server writes again whenever it stops.
func storedFiles(t *testing.T, data string) map[string]string {
	hashes := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(data), "bus", func(name string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(name); ext == ".blk" || ext == ".inf" {
			hashes[name] = schemas.Inline(string(must(os.ReadFile(filepath.Join(data, name)))(t))).Hash()
		}
		return err
	}))
	return hashes
}
