package local_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

func TestAGoRoleKeepsOnlyTheEditsOfWorkThatIsDone(t *testing.T) {
	checkout := t.TempDir()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	if out, err := exec.Command(testenv.Need(t, "git"), "init", "--quiet", checkout).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	stopped := &workflow.Error{Outcome: "stopped", Err: errors.New("cut short")}
	runs := []struct {
		file string
		resp roleworkers.Response
		err  error
	}{
		{"discarded", roleworkers.Response{}, stopped},
		{"half-done", roleworkers.Response{Draft: "tokens"}, stopped},
		{"work", roleworkers.Response{Draft: "answer", WorkDone: true}, stopped},
		{"repair", roleworkers.Response{}, nil},
	}
	engine, err := local.Open(t.Context(), twice(t), func(w *roleworkers.Worker) {
		w.Role("ping-pong", "ping", roleworkers.HandlerFunc(func(ctx context.Context, _ *roleworkers.Request) (roleworkers.Response, error) {
			run := runs[0]
			if runs = runs[1:]; os.WriteFile(filepath.Join(workflow.StepFrom(ctx).Dir, run.file), nil, 0o600) != nil {
				t.Errorf("cannot write %s", run.file)
			}
			return run.resp, run.err
		}))
		roleworkers.Handle(w, pingPong.Pong, func(ctx context.Context, _ []workflow.Message) (nothing, error) {
			exit, err := program.Command{Argv: []string{"ls"}}.Run(ctx)
			return nothing{Content: string(exit.Stdout)}, err
		})
	}, local.Options{Bus: testbus.Options(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	thread, err := engine.Run(t.Context(), "", client.StartOptions{Workspace: "git", Cwd: checkout})
	if err != nil || thread.Result.Text != "repair\nwork\n" || thread.Steps[0].Changes.Count != 2 {
		t.Fatalf("got %+v, %v", thread, err)
	}
	if entries, _ := os.ReadDir(checkout); len(entries) != 1 {
		t.Errorf("the checkout holds %v", entries)
	}
}
