package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A cli is a coding agent's program, which reads a prompt on standard input and
// prints one JSON event on each line.
type cli struct {
	program string
	// install and login tell a person how to do each.
	install, login string
	aliases        map[string]string
	// stderr, if set, finds in standard error what the events leave out.
	stderr func(r *run, end string)
	// start returns the arguments for a run, and what reads its events. What it
	// passes on in its own way, it takes out of the run's system and schema.
	start func(r *run) (args []string, read func(event gjson.Result))
}

// A run is one process of a coding agent.
type run struct {
	*task.Task
	name   string
	access Access
	// What is left in these two goes into the prompt.
	system, schema string
	// plain tells start that the provider refused the schema.
	plain bool
	env   []string
	temp  string

	// The rest is what the events said.
	answer   string
	usage    workflow.Usage
	finished bool
	fault    fault.Fault
	// abort, if set, stops the program or keeps it from starting.
	abort error
}

var (
	// errMissed stops an agent that would go on missing its schema.
	errMissed = errors.New("the answer does not fit the schema")

	// A model's name comes from the bus and goes into argv.
	modelName     = regexp.MustCompile(`^(\w[\w.:/@+=,\[\] -]{0,200})?$`)
	schemaRefused = regexp.MustCompile(`(?i)invalid_json_schema|invalid schema|input_schema|--json-schema`)
	unknownFlag   = regexp.MustCompile(`(?i)unknown (option|argument)|unexpected argument`)
)

func checkModel(name string) error {
	if !modelName.MatchString(name) {
		return fmt.Errorf("%q is not a model's name", text.Head(name, 200))
	}
	return nil
}

func (c *cli) asker(name string, access Access) task.Asker {
	return func(ctx context.Context, t *task.Task, misses []task.Miss) (task.Reply, error) {
		if err := checkModel(t.Model); err != nil {
			return task.Reply{}, workflow.Permanent(err)
		}
		base, prompt := run{Task: t, name: name, access: access, system: t.System}, t.Prompt
		switch {
		case len(misses) > 0:
			// A repair is a new process, which must not do the work a second time.
			base.access, prompt = Read, repairPrompt(t.Prompt, misses[len(misses)-1])
		case t.NoCommands && t.NoEdits, t.NoEdits && access == Write:
			base.access = Read
		case t.NoCommands && access == Full:
			base.access = Write
		}
		if t.Format != nil {
			base.schema = t.Format.Instructions()
		}
		r := base
		err := c.run(ctx, &r, prompt)
		if err != nil && t.Format != nil && r.usage.IsZero() && schemaRefused.MatchString(err.Error()) {
			t.Output.Line("The schema was refused; asking again with it in the prompt only.")
			r = base
			r.plain = true
			err = c.run(ctx, &r, prompt)
		}
		return task.Reply{Text: r.answer, Usage: r.usage}, err
	}
}

func repairPrompt(prompt string, miss task.Miss) string {
	return "The task below has been done, and must not be done again. Only the form of its answer is wrong.\n\n" +
		"<task>\n" + prompt + "\n</task>\n\n<answer>\n" + miss.Text + "\n</answer>\n\n" + miss.Complaint()
}

func (c *cli) run(ctx context.Context, r *run, prompt string) error {
	defer func() { _ = os.RemoveAll(r.temp) }()
	args, read := c.start(r)
	if r.abort != nil {
		return r.abort
	}
	if r.system != "" {
		prompt = r.system + "\n\n" + prompt
	}
	if r.schema != "" {
		prompt += "\n\n" + r.schema
	}
	events := &events{run: r, read: read, other: text.Tail{Limit: schemas.MaxOutput}}
	exit, err := program.Command{
		Argv: append([]string{c.program}, args...), Dir: r.Dir,
		Env:   append([]string{"RONDO_NATS", "RONDO_WEB_TOKEN"}, r.env...), // They hold the worker's credentials.
		Stdin: strings.NewReader(prompt), Stdout: events, Stderr: r.Output,
	}.Run(ctx)
	events.endLine()
	if c.stderr != nil {
		c.stderr(r, exit.Stderr)
	}
	if e, ok := errors.AsType[*workflow.Error](err); ok && e.Outcome == schemas.OutcomeMisconfigured {
		return workflow.Misconfigured(fmt.Errorf("%w (to install %s: %s)", err, r.name, c.install))
	}
	printed := text.End(strings.TrimSpace(r.Output.Keys.Message(events.other.String()+exit.Stderr)), 2000)
	switch {
	case errors.Is(r.abort, errMissed):
		return nil
	case err != nil:
		return err
	case r.fault.Message != "":
	case exit.Signal != "":
		// What it had printed is not why it ended, however like a provider's error.
		return fmt.Errorf("%s: ended with %s: %s", r.name, exit.Signal, cmp.Or(printed, "it printed no reason"))
	case exit.Code != 0:
		r.fault.Message = fmt.Sprintf("ended with exit code %d: %s", exit.Code, cmp.Or(printed, "it printed no reason"))
		if r.usage.IsZero() && (exit.Code == 127 || unknownFlag.MatchString(exit.Stderr)) {
			return workflow.Misconfigured(fmt.Errorf("%s %s; update it: %s", r.name, r.fault.Message, c.install))
		}
	case !r.finished:
		r.fault.Message = "ended with no final answer. " + printed
	default:
		return nil
	}
	r.fault.Message = strings.TrimSpace(r.fault.Message)
	return r.fault.Err(r.name, fault.Fixes{
		Key:    c.login,
		Model:  fmt.Sprintf("name a model that %s has, as in %[1]s:MODEL", r.name),
		Server: fmt.Sprintf("check the network, and the server that %s is set to use", r.name),
	})
}

// file writes a file that lasts as long as the run, and returns its path.
func (r *run) file(name, content string) string {
	if r.temp == "" && r.abort == nil {
		r.temp, r.abort = os.MkdirTemp("", "rondo-agent-")
	}
	path := filepath.Join(r.temp, name)
	if r.abort == nil {
		r.abort = os.WriteFile(path, []byte(content), 0o600)
	}
	return path
}

// option returns a flag with its value, or nothing if there is no value.
func option(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag, value}
}
