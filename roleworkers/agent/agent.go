// Package agent makes a role of a coding agent, a model or a program, named as
// in a workflow file's agent key and the --agent flag.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/roleworkers/model"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/roleworkers/worktree"
	"github.com/rondo/rondo/workflow"
)

// Choices lists the specs that [New] takes, for help texts and errors.
const Choices = "claude, codex, gemini, pi or cursor, each with an optional :MODEL; anthropic:MODEL; openai:MODEL; or exec:PROGRAM ARGS"

// Access says what a coding agent may do.
type Access string

// Each level includes the one before.
const (
	Read  Access = "read"  // Read files.
	Write Access = "write" // Edit its folder.
	Full  Access = "full"  // Run any command.
)

// Options configure a role. The zero value is ready to use.
type Options struct {
	// Prompt holds the role's instructions, which the agent gets with the chain.
	// A script's call brings its own prompt.
	Prompt string
	// Access is [Write] if empty.
	Access Access
	// Models maps the names that calls use, such as "haiku", to this agent's. An
	// alias that is neither here nor known to the agent means the spec's model.
	Models map[string]string
	// Dir is the folder to work in, for a thread with no workspace; empty means the current one.
	Dir string
	// Fallback lists the specs of more agents. The next one answers when one is out of
	// quota, stays busy or cannot be reached.
	Fallback []string
	// Session has a coding agent go on with its own conversation in the role's next round.
	Session bool
}

var codingAgents = map[string]*cli{"claude": claude, "codex": codex, "cursor": cursor, "gemini": gemini, "pi": pi}

// New returns the role for a spec; see [Choices]. It runs nothing, so it also
// serves to check a spec. A missing program or key is reported by the first
// call, so that its thread can be resumed.
func New(spec string, opts Options) (roleworkers.Handler, error) {
	switch opts.Access = cmp.Or(opts.Access, Write); opts.Access {
	case Read, Write, Full:
	default:
		return nil, fmt.Errorf("unknown access %q: use read, write or full", opts.Access)
	}
	var agents choices
	specs := append([]string{spec}, opts.Fallback...)
	for i, spec := range specs {
		spec, opts.Fallback = strings.TrimSpace(spec), specs[i+1:]
		handler, err := newHandler(spec, opts)
		if err != nil {
			return nil, err
		}
		agents = append(agents, choice{spec, handler})
	}
	handler := worktree.Isolate(agents)
	if opts.Dir != "" {
		dir, err := filepath.Abs(opts.Dir)
		if err != nil {
			return nil, err
		}
		handler = within(dir, handler)
	}
	if slices.ContainsFunc(specs, IsCodingAgent) {
		handler = roleworkers.CodingAgent(handler)
	}
	return roleworkers.InPool(handler, Pools(specs)...), nil
}

// Pools returns the pool that each agent counts against: its spec up to the colon.
func Pools(specs []string) (pools []string) {
	for _, spec := range specs {
		name, _, _ := strings.Cut(strings.TrimSpace(spec), ":")
		pools = append(pools, name)
	}
	return pools
}

// IsCodingAgent reports whether a spec names a coding agent, and not a model or a program.
func IsCodingAgent(spec string) bool {
	name, _, _ := strings.Cut(strings.TrimSpace(spec), ":")
	return codingAgents[name] != nil
}

// Handle has the agent that spec names play a role of a Go workflow. The agent
// is asked for content, and for meta that fits M.
func Handle[W, M any](w *roleworkers.Worker, role workflow.Role[W, M], spec string, opts Options) error {
	handler, err := New(spec, opts)
	if err != nil {
		return fmt.Errorf("role %q: %w", role.Name(), err)
	}
	roleworkers.Play(w, role, handler)
	return nil
}

func newHandler(spec string, opts Options) (roleworkers.Handler, error) {
	name, rest, colon := strings.Cut(spec, ":")
	rest = strings.TrimSpace(rest)
	switch c := codingAgents[name]; {
	case c != nil && colon && rest == "":
		return nil, fmt.Errorf("%q names no model: use %s or %[2]s:MODEL", spec, name)
	case c != nil:
		if err := checkModel(rest); err != nil {
			return nil, err
		}
		role := task.Role{Name: name, Prompt: opts.Prompt, Model: rest, Models: opts.Models, Aliases: c.aliases, Dir: opts.Dir}
		return role.Handler(c.asker(name, opts)), nil
	case name == "anthropic", name == "openai":
		return model.New(spec, model.Options{Prompt: opts.Prompt, Models: opts.Models, Dir: opts.Dir})
	case name == "exec":
		argv, err := program.Split(rest)
		if rest == "" || err == nil && len(argv) == 0 {
			return nil, fmt.Errorf("%q names no program: use exec:PROGRAM ARGS", spec)
		}
		if err != nil {
			return nil, fmt.Errorf("agent %q: %w", spec, err)
		}
		return prompted(opts.Prompt, program.Role(argv)), nil
	}
	return nil, fmt.Errorf("unknown agent %q: use %s", spec, Choices)
}

// prompted gives a program the role's instructions.
func prompted(prompt string, next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		own := *req
		if len(req.Messages) > 0 {
			own.Prompt = cmp.Or(prompt, req.Prompt)
		}
		return next.Handle(ctx, &own)
	})
}

// within resolves a call's cwd option against dir, for all that comes after.
func within(dir string, next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		cwd := gjson.GetBytes(req.Options, "cwd")
		if here, _ := os.Getwd(); here == dir || req.Dir != "" || filepath.IsAbs(cwd.Str) || cwd.Type != gjson.String && cwd.Type != gjson.Null {
			return next.Handle(ctx, req)
		}
		own := *req
		var err error
		if own.Options, err = sjson.SetBytes(req.Options, "cwd", filepath.Join(dir, cwd.Str)); err != nil {
			return roleworkers.Response{}, err
		}
		return next.Handle(ctx, &own)
	})
}

// choices are a role's agents, in the order in which they are tried. Each has a dispatch of
// its own, so its cost, transcript and edits stay apart from the next one's.
type choices []choice

type choice struct {
	spec string
	roleworkers.Handler
}

func (c choices) Handle(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	last := len(c) - 1
	at := min(max(req.Fallback, 0), last)
	res, err := c[at].Handle(ctx, req)
	res.Agent = secret.Known().Message(c[at].spec)
	if err != nil && at < last && ctx.Err() == nil {
		res.Fallback = fault.Unavailable(err)
	}
	return res, err
}
