package model

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// A prompt of over minCutPrompt bytes has at least one token for each
	// maxBytesPerToken of them, unless the server dropped a part of it.
	minCutPrompt     = 32_000
	maxBytesPerToken = 16
)

var (
	// doneReasons are what servers say of a model that ended its reply by itself.
	doneReasons = []string{"stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete"}
	// errorLine is how llama.cpp and others end a stream that failed. It is no field of
	// server-sent events, so their parser skips it.
	errorLine = regexp.MustCompile(`(?m)^(?:error:(.*)|\{\s*"error"\s*:.*)`)
)

// An answer gathers the body of a 2xx response as it arrives.
type answer struct {
	live            io.Writer
	streamed        bool
	text, reasoning strings.Builder
	used            price.Tokens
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

// count takes in a usage object and its tokens. They are totals so far, and a later
// object may leave some out.
func (a *answer) count(usage gjson.Result, tokens price.Tokens) {
	u := &a.used
	if tokens.Input > 0 {
		u.Input = tokens.Input // It shrinks when only the last object tells what was cached.
	}
	u.Output, u.CacheRead, u.CacheWrite = max(u.Output, tokens.Output), max(u.CacheRead, tokens.CacheRead), max(u.CacheWrite, tokens.CacheWrite)

	// Neither provider reports a cost, but gateways such as OpenRouter do. With the
	// user's own key for the model's provider, that cost is only the gateway's fee.
	cost, upstream := usage.Get("cost"), usage.Get("cost_details.upstream_inference_cost").Num
	switch ownKey := usage.Get("is_byok").Bool(); {
	case cost.Type != gjson.Number || cost.Num < 0 || cost.Num+upstream > math.MaxInt32:
	case !ownKey:
		u.CostUSD, u.Free = max(u.CostUSD, cost.Num), true
	case upstream > 0:
		u.CostUSD = cost.Num + upstream
	}
}

// tokens returns what the reply used, under the name by which it has a price.
func (a *answer) tokens(t *task.Task) price.Tokens {
	used := a.used
	// A name that has none may be an alias for the model that the server names.
	if t.Prices.Has(t.Model) || !t.Prices.Has(used.Model) {
		used.Model = t.Model
	}
	// A stream that broke off has not given its last count.
	if a.stopReason == "" && !a.ended && used.Input > 0 {
		used.Output = max(used.Output, int64(a.text.Len()/task.BytesPerToken))
	}
	return used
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
		return schemas.CheckSize("the reply", a.text.Len()+a.reasoning.Len())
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
		if err == nil || json.Valid(data) { // A whole object lacks nothing, however the body ended.
			err = take(string(data))
		}
		a.ended = err == nil
		return err
	}
	end := &text.Tail{Limit: maxErrorBody}
	defer func() {
		if line := errorLine.FindStringSubmatch(end.String()); line != nil {
			a.problem = cmp.Or(a.problem, line[1], line[0])
		}
	}()
	// The added blank line ends a last event that lacks its own.
	for event, err := range sse.Read(io.MultiReader(io.TeeReader(body, end), strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: schemas.MaxContent}) {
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
func (p provider) judge(a *answer, err error, contentType string, promptSize int) error {
	promptTokens := a.used.Input + a.used.CacheRead + a.used.CacheWrite
	switch {
	case a.problem != "":
		return faultIn(0, "the reply broke off:", a.problem).Err(p.name, p.fixes)
	case errors.Is(err, schemas.ErrLimit):
		return workflow.Permanent(fmt.Errorf("%s: %w", p.name, err))
	case a.refusal != "" || a.stopReason == "content_filter":
		return fmt.Errorf("%s: the model refused: %s", p.name, text.Head(cmp.Or(a.refusal, "a content filter stopped the reply"), 1000))
	case slices.Contains([]string{"length", "max_tokens", "model_context_window_exceeded", "pause_turn"}, a.stopReason):
		return fmt.Errorf("%s: the reply was cut off at a limit (%s); ask for less in one call", p.name, a.stopReason)
	case a.stopReason != "" && !slices.Contains(doneReasons, strings.ToLower(a.stopReason)):
		return fmt.Errorf("%s: the reply broke off: the server ended it with %.100q", p.name, a.stopReason)
	case promptSize > minCutPrompt && promptTokens > 0 && promptTokens < int64(promptSize/maxBytesPerToken):
		return fault.Mark(fmt.Errorf("%s: the server cut the prompt, reading only %d tokens of its %d bytes; "+
			"give the model a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or send less", p.name, promptTokens, promptSize), fault.ErrTooLong)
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

// faultIn describes an error's body by its message and codes. Where the response has
// no error status, the body may hold one.
func faultIn(status int, lead, body string) fault.Fault {
	problem := gjson.Parse(body)
	if problem.IsArray() {
		problem = problem.Get("0")
	}
	if inner := problem.Get("error"); inner.Exists() {
		problem = inner
	}
	var codes []string
	for _, code := range problem.Get(`[type,code,status,status_code,param,details.error_code,details.#.violations.#.quotaId,metadata.raw]|@flatten:{"deep":true}`).Array() {
		if n := int(code.Int()); status == 0 && n >= 400 && n < 600 {
			status = n
		}
		if code.String() != "" && !slices.Contains(codes, code.String()) {
			codes = append(codes, code.String())
		}
	}
	if delay := problem.Get("details.#(retryDelay).retryDelay").Str; delay != "" {
		codes = append(codes, "retry in "+delay)
	}
	if at := problem.Get("[resets_at,metadata.headers.X-RateLimit-Reset].0"); at.Exists() {
		codes = append(codes, "resets_at="+at.String())
	} else if wait := problem.Get("resets_in_seconds"); wait.Exists() {
		codes = append(codes, "resets in "+wait.String()+"s")
	}
	message := cmp.Or(problem.Get("message").Str, problem.Str, strings.TrimSpace(body), http.StatusText(status))
	if len(codes) > 0 {
		message += " (" + strings.Join(codes, ", ") + ")"
	}
	return fault.Fault{Status: status, Message: lead + " " + message}
}
