package agent_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const verdict = `{"type":"object","properties":{"ok":{"type":"boolean"},"note":{"type":"string"}},"required":["ok"]}`

var chain = []workflow.Message{
	{Role: schemas.START, Content: "add a flag", Meta: []byte(`{"maxRounds":20}`)},
	{Role: "tests", Content: "1 failed", Meta: []byte(`{"ok":false}`)},
}

type result struct {
	roleworkers.Response
	err     error
	output  string
	entries []schemas.Entry
}

func (r result) String() string {
	return fmt.Sprintf("content %q, meta %s, usage %v, logs %q, outcome %q, error %v, output:\n%s", r.Content, r.Meta, r.Usage, r.Logs, r.outcome(), r.err, r.output)
}

func (r result) outcome() schemas.Outcome {
	if e, ok := errors.AsType[*workflow.Error](r.err); ok {
		return e.Outcome
	}
	return ""
}

func (r result) fails(saying string) bool {
	return r.err != nil && strings.Contains(r.err.Error(), saying)
}

// call makes one call, and checks that the key shows nowhere.
func call(t *testing.T, spec string, opts agent.Options, req roleworkers.Request) (got result) {
	t.Helper()
	h, err := agent.New(spec, opts)
	if err != nil {
		t.Fatal(err)
	}
	output := &text.Tail{Limit: 1 << 20}
	req.Output, req.Role = output, cmp.Or(req.Role, "reviewer")
	req.Record = func(e schemas.Entry) { got.entries = append(got.entries, e) }
	got.Response, got.err = h.Handle(t.Context(), &req)
	got.output = output.String()
	if strings.Contains(fmt.Sprint(got, got.entries), mock.Key) {
		t.Errorf("the key shows in %v", got)
	}
	return got
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// lay writes files under dir.
func lay(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for path, content := range files {
		write(t, filepath.Join(dir, path), content)
	}
}

// present returns those of paths that exist under dir.
func present(dir string, paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(filepath.Join(dir, path))
		return err != nil
	})
}

func TestSpecs(t *testing.T) {
	for _, spec := range []string{"claude", "claude:opus[1m]", "codex", "gemini:flash", "pi:anthropic/claude:high", " cursor ", "anthropic:haiku", "openai:qwen3:8b", `exec:python3 "my agent.py"`} {
		if _, err := agent.New(spec, agent.Options{}); err != nil {
			t.Errorf("%s: %v", spec, err)
		}
	}
	for spec, want := range map[string]string{
		"":            agent.Choices,
		"claud":       agent.Choices,
		"claude:":     "names no model",
		"claude:--x":  "not a model's name",
		"anthropic":   "anthropic:MODEL",
		"openai: ":    "openai:MODEL",
		"exec":        "names no program",
		`exec:a "b c`: "quote",
	} {
		if _, err := agent.New(spec, agent.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: want %q, got %v", spec, want, err)
		}
	}
	if _, err := agent.New("claude", agent.Options{Access: "all"}); !strings.Contains(fmt.Sprint(err), "read, write or full") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingProgramStopsTheThread(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, name := range []string{"claude", "codex", "gemini", "pi", "cursor"} {
		if got := call(t, name, agent.Options{}, roleworkers.Request{Prompt: "p"}); got.outcome() != schemas.OutcomeMisconfigured || !got.fails("to install "+name) {
			t.Errorf("got %v", got)
		}
	}
}
