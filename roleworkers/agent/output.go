package agent

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// exitGrace is how long an agent may take to exit after its last event.
const exitGrace = 5 * time.Second

// An output hands an agent's two streams to its adapter, one line at a time.
type output struct {
	stdout, stderr lineWriter

	mu     sync.Mutex
	run    *run
	agent  adapter
	events int
	// other is the end of what was no event.
	other text.Tail
	// lingering stops the process. It runs from the last event.
	lingering *time.Timer
}

func newOutput(r *run, agent adapter, stop func()) *output {
	o := &output{run: r, agent: agent, lingering: time.AfterFunc(math.MaxInt64, stop), other: text.Tail{Limit: schemas.MaxOutput}}
	o.stdout.read, o.stderr.read = o.readStdout, o.readStderr
	return o
}

func (o *output) readStdout(line []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	wasFinished := o.run.finished
	switch line = bytes.TrimSpace(line); {
	case o.run.abort != nil:
	case bytes.HasPrefix(line, []byte("{")) && schemas.CheckJSON("an event", line) == nil:
		o.events++
		o.agent.event(gjson.Parse(string(line)))
	default:
		o.show(string(line))
	}
	if !o.run.finished {
		o.lingering.Stop()
	} else if !wasFinished {
		o.lingering.Reset(exitGrace)
	}
	return o.run.abort
}

func (o *output) readStderr(line []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := strings.TrimRight(string(line), "\r\n"); o.agent.stderr == nil || !o.agent.stderr(s) {
		o.show(s)
	}
	return o.run.abort
}

func (o *output) show(line string) {
	if line != "" {
		line = o.run.Output.Keys.Message(line)
		_, _ = fmt.Fprintln(&o.other, line)
		o.run.Output.Line(text.Head(line, 2000))
		o.run.RecordText(schemas.EntryOutput, line+"\n")
	}
}

// close reads any unended lines, and returns the end of what was no event.
func (o *output) close() string {
	_, _ = o.readStdout(o.stdout.line), o.readStderr(o.stderr.line)
	o.lingering.Stop()
	return text.End(strings.TrimSpace(o.other.String()), 2000)
}

type lineWriter struct {
	read func(line []byte) error
	line []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part...)
		err := schemas.CheckSize("a line of the agent's output", len(w.line))
		if err == nil && part[len(part)-1] == '\n' {
			err, w.line = w.read(w.line), w.line[:0]
		}
		if err != nil {
			w.line = nil
			return 0, err
		}
	}
	return len(p), nil
}

// say shows what the agent said.
func (r *run) say(s string) {
	if s = strings.TrimSpace(s); s != "" {
		r.Output.Line(s)
		r.RecordText(schemas.EntryText, s)
	}
}

// use shows a tool's call. What was said before it is not the answer.
func (r *run) use(id, tool string, args gjson.Result) {
	r.calls[id], r.answer = r.describe(tool, args), ""
	r.Output.Line("> " + r.calls[id])
	r.Record(schemas.Entry{Type: schemas.EntryToolCall, ID: id, Name: tool, Text: args.String()})
}

// returned records what a tool gave back.
func (r *run) returned(id, result string) {
	r.Record(schemas.Entry{Type: schemas.EntryToolResult, ID: id, Text: result})
}

// failed is returned for a tool's error, which it also shows, and logs if denial matches it.
func (r *run) failed(id, problem string, denial *regexp.Regexp) {
	r.Output.Line("! " + r.brief(problem))
	r.Record(schemas.Entry{Type: schemas.EntryToolResult, ID: id, Text: problem, Failed: true})
	if denial != nil && denial.MatchString(problem) {
		r.deny(r.calls[id])
	}
}

// warn shows a failure that the agent goes on after.
func (r *run) warn(s string) {
	r.Output.Line("! " + r.brief(s))
	r.RecordText(schemas.EntryNotice, s)
}

// describe words a tool's call by the argument that tells most.
func (r *run) describe(tool string, args gjson.Result) string {
	detail := args.String()
	for _, name := range []string{"command", "pattern", "file_path", "path", "changes.0.path", "url", "query", "description"} {
		if value := args.Get(name); args.IsObject() && value.Str != "" {
			detail = value.Str
			break
		}
	}
	return strings.TrimSpace(tool + " " + r.brief(detail))
}

// brief returns s as one short line. Keys are hidden first, since half of one
// would no longer be known.
func (r *run) brief(s string) string {
	return text.Head(strings.Join(strings.Fields(r.Output.Keys.Message(text.Head(s, 2000))), " "), 200)
}

// textOf joins the text of a message's content, which is a string or blocks.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var b strings.Builder
	for _, block := range content.Array() {
		if !block.Get("thought").Bool() {
			b.WriteString(block.Get("text").Str)
		}
	}
	return b.String()
}
