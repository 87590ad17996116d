package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/form"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// A server's own error may or may not pass. It is tried again this often, and
	// then uses an attempt, where a busy outcome could go round for ever.
	quickRetries = 2
	quickWait    = 250 * time.Millisecond
)

// A provider is one API.
type provider struct {
	name      string
	fixes     fault.Fixes
	maxTokens int64
	// missing, if set, says what must be configured before any request.
	missing string
	// schema picks what to hold the model to, and whether that is strict.
	schema func(*form.Form) (string, bool)
	// send makes one request. It returns only errors of the transport or the SDK.
	send func(context.Context, *query, *answer) error
}

// A query is a request in no provider's terms.
type query struct {
	model, system, effort string
	// turns alternate between the user and the model.
	turns     []string
	schema    string
	strict    bool
	maxTokens int64
	noUsage   bool
}

// An answer gathers a response as it arrives.
type answer struct {
	live     io.Writer
	response *http.Response
	body     *body
	text     strings.Builder
	usage    workflow.Usage
	// finished is set once the model has said that it stopped. The three after it
	// say what was wrong: the limit reached, the refusal, and an error's JSON.
	finished                 bool
	cutOff, refusal, problem string
}

func (a *answer) add(s string) error {
	a.text.WriteString(s)
	_, _ = io.WriteString(a.live, s)
	return schemas.CheckSize("the reply", a.text.Len())
}

// noteCost reads a usage object, whose figures are totals so far. Neither provider
// reports a cost there, but gateways such as OpenRouter do.
func (a *answer) noteCost(usage string) {
	a.usage.CostUSD = max(a.usage.CostUSD, gjson.Get(usage, "cost").Num)
}

func (p provider) ask(ctx context.Context, t *task.Task, misses []task.Miss) (task.Reply, error) {
	q := &query{model: t.Model, system: t.System, effort: t.Effort, turns: []string{t.Prompt}, maxTokens: p.maxTokens}
	if t.Form != nil {
		// Local servers hold a model to a schema without ever showing it.
		q.system = strings.TrimSpace(q.system + "\n\n" + t.Form.Instructions())
		q.schema, q.strict = p.schema(t.Form)
	}
	for _, miss := range misses {
		q.turns = append(q.turns, miss.Text, miss.Complaint())
	}
	for retries := 0; ; {
		a := &answer{live: t.Output}
		err := p.send(ctx, q, a)
		reply := task.Reply{Text: a.text.String(), Usage: a.usage}
		if a.response != nil && a.response.StatusCode < http.StatusMultipleChoices {
			return reply, p.judge(a, err)
		}
		f := refusal(a, err)
		if dropped := q.relax(f); dropped != "" {
			t.Output.Line(fmt.Sprintf("%s; asking again %s.", f.Message, dropped))
			continue
		}
		err = f.Err(p.name, p.fixes)
		_, decided := errors.AsType[*workflow.Error](err)
		switch {
		case a.response == nil:
		case decided:
			return reply, err
		case f.Status < http.StatusInternalServerError && f.Status != http.StatusRequestTimeout && f.Status != http.StatusConflict:
			return reply, workflow.Permanent(err)
		}
		if retries++; retries > quickRetries {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(max(min(f.RetryAfter, time.Minute), quickWait<<retries/2+rand.N(quickWait))):
		}
	}
}

// judge says what was wrong with a response that began well.
func (p provider) judge(a *answer, err error) error {
	switch {
	case a.problem != "":
		return fault.Fault{Message: "the reply broke off: " + describe(a.problem)}.Err(p.name, p.fixes)
	case errors.Is(err, schemas.ErrLimit):
		return workflow.Permanent(fmt.Errorf("%s: %w", p.name, err))
	case a.refusal != "":
		return fmt.Errorf("%s: the model refused: %s", p.name, text.Head(a.refusal, 1000))
	case a.cutOff != "":
		return fmt.Errorf("%s: the reply was cut off at %s; ask for less in one call", p.name, a.cutOff)
	case a.finished:
		return nil
	case strings.Contains(a.response.Header.Get("Content-Type"), "html"):
		return workflow.Misconfigured(fmt.Errorf("%s: the server answered with a web page; %s", p.name, p.fixes.Server))
	}
	return fmt.Errorf("%s: the reply broke off before its end: %w", p.name, cmp.Or(err, io.ErrUnexpectedEOF))
}

// refusal describes a request that got an error status, or no response.
func refusal(a *answer, err error) fault.Fault {
	if a.response == nil {
		return fault.Fault{Message: fmt.Sprint(err)}
	}
	status := a.response.StatusCode
	return fault.Fault{
		Status:     status,
		Message:    fmt.Sprintf("%d %s", status, cmp.Or(describe(a.body.end.String()), http.StatusText(status))),
		RetryAfter: fault.RetryAfter(a.response.Header),
	}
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

var (
	aboutSchema = regexp.MustCompile(`(?i)schema|response_format|output_config\.format|output.format|grammar|structured.output`)
	aboutEffort = regexp.MustCompile(`(?i)effort|support thinking`)
	tokenLimit  = regexp.MustCompile(`max_tokens: \d+ > (\d+)`)
)

// relax takes out of q what a server has refused and a call can do without, and
// says what that was. Such a refusal costs nothing, and no table of what each
// model supports stays true for long.
func (q *query) relax(f fault.Fault) string {
	if !slices.Contains([]int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, f.Status) {
		return ""
	}
	var limit int64
	if m := tokenLimit.FindStringSubmatch(f.Message); m != nil {
		limit, _ = strconv.ParseInt(m[1], 10, 64)
	}
	switch {
	case limit > 0 && limit < q.maxTokens:
		q.maxTokens = limit
		return "within that limit"
	case q.effort != "" && aboutEffort.MatchString(f.Message):
		q.effort = ""
		return "without effort"
	case q.schema != "" && aboutSchema.MatchString(f.Message):
		q.schema = ""
		return "with the schema in the prompt only"
	case !q.noUsage && strings.Contains(f.Message, "stream_options"):
		q.noUsage = true
		return "without usage"
	}
	return ""
}
