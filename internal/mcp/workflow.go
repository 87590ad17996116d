package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

// inlinePath stands for a script that came as source, in the positions of errors.
const inlinePath = "script.js"

func (s *server) workflow(c *call) (*sdk.CallToolResult, error) {
	in := c.arguments
	var w client.Workflow
	var err error
	// Some models fill in every parameter, so an empty one is none.
	switch source, name, resume := in.Script != "", in.Name != "", in.Resume != ""; {
	case source && !name && !resume:
		w, err = parse(in.Script)
	case name && !source && !resume:
		w, err = s.load(in.Name)
	case resume && !source && !name:
		return s.resume(c)
	default:
		err = errors.New("give exactly one of script (source), name (a saved workflow) and resume (a thread's ID)")
	}
	if err != nil {
		return nil, err
	}

	opts := client.StartOptions{Limits: s.Limits, Dialect: s.Dialect, Workspace: s.Workspace}
	var prompt string
	prompt, opts.Args = promptAndArgs(w, in)
	return s.run(c, func(ctx context.Context, r runner.Runner) (*runner.Run, error) { return r.Start(ctx, w, prompt, opts) })
}

// promptAndArgs takes args for the prompt of a workflow file, unless they can be its inputs.
func promptAndArgs(w client.Workflow, in arguments) (string, json.RawMessage) {
	args := unwrap(in.Args)
	if w.File == nil {
		return in.Prompt, args
	}
	switch given := gjson.ParseBytes(args); {
	case given.String() == "", given.Raw == "{}":
		return in.Prompt, nil
	case in.Prompt != "", given.IsObject() && w.File.InputSchema != "":
		return in.Prompt, json.RawMessage(coerce(gjson.Parse(w.File.InputSchema), given))
	}
	return gjson.ParseBytes(in.Args).String(), nil
}

func parse(source string) (client.Workflow, error) {
	w, err := decide.LoadText(inlinePath, source)
	if err != nil {
		return client.Workflow{}, fmt.Errorf("%w\nNothing was started. Fix the script, and call again", err)
	}
	return w, nil
}

// load returns a saved workflow, or the one at a path.
func (s *server) load(name string) (client.Workflow, error) {
	path, err := decide.Find(name, s.Setup.Dir)
	switch kind := client.KindOf(name); {
	case err == nil:
		return client.Load(path)
	case kind == schemas.KindGo:
		return client.Workflow{}, err
	case kind == schemas.KindFile && s.Setup.Access != roles.Full:
		return client.Workflow{}, fmt.Errorf("%s is not a saved workflow, and a workflow file can run any command, which takes "+
			"--access full; ask the user to save it in .rondo/workflows, or to run it with: rondo run %[1]s", name)
	}
	return client.Load(name)
}

func (s *server) resume(c *call) (*sdk.CallToolResult, error) {
	// With no limits here the thread keeps its own, which the server's might exceed.
	res, err := s.run(c, func(ctx context.Context, r runner.Runner) (*runner.Run, error) {
		return r.Resume(ctx, c.thread, client.Limits{})
	})
	if args := string(c.arguments.Args); err == nil && args != "" && args != "null" && args != `""` {
		res.Content = append(res.Content, &sdk.TextContent{Text: "args were ignored: a thread keeps those that it began with."})
	}
	return res, err
}

// writeWait bounds a write to the log that the end of a call must not cut short.
const writeWait = 30 * time.Second

// run calls begin, which continues or forks the call's thread, or starts one. It
// reports the thread once that has stopped.
func (s *server) run(c *call, begin func(context.Context, runner.Runner) (*runner.Run, error)) (*sdk.CallToolResult, error) {
	if err := context.Cause(c.ctx); err != nil {
		return nil, err
	}
	machine := &runner.Machine{Bus: c.bus, Setups: s.Setups, Given: s.Setup, Handlers: s.handlers}
	if c.thread != nil {
		if err := s.checkPlace(c.thread); err != nil {
			return nil, err
		}
		machine.Given.Access = "" // The thread keeps its own, which s.handlers may lower.
	}
	// A write that was cut short might land all the same, and leave a thread that
	// nobody cancels.
	writing, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), writeWait)
	defer cancel()
	run, err := begin(writing, runner.Runner{Client: c.client, Machine: machine})
	if err != nil {
		return nil, err
	}
	defer run.Close()
	progress := startProgress(c.notify)
	defer progress.close()
	t, err := run.Follow(c.ctx, progress.update)
	if err != nil {
		return nil, fmt.Errorf("%w\nTo go on, call workflow with {\"resume\": %q}", err, run.ID)
	}
	return report(t), nil
}
