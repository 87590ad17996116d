package tui

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// Ask asks a person for the result of a waiting step, a line at a time, until it
// fits the step's schema. Meta is nil if the step has none. It returns io.EOF if
// the input ends, and ctx's error if that does; a read of in is then left pending.
func Ask(ctx context.Context, in io.Reader, w io.Writer, t *client.Thread, step client.Step) (content string, meta json.RawMessage, err error) {
	a := &asker{in: bufio.NewReader(in), w: w}
	if n := len(t.Messages); t.Kind != schemas.KindScript && n == 1 {
		a.section("The prompt:", t.Messages[0].Content)
	} else if t.Kind != schemas.KindScript && n > 1 {
		m := t.Messages[n-1]
		a.section(role(m.Role)+" said:", join("\n", strings.TrimRight(m.Content, "\n"), indentedOrNothing(m.Meta)))
	}
	a.add("")
	a.question(&step, " (Ctrl-D leaves it waiting)")
	if !blank(step.Schema) {
		meta, err = a.meta(ctx, step.Schema)
	}
	const more = `end a line with \ for another`
	switch {
	case err != nil || !wantsContent(t, &step):
	case blank(meta):
		content, err = a.text(ctx, "answer", more)
	default:
		content, err = a.text(ctx, "message", "optional; "+more)
	}
	return content, meta, err
}

// An asker prints its page before each prompt.
type asker struct {
	page
	in *bufio.Reader
	w  io.Writer
}

func (a *asker) meta(ctx context.Context, schema json.RawMessage) (json.RawMessage, error) {
	fields, object := fieldsOf(schema)
	for {
		var parts []string
		for _, f := range fields {
			value, err := a.value(ctx, f)
			if err != nil {
				return nil, err
			}
			parts = append(parts, when(value != "", when(object, text.JSON(f.name)+":")+value))
		}
		meta := when(object, "{") + join(",", parts...) + when(object, "}")
		err := validate.Validate(string(schema), meta)
		if err == nil {
			return json.RawMessage(meta), nil
		}
		a.hang("  "+mark(client.StepFailed)+" ", err.Error())
		// The schema asks for more than its fields say, so it is shown, and asked for whole.
		a.hang("  "+faint("schema: "), indented(schema))
		fields, object = []field{{name: "answer"}}, false
	}
}

// value asks until it has JSON that fits, or nothing for an optional field.
func (a *asker) value(ctx context.Context, f field) (string, error) {
	a.block("", f.schema.Get("description").Str)
	for {
		typed, err := a.text(ctx, line(f.name), f.hint()+when(f.optional, "; optional"))
		if typed = strings.TrimSpace(typed); err != nil || typed == "" && f.optional {
			return "", err
		}
		value, err := f.parse(typed)
		if err == nil {
			return value, nil
		}
		a.hang("  "+mark(client.StepFailed)+" ", err.Error())
	}
}

// text reads a line, and further ones for as long as they end with a backslash.
func (a *asker) text(ctx context.Context, label, hint string) (all string, err error) {
	a.print(a.w)
	a.page = nil
	for prompt := fmt.Sprintf("%s %s: ", bold(label), faint("("+hint+")")); ; prompt = faint("> ") {
		write(a.w, prompt)
		typed, err := a.readLine(ctx)
		if err != nil {
			write(a.w, "\n")
			return "", err
		}
		typed, more := strings.CutSuffix(typed, `\`)
		if all += typed; !more {
			return text.Valid(all), nil
		}
		all += "\n"
	}
}

func (a *asker) readLine(ctx context.Context) (string, error) {
	var typed string
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = a.in.ReadString('\n') // A terminal gives one line a read, so later ones stay unread.
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		return strings.TrimRight(typed, "\r\n"), err
	}
}
