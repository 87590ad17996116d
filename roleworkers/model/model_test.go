package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/model"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const verdict = `{"type":"object","properties":{"ok":{"type":"boolean"},"note":{"type":"string"}},"required":["ok"]}`

var once = workflow.Usage{InputTokens: mock.InputTokens, OutputTokens: mock.OutputTokens}

func eachProvider(t *testing.T, test func(t *testing.T, provider string)) {
	t.Parallel()
	for _, provider := range []string{"anthropic", "openai"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			test(t, provider)
		})
	}
}

func role(t *testing.T, provider, url string) roleworkers.Handler {
	t.Helper()
	if provider == "openai" {
		url += "/v1"
	}
	h, err := model.New(provider+":m", model.Options{BaseURL: url, APIKey: mock.Key, Prompt: "Judge it."})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// ask makes one call, and checks that the key shows nowhere.
func ask(t *testing.T, provider string, req roleworkers.Request, replies ...mock.Reply) (roleworkers.Response, []mock.Request, error) {
	t.Helper()
	server, output := mock.Start(t, mock.Script(replies...)), &text.Tail{Limit: 1 << 20}
	req.Output = output
	res, err := role(t, provider, server.URL).Handle(t.Context(), &req)
	if all := fmt.Sprintf("%+v %s %s %s %s", err, res.Content, res.Meta, res.Logs, output); strings.Contains(all, mock.Key) {
		t.Errorf("the key shows in %s", all)
	}
	if req.Schema == nil && !strings.Contains(output.String(), res.Content) {
		t.Errorf("the live output %q lacks the reply %q", output, res.Content)
	}
	return res, server.Requests(), err
}

func outcome(err error) schemas.Outcome {
	if e, ok := errors.AsType[*workflow.Error](err); ok {
		return e.Outcome
	}
	return ""
}

func TestText(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		res, requests, err := ask(t, provider, roleworkers.Request{Prompt: " say hi\n"}, mock.Reply{Text: "héllo there"})
		if err != nil || res.Content != "héllo there" || res.Meta != nil || res.Usage != once {
			t.Fatalf("got %+v, %v", res, err)
		}
		sent := requests[0]
		prompt := map[string]string{"anthropic": "messages.0.content.0.text", "openai": "messages.0.content"}[provider]
		if sent.Get(prompt).Str != " say hi\n" || sent.Model != "m" || !strings.Contains(fmt.Sprint(sent.Header), mock.Key) {
			t.Errorf("sent %+v", sent)
		}
	})
}

func TestAKeyInTheReplyIsHidden(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		res, _, err := ask(t, provider, roleworkers.Request{Prompt: "p"}, mock.Reply{Text: "it is " + mock.Key + " here"})
		if err != nil || res.Content != "it is [redacted] here" {
			t.Fatalf("got %+v, %v", res, err)
		}
	})
}

func TestAliasesAndEffort(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		_, requests, err := ask(t, provider, roleworkers.Request{Prompt: "p", Options: []byte(`{"model":"haiku","effort":"low"}`)}, mock.Reply{Text: "hi"})
		want := map[string][2]string{"anthropic": {"claude-haiku-", "output_config.effort"}, "openai": {"m", "reasoning_effort"}}[provider]
		if err != nil || !strings.HasPrefix(requests[0].Model, want[0]) || requests[0].Get(want[1]).Str != "low" {
			t.Fatalf("sent %+v, got %v", requests, err)
		}
	})
}

func TestAMissIsRepaired(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		res, requests, err := ask(t, provider, roleworkers.Request{Prompt: "p", Schema: []byte(verdict)},
			mock.Reply{Text: `{"ok":"yes"}`}, mock.Reply{Text: `{"ok":true,"note":null}`})
		if err != nil || string(res.Meta) != `{"ok":true}` || res.Usage != once.Plus(once) {
			t.Fatalf("got %+v, %v", res, err)
		}
		path := map[string]string{"anthropic": "output_config.format.schema", "openai": "response_format.json_schema.schema"}[provider]
		if schema := requests[0].Get(path); schema.Get("properties.@keys").Raw != `["ok","note"]` || schema.Get("additionalProperties").Raw != "false" {
			t.Errorf("the schema was sent as %s", schema)
		}
		if !requests[1].Says(`{"ok":"yes"}`) || !requests[1].Says("at ok: got string, want boolean") {
			t.Errorf("the repair was %s", requests[1].Body)
		}
	})
}

func TestRepairsAreBounded(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		res, requests, err := ask(t, provider, roleworkers.Request{Prompt: "p", Schema: []byte(verdict)}, mock.Reply{Text: `{}`})
		if err == nil || !strings.Contains(err.Error(), "missing property 'ok'") || len(requests) != 3 || res.Usage.OutputTokens != 3*mock.OutputTokens || res.Content != "{}" {
			t.Fatalf("after %d requests got %+v, %v", len(requests), res, err)
		}
	})
}

func TestARoleGivesContentAndMeta(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		req := roleworkers.Request{Schema: []byte(verdict), Messages: []workflow.Message{{Role: schemas.START, Content: "add a flag"}}}
		res, requests, err := ask(t, provider, req, mock.Reply{Text: `{"content":"looks good","meta":{"ok":true}}`})
		if err != nil || res.Content != "looks good" || string(res.Meta) != `{"ok":true}` || !requests[0].Says("add a flag") || !requests[0].Says("Judge it.") {
			t.Fatalf("sent %+v, got %+v, %v", requests, res, err)
		}
	})
}

func TestFailures(t *testing.T) {
	tests := map[string]struct {
		reply    mock.Reply
		outcome  schemas.Outcome
		says     string
		requests int
	}{
		"400":         {mock.Reply{Status: 400}, schemas.OutcomePermanent, "malformed", 1},
		"401":         {mock.Reply{Status: 401}, schemas.OutcomeMisconfigured, "_API_KEY", 1},
		"403":         {mock.Reply{Status: 403}, schemas.OutcomeMisconfigured, "not allowed", 1},
		"404":         {mock.Reply{Status: 404}, schemas.OutcomeMisconfigured, "model's name", 1},
		"429":         {mock.Reply{Status: 429}, schemas.OutcomeBusy, "Rate limit", 1},
		"500":         {mock.Reply{Status: 500}, "", "Internal server error", 3},
		"502":         {mock.Reply{Status: 502, Body: "<h1>Bad Gateway</h1>"}, "", "Bad Gateway", 3},
		"503":         {mock.Reply{Status: 503, Body: `{"error":"loading"}`}, schemas.OutcomeBusy, "503 loading", 1},
		"529":         {mock.Reply{Status: 529}, schemas.OutcomeBusy, "Overloaded", 1},
		"redirect":    {mock.Reply{Status: 307, Header: http.Header{"Location": {"/v1/messages"}}}, schemas.OutcomePermanent, "307", 1},
		"no credit":   {mock.Reply{NoCredit: true}, schemas.OutcomeQuota, "our ", 1},
		"spend limit": {mock.Reply{Status: 429, Body: `{"error":{"type":"rate_limit_error","message":"No.","details":{"error_code":"enforced_spend_limit_reached"}}}`}, schemas.OutcomeQuota, "No.", 1},
		"cut off":     {mock.Reply{Text: "half", End: mock.CutOff}, "", "cut off", 1},
		"refused":     {mock.Reply{Text: "I cannot", End: mock.Refused}, "", "refused: I cannot", 1},
		"breaks off":  {mock.Reply{Text: "half", End: mock.BreaksOff}, "", "broke off", 1},
		"stops short": {mock.Reply{Text: "half", End: mock.StopsShort}, "", "broke off", 1},
		"overloads":   {mock.Reply{Text: "half", End: mock.Overloads}, schemas.OutcomeBusy, "overloaded", 1},
		"empty":       {mock.Reply{}, "", "no final answer", 1},
	}
	eachProvider(t, func(t *testing.T, provider string) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				res, requests, err := ask(t, provider, roleworkers.Request{Prompt: "p"}, test.reply)
				if err == nil || outcome(err) != test.outcome || !strings.Contains(err.Error(), test.says) || len(requests) != test.requests {
					t.Errorf("after %d requests got outcome %q: %v", len(requests), outcome(err), err)
				}
				if end := test.reply.End; (end == mock.CutOff || end == mock.Refused) && res.Usage != once {
					t.Errorf("usage is %+v", res.Usage)
				}
			})
		}
	})
}

func TestRetryAfterIsPassedOn(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		_, _, err := ask(t, provider, roleworkers.Request{Prompt: "p"}, mock.Reply{Status: 429, Header: http.Header{"Retry-After": {"17"}}})
		if e, ok := errors.AsType[*workflow.Error](err); !ok || e.RetryAfter != 17*time.Second {
			t.Fatalf("got %#v", err)
		}
	})
}

func TestARepairDoesNotWaitForADay(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		res, _, err := ask(t, provider, roleworkers.Request{Prompt: "p", Schema: []byte(verdict)},
			mock.Reply{Text: `{}`}, mock.Reply{Status: 429, Header: http.Header{"Retry-After": {"86400"}}})
		if e, ok := errors.AsType[*workflow.Error](err); !ok || e.RetryAfter != 24*time.Hour || res.Usage != once {
			t.Fatalf("got %+v, %v", res, err)
		}
	})
}

func TestWhatAServerRefusesIsLeftOut(t *testing.T) {
	for _, test := range []struct{ provider, message, path, want string }{
		{"anthropic", "max_tokens: 64000 > 8192, which is the maximum allowed", "max_tokens", "8192"},
		{"anthropic", "This model does not support the effort parameter.", "output_config.effort", ""},
		{"anthropic", "Schema is too complex for compilation.", "output_config.format", ""},
		{"openai", "Unsupported parameter: 'reasoning_effort'", "reasoning_effort", ""},
		{"openai", "This response_format type is unavailable now", "response_format", ""},
		{"openai", "Unknown field stream_options", "stream_options", ""},
	} {
		body, _ := json.Marshal(map[string]any{"error": map[string]string{"message": test.message}})
		req := roleworkers.Request{Prompt: "p", Schema: []byte(verdict), Options: []byte(`{"effort":"high"}`)}
		res, requests, err := ask(t, test.provider, req, mock.Reply{Status: 400, Body: string(body)}, mock.Reply{Text: `{"ok":true}`})
		if err != nil || res.Meta == nil || requests[0].Get(test.path).Raw == test.want || requests[1].Get(test.path).Raw != test.want {
			t.Errorf("%s: sent %+v, got %v", test.message, requests, err)
		}
	}
}

func TestCancel(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		server := mock.Start(t, mock.Script(mock.Reply{Text: "thinking about it", End: mock.Hangs}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		h, output, done := role(t, provider, server.URL), &text.Tail{Limit: 100}, make(chan error)
		go func() {
			_, err := h.Handle(ctx, &roleworkers.Request{Step: workflow.Step{Output: output}, Prompt: "p"})
			done <- err
		}()
		testenv.Until(t, "live output", func() bool { return strings.Contains(output.String(), "thinking") })
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		testenv.Until(t, "the request to end", func() bool { return server.Open() == 0 })
	})
}

func TestAServerThatIsDownStopsTheThread(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		server := httptest.NewServer(http.NotFoundHandler())
		server.Close()
		_, err := role(t, provider, server.URL).Handle(t.Context(), &roleworkers.Request{Prompt: "p"})
		if outcome(err) != schemas.OutcomeMisconfigured || !strings.Contains(err.Error(), "_BASE_URL") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestTheEnvironmentConfiguresALocalServerWithNoKey(t *testing.T) {
	server := mock.Start(t, mock.Script(mock.Reply{Text: "hi", Plain: true, NoUsage: true}))
	t.Setenv("OPENAI_BASE_URL", server.URL+"/v1/")
	t.Setenv("OPENAI_API_KEY", "")
	h, err := model.New("openai:llama3.2:1b", model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	res, err := h.Handle(t.Context(), &roleworkers.Request{Prompt: "p"})
	if err != nil || res.Content != "hi" || !res.Usage.IsZero() {
		t.Fatalf("got %+v, %v", res, err)
	}
	if sent := server.Requests()[0]; sent.Model != "llama3.2:1b" || sent.Header.Get("Authorization") != "" {
		t.Errorf("sent %+v", sent)
	}
}

func TestAMissingKeyStopsTheThread(t *testing.T) {
	for _, name := range []string{"OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, "")
	}
	// Should the check ever be lost, no request may leave for the real provider.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, provider := range []string{"anthropic", "openai"} {
		h, err := model.New(provider+":m", model.Options{})
		if err != nil {
			t.Fatal(err)
		}
		_, err = h.Handle(ctx, &roleworkers.Request{Prompt: "p"})
		if outcome(err) != schemas.OutcomeMisconfigured || !strings.Contains(err.Error(), "set "+strings.ToUpper(provider)+"_API_KEY") {
			t.Errorf("got %v", err)
		}
	}
}
