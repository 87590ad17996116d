// Package task is what coding agents and models have in common: it turns a
// step's request into a prompt, and replies into a result that fits its schema.
package task

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/roleworkers/internal/structured"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const maxLogs = 50

// A Role is what stays the same from one call to the next.
type Role struct {
	// Name begins every error.
	Name string
	// Prompt holds the instructions that go with a chain.
	Prompt string
	// Model answers a call that names none.
	Model string
	// Models is the user's table of names, and Aliases the provider's.
	Models, Aliases map[string]string
	Dir             string
	// Key is hidden along with the keys in the environment.
	Key string
	// NoTools is set for a model, of which a run that was cut short leaves nothing.
	NoTools bool
}

// A Task is one call, ready to be put to a coding agent or a model.
type Task struct {
	// Prompt is its Parts, joined.
	Prompt string
	Parts  []Part
	// Files hold the whole of each text that is cut in the prompt.
	Files []File
	// Session, if set, names a conversation that lacks only News of the prompt.
	Session, News string
	// System holds the instructions of the call's agentType.
	System string
	// Model and Effort are "" for the provider's default.
	Model, Effort string
	Dir           string
	// Env is added to a coding agent's environment.
	Env   []string
	Tools Tools
	// Format is nil if the answer is plain text.
	Format *structured.Format
	// Output is the step's live output.
	Output *secret.Writer
	// Prices are the user's, and the public ones behind them.
	Prices price.Table

	logs    []string
	record  func(schemas.Entry)
	askedAt int64 // when the model was last given something
	said    bool  // Some text of the reply is in the transcript.
}

type options struct {
	Model           string   `json:"model"`
	Effort          string   `json:"effort"`
	AgentType       string   `json:"agentType"`
	Cwd             string   `json:"cwd"`
	DisallowedTools []string `json:"disallowedTools"`
}

var (
	efforts = []string{"low", "medium", "high", "xhigh", "max"}
	aliases = []string{"haiku", "sonnet", "opus", "fable", "inherit", "default"}
)

// Log adds a line to the thread's log, unless this call has logged it already.
func (t *Task) Log(format string, args ...any) {
	line := text.Head(t.Output.Keys.Message(fmt.Sprintf(format, args...)), 500)
	if len(t.logs) < maxLogs && !slices.Contains(t.logs, line) {
		t.logs = append(t.logs, line)
		t.RecordText(schemas.EntryNotice, line)
	}
}

func (r Role) prepare(req *roleworkers.Request, live *secret.Writer, workDone bool) (*Task, error) {
	var opts options
	if len(req.Options) > 0 {
		if err := json.Unmarshal(req.Options, &opts); err != nil {
			return nil, workflow.Permanent(fmt.Errorf("the options model, effort, agentType and cwd must be strings, and disallowedTools a list of strings: %w", err))
		}
	}
	r.Dir = cmp.Or(req.Dir, r.Dir)
	t := &Task{record: req.Record, Dir: r.Dir, Env: req.Env, Output: live}
	r.compose(t, req, workDone)
	if opts.Cwd != "" {
		if t.Dir = opts.Cwd; !filepath.IsAbs(t.Dir) {
			t.Dir = filepath.Join(r.Dir, t.Dir)
		}
	}
	if info, err := os.Stat(cmp.Or(t.Dir, ".")); err != nil || !info.IsDir() {
		return nil, workflow.Permanent(fmt.Errorf("cwd %q is not a folder on this worker", t.Dir))
	}

	kind, err := findType(opts.AgentType, t.Dir, r.Dir)
	if err != nil {
		return nil, err
	}
	t.System, t.Tools = kind.instructions, Tools{Only: kind.tools.Only, Denied: slices.Concat(kind.tools.Denied, opts.DisallowedTools)}
	t.Model = r.model(cmp.Or(opts.Model, kind.model))
	if t.Effort = strings.ToLower(cmp.Or(opts.Effort, kind.effort)); t.Effort != "" && !slices.Contains(efforts, t.Effort) {
		t.Log("effort %q is ignored: use one of %s", t.Effort, strings.Join(efforts, ", "))
		t.Effort = ""
	}

	switch schema := strings.TrimSpace(string(req.Schema)); {
	case schema == "" || schema == "null":
	case validate.Check(schema) != nil:
		return nil, workflow.Permanent(validate.Check(schema))
	case len(req.Messages) == 0:
		t.Format = structured.ForValue(schema)
	case asksForMeta(schema):
		t.Format = structured.ForResult(schema)
	}
	return t, nil
}

// asksForMeta is false for the schema of a role that has no meta fields.
func asksForMeta(schema string) bool {
	s := gjson.Parse(schema)
	return len(s.Get("properties").Map()) > 0 || s.Get("additionalProperties").IsObject() || validate.Validate(schema, "{}") != nil
}

func (r Role) model(name string) string {
	if name != "" && !slices.Contains(aliases, name) {
		return cmp.Or(r.Models[name], name)
	}
	return cmp.Or(r.Models[name], r.Aliases[name], r.Models[r.Model], r.Aliases[r.Model], r.Model)
}
