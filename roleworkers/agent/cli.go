package agent

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/workflow"
)

// A cli is a coding agent's program, which reads a prompt on standard input and
// prints one JSON event on each line.
type cli struct {
	program string
	// install and login tell a person how to do each.
	install, login string
	aliases        map[string]string
	// adapt prepares a run. What it passes to the agent in the agent's own way, it
	// clears in the run's system and schema.
	adapt func(r *run) adapter
}

// An adapter starts one run of an agent, and reads what the agent reports.
type adapter struct {
	args  []string
	event func(gjson.Result)
	// stderr, if set, reads a line of standard error, and reports whether to hide it.
	stderr func(line string) bool
	// exited, if set, is called when the process is gone, however it ended.
	exited func()
}

var (
	// A model's name comes from the bus and goes into argv.
	modelName     = regexp.MustCompile(`^(\w[\w.:/@+=,\[\] -]{0,200})?$`)
	schemaRefused = regexp.MustCompile(`(?i)invalid_json_schema|invalid schema|input_schema|--json-schema`)
)

func checkModel(name string) error {
	if !modelName.MatchString(name) {
		return fmt.Errorf("%q is not a model's name", text.Head(name, 200))
	}
	return nil
}

func (c *cli) asker(name string, opts Options) task.Asker {
	return func(ctx context.Context, t *task.Task, misses []task.Miss) (task.Reply, error) {
		if err := checkModel(t.Model); err != nil {
			return task.Reply{}, workflow.Permanent(err)
		}
		tools, err := checkTools(t.Tools)
		if err != nil {
			return task.Reply{}, workflow.Permanent(err)
		}
		base := run{Task: t, cli: c, name: name, access: opts.Access, hasFallback: len(opts.Fallback) > 0, keepSession: opts.Session && len(misses) == 0, tools: tools, prompt: t.Prompt, system: t.System}
		base.lowerAccess()
		if len(misses) > 0 {
			// A repair is a new process, which must not do the work a second time.
			base.access, base.repair, base.prompt = Read, true, repairPrompt(t.Prompt, misses)
		}
		if t.Format != nil {
			base.schema = t.Format.Instructions()
		}
		r, err := base.resume(ctx)
		if r == nil {
			r = new(base)
			err = r.execute(ctx)
		}
		if err != nil && t.Format != nil && r.outputTokens() == 0 && schemaRefused.MatchString(err.Error()) {
			t.Notice("The schema was refused; asking again with it in the prompt only.")
			r = new(base)
			r.schemaInPrompt = true
			err = r.execute(ctx)
		}
		return task.Reply{Text: r.answer, Tokens: slices.Collect(maps.Values(r.spent)), Session: r.sessionName()}, err
	}
}

func repairPrompt(prompt string, misses []task.Miss) string {
	return "The task below has been done, and must not be done again. Only the form of its answer is wrong.\n\n" +
		task.Enclose("task", prompt) + "\n\n" + task.Enclose("answer", misses[0].Text) + "\n\n" + misses[len(misses)-1].Complaint()
}

// option returns a flag with its value, or nothing if there is no value.
func option(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag, value}
}
