package client_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func TestResultIsThatOfTheWholeThread(t *testing.T) {
	l, long := newLab(t), strings.Repeat("x", 2*schemas.MaxInline)
	for name, c := range map[string]struct {
		workflow     *client.Workflow
		prompt, want string
	}{
		"a file":           {l.file(), "go", "read"},
		"stored content":   {l.file("coder: reviewer", "coder: [{if: round < 1, to: reviewer}, {to: END}]"), long, "draft 0 of " + long},
		"no step at all":   {l.file("START: coder", "START: [{if: round > 0, to: coder}, {to: END}]"), "go", "go"},
		"a script's text":  {l.script("return await agent('a')"), "", "re: a"},
		"a script's value": {l.script("return {a: await agent('a')}"), "", `{"a":"re: a"}`},
		"no value":         {l.script("await agent('a')"), "", ""},
	} {
		id, err := l.Start(l.ctx, *c.workflow, c.prompt, client.StartOptions{})
		l.check(err)
		for range 2 { // While it runs, and once it is over.
			got, err := l.Result(l.ctx, id)
			whole := l.wait(id, err).Result
			if got.Text != whole.Text || string(got.JSON) != string(whole.JSON) || c.want != "" && got.Text != c.want {
				t.Errorf("%s: got %.60q (%.60s), want %.60q (%.60s)", name, got.Text, got.JSON, whole.Text, whole.JSON)
			}
		}
	}
}

func TestResultSaysWhyThereIsNone(t *testing.T) {
	l := newLab(t)
	for words, c := range map[string]struct {
		workflow *client.Workflow
		opts     client.StartOptions
	}{
		"no luck":     {l.script("await agent('a'); throw new Error('no luck')"), client.StartOptions{}},
		"max_rounds":  {l.file(), client.StartOptions{Limits: client.Limits{MaxRounds: 1}}},
		"interrupted": {l.file(), client.StartOptions{Route: schemas.PrivateRoute("gone")}},
	} {
		id, err := l.Start(l.ctx, *c.workflow, "go", c.opts)
		l.check(err)
		if _, err := l.Result(l.ctx, id); !errors.Is(err, client.ErrIncomplete) || !strings.Contains(err.Error(), words) {
			t.Errorf("want an error that says %q, got %v", words, err)
		}
	}
	removed := l.run(l.file(), "go", client.StartOptions{}).ID
	l.check(l.Remove(l.ctx, removed))
	for _, id := range []string{removed, store.NewID(), "nonsense"} {
		if _, err := l.Result(l.ctx, id); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("%s: got %v, want that it is not found", id, err)
		}
	}
}

func TestResultDoesNotWaitForACorruptThread(t *testing.T) {
	l := newLab(t)
	id, err := l.Start(l.ctx, client.Named("unhosted"), "go", client.StartOptions{})
	l.check(err)
	s := store.New(l.bus)
	state, err := s.Load(l.ctx, id)
	l.check(err)
	_, err = s.Write(l.ctx, &state.Summary, schemas.Record{Events: []schemas.Event{{Type: schemas.StepDispatched, Step: 7, Dispatch: 1}}})
	l.check(err)
	if _, err := l.Result(l.ctx, id); !errors.Is(err, thread.ErrCorrupt) {
		t.Errorf("got %v, want a corrupt log", err)
	}
}
