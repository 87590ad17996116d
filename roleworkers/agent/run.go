package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A run is one process of a coding agent.
type run struct {
	*task.Task
	*cli
	name   string
	access Access
	tools  task.Tools
	repair bool
	// hasFallback says that another agent can answer if this one cannot.
	hasFallback bool
	// These three make up standard input.
	system, prompt, schema string
	// schemaInPrompt is set after the provider has refused the schema.
	schemaInPrompt bool
	env            []string
	temp           string
	// readable, if set, is a folder outside its own that the agent must be able to read.
	readable string
	// keepSession has the agent save its conversation, and resumeID go on with one.
	// That one was held in another folder if moved is set.
	keepSession, moved bool
	resumeID           string

	// The rest is what the agent reported.
	answer, sessionID string
	// sessionTotal is what an agent that counts over a whole session has reported for it.
	sessionTotal price.Tokens
	// calls describes each call of a tool, by its ID.
	calls map[string]string
	// spent has an entry for each reply, or else for each model.
	spent map[string]price.Tokens
	// finished is set by the event that ends a run, well or badly.
	finished bool
	fault    fault.Fault
	// abort, if set, stops the program or keeps it from starting.
	abort error
}

var (
	// errMissed stops an agent that would go on missing its schema.
	errMissed = errors.New("the answer does not fit the schema")

	unknownFlag = regexp.MustCompile(`(?i)unknown (option|argument)|unexpected argument`)

	// An agent inherits neither the worker's credentials, nor what another agent
	// sets for the programs that it starts.
	notInherited = strings.Fields(`RONDO_NATS RONDO_WEB_TOKEN AI_AGENT CURSOR_AGENT
		CLAUDECODE CLAUDE_PID CLAUDE_EFFORT CLAUDE_PROJECT_DIR CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH CLAUDE_CODE_SSE_PORT
		CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SESSION_ATTENDED
		CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS
		CODEX_CI CODEX_THREAD_ID CODEX_SESSION_ID CODEX_TOOL_CALL_ID CODEX_PERMISSION_PROFILE CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED
		GEMINI_CLI GEMINI_CLI_NO_RELAUNCH GEMINI_CLI_IDE_WORKSPACE_PATH
		PI_CODING_AGENT PI_SESSION_ID PI_SESSION_FILE PI_PROVIDER PI_MODEL PI_REASONING_LEVEL`)
)

func (r *run) execute(ctx context.Context) error {
	defer func() { _ = os.RemoveAll(r.temp) }()
	r.calls, r.spent = map[string]string{}, map[string]price.Tokens{}
	r.writeLongMessages()
	prompt := r.prompt
	agent := r.adapt(r)
	if r.abort != nil {
		return r.abort
	}
	r.Record(schemas.Entry{Type: schemas.EntryPrompt, Name: r.name, Text: prompt})
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := newOutput(r, agent, stop)
	exit, err := program.Command{
		Argv: append([]string{r.program}, agent.args...), Dir: r.Dir, Env: slices.Concat(notInherited, r.Env, r.env),
		Stdin: strings.NewReader(r.input()), Stdout: &out.stdout, Stderr: &out.stderr,
	}.Run(ctx)
	printed := out.close()
	if agent.exited != nil {
		agent.exited()
	}
	if e, ok := errors.AsType[*workflow.Error](err); ok && exit.Code == -1 && e.Outcome == schemas.OutcomeMisconfigured {
		return fault.Mark(fmt.Errorf("%w (to install %s: %s)", err, r.name, r.install), fault.ErrUnreachable)
	}
	if r.finished && err != nil && ctx.Err() != nil {
		// It was stopped after its last event, so how it exited says nothing.
		exit, err = program.Exit{}, nil
	}
	if out.events > 0 && !r.finished {
		r.Log("%s ended before its final report, so its usage is unknown beyond what it had reported", r.name)
	}
	switch {
	case errors.Is(r.abort, errMissed):
		return nil
	case err != nil || r.abort != nil:
		return cmp.Or(r.abort, err)
	}
	return r.failure(exit, printed)
}

// writeLongMessages gives the agent the whole of each message that its prompt cuts. They have
// a folder to themselves, since an agent that may read it may also write there.
func (r *run) writeLongMessages() {
	for _, file := range r.Files {
		path := r.file(filepath.Join("messages", file.Name), file.Text)
		if r.readable == "" {
			r.readable, r.prompt = filepath.Dir(path), r.prompt+"\n\nYou can read or search the whole of each text that was cut:"
		}
		r.prompt += "\n" + path
	}
}

func (r *run) input() string {
	input := r.prompt
	if r.system != "" && r.resumeID == "" { // A session has had it.
		input = r.system + "\n\n" + input
	}
	if r.schema != "" {
		input += "\n\n" + r.schema
	}
	// Agents take a leading slash for one of their own commands.
	if strings.HasPrefix(strings.TrimLeft(strings.TrimSpace(input), "\ufeff"), "/") {
		input = "The task:\n\n" + input
	}
	return input
}

// failure is nil if the run ended well.
func (r *run) failure(exit program.Exit, printed string) error {
	switch {
	case r.fault.Message != "":
	case exit.Signal != "":
		// What it had printed is not why it ended, however like a provider's error.
		return fmt.Errorf("%s: ended with %s: %s", r.name, exit.Signal, cmp.Or(printed, "it printed no reason"))
	case exit.Code != 0:
		r.fault.Message = fmt.Sprintf("ended with exit code %d: %s", exit.Code, cmp.Or(printed, "it printed no reason"))
		if r.outputTokens() == 0 && (exit.Code == 127 || unknownFlag.MatchString(printed)) {
			return workflow.Misconfigured(fmt.Errorf("%s %s; update it: %s", r.name, r.fault.Message, r.install))
		}
	case !r.finished:
		r.fault.Message = "ended with no final answer. " + printed
	default:
		return nil
	}
	r.fault.Message = strings.TrimSpace(r.fault.Message)
	return r.fault.Err(r.name, fault.Fixes{
		Key:    r.login,
		Model:  fmt.Sprintf("name a model that %s has, as in %[1]s:MODEL", r.name),
		Server: fmt.Sprintf("check the network, and the server that %s is set to use", r.name),
	})
}

// add counts tokens that no later event repeats.
func (r *run) add(used price.Tokens) { r.spent[strconv.Itoa(len(r.spent))] = used }

// replied is add for the tokens of a reply that has just ended.
func (r *run) replied(used price.Tokens) {
	r.add(used)
	if used != (price.Tokens{Model: used.Model}) {
		r.Record(r.ModelCall(used, false))
	}
}

func (r *run) outputTokens() (n int64) {
	for _, used := range r.spent {
		n += used.Output
	}
	return n
}

// stopped fails the run unless its last reply ended for a reason that means done.
func (r *run) stopped(reason string) {
	switch strings.ToLower(reason) {
	case "", "stop", "end_turn", "stop_sequence":
	case "max_tokens", "length":
		r.fault.Message = "the reply was cut off at the limit on tokens"
	case "refusal":
		r.fault.Message = "the model refused"
	default:
		r.fault.Message = "the reply ended early: " + text.Head(reason, 100)
	}
}

// file writes a file that lasts as long as the run, and returns its path.
func (r *run) file(name, content string) string {
	if r.temp == "" && r.abort == nil {
		r.temp, r.abort = os.MkdirTemp("", "rondo-agent-")
	}
	path := filepath.Join(r.temp, name)
	if r.abort == nil {
		r.abort = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return path
}
