package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/structured"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	// A server's own error may or may not pass. It is tried again this often, and
	// then uses an attempt, where a busy outcome could go round for ever.
	quickRetries = 2
	quickWait    = 250 * time.Millisecond
	maxErrorBody = 16 << 10
)

// client has no time limit: a local model may read a prompt for many minutes,
// and a step has its own timeout. It follows no redirect, which would take
// Anthropic's key header to another host.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A provider is one API.
type provider struct {
	name, base, path string
	header           http.Header
	fixes            fault.Fixes
	maxTokens        int64
	// missing, if set, says what must be configured before any request.
	missing string
	// schema picks what to hold the model to, and whether that is strict.
	schema func(*structured.Format) (string, bool)
	// encode returns a request's body, apart from the fields that both APIs share.
	encode func(*query) object
	// read takes in one event of a stream, or a whole plain reply.
	read func(*answer, gjson.Result)
}

type object = map[string]any

// A query is a request in no provider's terms.
type query struct {
	model, system, effort string
	// turns alternate between the user and the model. The first is made of parts.
	turns     []string
	parts     []task.Part
	schema    string
	strict    bool
	maxTokens int64
	noUsage   bool
}

func (q *query) messages(content func(string) any) (messages []object) {
	for i, turn := range q.turns {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": content(turn)})
	}
	return messages
}

func (p provider) ask(ctx context.Context, t *task.Task, misses []task.Miss) (task.Reply, error) {
	q := &query{model: t.Model, system: t.System, effort: t.Effort, turns: []string{t.Prompt}, parts: t.Parts, maxTokens: p.maxTokens}
	if t.Format != nil {
		// Local servers hold a model to a schema without ever showing it.
		q.system = strings.TrimSpace(q.system + "\n\n" + t.Format.Instructions())
		q.schema, q.strict = p.schema(t.Format)
	}
	for _, miss := range misses {
		q.turns = append(q.turns, miss.Text, miss.Complaint())
	}
	t.Record(schemas.Entry{Type: schemas.EntryPrompt, Name: p.name, Text: q.turns[len(q.turns)-1]})
	for retries := 0; ; {
		res, f := p.post(ctx, q)
		if res != nil {
			a := &answer{live: t.Output}
			err := a.readBody(res.Body, p.read)
			_ = res.Body.Close()
			err = p.judge(a, err, res.Header.Get("Content-Type"), len(q.system)+len(strings.Join(q.turns, "")))
			if err != nil && a.text.Len() > 0 && a.used.Output == 0 {
				t.Log("%s: a reply ended before it reported its usage, which is unknown", p.name)
			}
			t.RecordText(schemas.EntryReasoning, a.reasoning.String())
			t.RecordText(schemas.EntryText, a.text.String())
			t.Record(t.ModelCall(a.tokens(t), err != nil))
			return task.Reply{Text: a.text.String(), Tokens: []price.Tokens{a.tokens(t)}}, err
		}
		t.Record(t.ModelCall(price.Tokens{}, true))
		if dropped := q.relax(f); dropped != "" {
			t.Notice(fmt.Sprintf("%s; asking again %s.", f.Message, dropped))
			continue
		}
		err := f.Err(p.name, p.fixes)
		_, decided := errors.AsType[*workflow.Error](err)
		switch {
		case f.Status == 0:
		case decided:
			return task.Reply{}, err
		case f.Status < http.StatusInternalServerError && f.Status != http.StatusRequestTimeout && f.Status != http.StatusConflict:
			return task.Reply{}, workflow.Permanent(err)
		}
		if retries++; retries > quickRetries {
			return task.Reply{}, err
		}
		select {
		case <-ctx.Done():
			return task.Reply{}, ctx.Err()
		case <-time.After(max(min(f.RetryAfter, time.Minute), quickWait<<retries/2+rand.N(quickWait))):
		}
	}
}

// post makes one request. It returns a 2xx response, or else what went wrong.
func (p provider) post(ctx context.Context, q *query) (*http.Response, fault.Fault) {
	body := p.encode(q)
	body["model"], body["stream"] = q.model, true
	data, encodeErr := json.Marshal(body)
	address, addressErr := url.JoinPath(p.base, p.path)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err := cmp.Or(encodeErr, addressErr, err); err != nil {
		return nil, fault.Fault{Message: err.Error()}
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"rondo"}}
	maps.Copy(req.Header, p.header)
	res, err := client.Do(req)
	if err != nil {
		return nil, fault.Fault{Message: err.Error()}
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return res, fault.Fault{}
	}
	defer func() { _ = res.Body.Close() }()
	said, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // The status tells enough without it.
	f := faultIn(res.StatusCode, strconv.Itoa(res.StatusCode), string(said))
	f.RetryAfter, f.ResetAt = fault.RetryAfter(res.Header), fault.ResetAt(res.Header)
	return nil, f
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
