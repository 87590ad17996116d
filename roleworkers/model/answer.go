package model

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// An answer gathers the body of a 2xx response as it arrives.
type answer struct {
	live     io.Writer
	streamed bool
	text     strings.Builder
	usage    workflow.Usage
	// ended is set once the whole body is known to be there.
	ended               bool
	stopReason, refusal string
	// problem is the JSON of an error that the body held.
	problem string
}

func (a *answer) add(s string) {
	a.text.WriteString(s)
	_, _ = io.WriteString(a.live, s)
}

// noteCost reads a usage object, whose figures are totals so far. Neither provider
// reports a cost there, but gateways such as OpenRouter do.
func (a *answer) noteCost(usage gjson.Result) {
	a.usage.CostUSD = max(a.usage.CostUSD, usage.Get("cost").Num)
}

// readBody passes each event of a stream to read, or the one object of a plain
// reply. It goes by the first byte, since content types are too often wrong.
func (a *answer) readBody(from io.Reader, read func(*answer, gjson.Result)) error {
	take := func(data string) error {
		if err := schemas.CheckJSON("the reply", []byte(data)); err != nil {
			return err
		}
		event := gjson.Parse(data)
		if read(a, event); event.Get("error").Type != gjson.Null {
			a.problem = data
		}
		return schemas.CheckSize("the reply", a.text.Len())
	}
	body := bufio.NewReader(from)
	first, err := body.Peek(1)
	for ; err == nil && len(bytes.TrimSpace(first)) == 0; first, err = body.Peek(1) {
		_, _ = body.Discard(1)
	}
	if err != nil {
		return err
	}
	if a.streamed = first[0] != '{'; !a.streamed {
		data, err := io.ReadAll(io.LimitReader(body, schemas.MaxContent+1))
		if err == nil {
			err = take(string(data))
		}
		a.ended = err == nil
		return err
	}
	// The added blank line ends a last event that lacks its own.
	for event, err := range sse.Read(io.MultiReader(body, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: schemas.MaxContent}) {
		switch data := strings.TrimSpace(event.Data); {
		case data == "[DONE]":
			a.ended = true
		case event.Type == "error":
			a.problem = cmp.Or(data, "the server gave no reason")
		case data != "" && event.Type != "ping":
			err = take(data)
		}
		if err != nil || a.ended || a.problem != "" {
			return err
		}
	}
	return nil
}

// judge says what was wrong with a reply, given the error of reading it.
func (p provider) judge(a *answer, err error, contentType string) error {
	switch {
	case a.problem != "":
		return fault.Fault{Message: "the reply broke off: " + describe(a.problem)}.Err(p.name, p.fixes)
	case errors.Is(err, schemas.ErrLimit):
		return workflow.Permanent(fmt.Errorf("%s: %w", p.name, err))
	case a.refusal != "" || a.stopReason == "content_filter":
		return fmt.Errorf("%s: the model refused: %s", p.name, text.Head(cmp.Or(a.refusal, "a content filter stopped the reply"), 1000))
	case slices.Contains([]string{"length", "max_tokens", "model_context_window_exceeded", "pause_turn"}, a.stopReason):
		return fmt.Errorf("%s: the reply was cut off at a limit (%s); ask for less in one call", p.name, a.stopReason)
	case a.stopReason == "error" || a.stopReason == "abort":
		return fmt.Errorf("%s: the reply broke off: the server ended it with %s", p.name, a.stopReason)
	case a.stopReason != "" || a.ended:
		return nil
	case strings.Contains(contentType, "html"):
		return workflow.Misconfigured(fmt.Errorf("%s: the server answered with a web page; %s", p.name, p.fixes.Server))
	}
	return fmt.Errorf("%s: the reply broke off before its end: %w", p.name, cmp.Or(err, io.ErrUnexpectedEOF))
}

// textOf returns the text of a message's content, which is a string or a list of parts.
func textOf(content gjson.Result) string {
	text := content.Str
	for _, part := range content.Get(`#(type=="text")#.text`).Array() {
		text += part.Str
	}
	return text
}

// describe returns an error body's message and codes.
func describe(body string) string {
	problem := gjson.Parse(body)
	if problem.IsArray() {
		problem = problem.Get("0")
	}
	if inner := problem.Get("error"); inner.Exists() {
		problem = inner
	}
	var codes []string
	for _, path := range []string{"type", "code", "param", "details.error_code"} {
		if code := problem.Get(path).String(); code != "" && !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	message := strings.TrimSpace(cmp.Or(problem.Get("message").Str, problem.Str, body))
	if len(codes) > 0 {
		message += " (" + strings.Join(codes, ", ") + ")"
	}
	return message
}
