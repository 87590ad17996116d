package agent

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// events is an agent's standard output.
type events struct {
	run  *run
	read func(gjson.Result)
	line []byte
	// other is the end of what was not an event.
	other text.Tail
}

func (e *events) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		e.line = append(e.line, part...)
		if err := schemas.CheckSize("a line of "+e.run.name+"'s output", len(e.line)); err != nil {
			e.line = nil
			return 0, err
		}
		if part[len(part)-1] == '\n' {
			e.endLine()
		}
	}
	return len(p), e.run.abort
}

func (e *events) endLine() {
	line := bytes.TrimSpace(e.line)
	switch {
	case len(line) == 0, e.run.abort != nil:
	case line[0] == '{' && schemas.CheckJSON("an event", line) == nil:
		e.read(gjson.Parse(string(line)))
	default:
		_, _ = fmt.Fprintf(&e.other, "%s\n", line)
		e.run.Output.Line(text.Head(e.run.Output.Keys.Message(string(line)), 2000))
	}
	e.line = e.line[:0]
}

// say shows what the agent said.
func (r *run) say(s string) {
	if s = strings.TrimSpace(s); s != "" {
		r.Output.Line(s)
	}
}

// use shows a tool's call.
func (r *run) use(tool string, args gjson.Result) { r.say("> " + r.call(tool, args)) }

// warn shows a failure that the agent goes on after.
func (r *run) warn(s string) { r.say("! " + r.brief(s)) }

// deny logs a call that the agent was not allowed to make.
func (r *run) deny(tool string, args gjson.Result) {
	r.Log("%s was denied a tool with access %s: %s", r.name, r.access, r.call(tool, args))
}

// call describes a tool's call by the argument that tells most.
func (r *run) call(tool string, args gjson.Result) string {
	detail := args.String()
	for _, name := range []string{"command", "pattern", "file_path", "path", "url", "query", "description"} {
		if value := args.Get(name); args.IsObject() && value.Str != "" {
			detail = value.Str
			break
		}
	}
	return strings.TrimSpace(tool + " " + r.brief(detail))
}

// brief returns s as one short line. Keys go first, since half of one would no
// longer be known.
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
		b.WriteString(block.Get("text").Str)
	}
	return b.String()
}

// sum adds up some of an object's numbers.
func sum(object gjson.Result, names ...string) (total int64) {
	for _, name := range names {
		total += object.Get(name).Int()
	}
	return total
}

// stopped fails the run if its last reply ended for one of the wrong reasons.
func (r *run) stopped(reason string) {
	switch reason {
	case "max_tokens", "length":
		r.fault.Message = "the reply was cut off at the limit on tokens"
	case "refusal":
		r.fault.Message = "the model refused"
	}
}
