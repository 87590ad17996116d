package tui

import (
	"context"
	"encoding/json"
	"errors"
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
	a := &asker{page: newPage(w), in: in, w: w}
	if t.Kind != schemas.KindScript && len(t.Messages) > 0 {
		m := t.Messages[len(t.Messages)-1]
		if len(t.Messages) == 1 {
			a.section("The prompt:", m.Content)
		} else {
			a.section(role(m.Role)+" said:", join("\n", strings.TrimRight(m.Content, "\n"), when(!blank(m.Meta), indented(m.Meta))))
		}
	}
	a.add("", fmt.Sprintf("%s %s %s", a.mark(client.StepWaiting), a.bold(fmt.Sprintf("step %d (%s) asks:", step.Number, name(&step))),
		a.faint("(Ctrl-D leaves it waiting)")))
	if step.Prompt != nil {
		a.block("  ", *step.Prompt)
	}
	if !blank(step.Schema) {
		if meta, err = a.meta(ctx, step.Schema); err != nil {
			return "", nil, err
		}
	}
	if wantsContent(t, &step) {
		label := "answer"
		if len(meta) > len("{}") {
			label = "message"
		}
		content, err = a.text(ctx, label, when(label == "message", "optional; ")+`end a line with \ for another`)
	}
	if err != nil {
		return "", nil, err
	}
	return content, meta, nil
}

type asker struct {
	*page
	in io.Reader
	w  io.Writer
}

func (a *asker) meta(ctx context.Context, schema json.RawMessage) (json.RawMessage, error) {
	fields, object := form(schema)
	for {
		var parts []string
		for _, f := range fields {
			value, err := a.value(ctx, f)
			if err != nil {
				return nil, err
			}
			parts = append(parts, when(value != "", when(object, quote(f.name)+":")+value))
		}
		meta := when(object, "{") + join(",", parts...) + when(object, "}")
		err := validate.Validate(string(schema), meta)
		if err == nil {
			return json.RawMessage(meta), nil
		}
		a.hang("  "+a.mark(client.StepFailed)+" ", err.Error())
		// The schema wants what its fields do not tell, so it is shown, and asked for whole.
		a.hang("  "+a.faint("schema: "), indented(schema))
		fields, object = []field{{name: "answer", schema: schema}}, false
	}
}

// value asks until it has JSON that fits, or nothing for an optional field.
func (a *asker) value(ctx context.Context, f field) (string, error) {
	if f.Description != "" {
		a.add(a.faint(line(f.Description)))
	}
	for {
		typed, err := a.text(ctx, line(f.name), f.hint()+when(f.optional, "; optional"))
		if typed = strings.TrimSpace(typed); err != nil || typed == "" && f.optional {
			return "", err
		}
		value, err := f.parse(typed)
		if err == nil {
			return value, nil
		}
		a.hang("  "+a.mark(client.StepFailed)+" ", err.Error())
	}
}

// text reads a line, and further ones for as long as they end with a backslash.
func (a *asker) text(ctx context.Context, label, hint string) (string, error) {
	a.flush(a.w)
	fmt.Fprintf(a.w, "%s %s: ", a.bold(label), a.faint("("+hint+")"))
	var all string
	for {
		l, err := readLine(ctx, a.in)
		if err != nil {
			fmt.Fprintln(a.w)
			return "", err
		}
		l, more := strings.CutSuffix(l, `\`)
		if all += l; !more {
			return text.Valid(all), nil
		}
		all += "\n"
		fmt.Fprint(a.w, a.faint("> "))
	}
}

// readLine reads a byte at a time, so that what is typed ahead is left for the
// next question.
func readLine(ctx context.Context, in io.Reader) (string, error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	var got []byte
	done := make(chan error, 1)
	go func() {
		b := make([]byte, 1)
		for {
			if _, err := io.ReadFull(in, b); err != nil || b[0] == '\n' {
				done <- err
				return
			}
			got = append(got, b[0])
		}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil && !errors.Is(err, io.EOF) {
			err = fmt.Errorf("reading the answer: %w", err)
		}
		return strings.TrimSuffix(string(got), "\r"), err
	}
}
