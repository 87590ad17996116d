package model_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func answeredWith(t *testing.T, provider string, status int, body string, req roleworkers.Request) (roleworkers.Response, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	return role(t, provider, server.URL).Handle(t.Context(), &req)
}

const hi = `{"choices":[{"delta":{"content":"hi"}}]}`

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func TestWholeAnswers(t *testing.T) {
	t.Parallel()
	const parts = `[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"h"},{"type":"text","text":"i"}]`
	for name, test := range map[string]struct{ provider, body string }{
		"plain JSON":          {"openai", "\n" + `{"choices":[{"message":{"content":"hi"}}]}`},
		"a plain message":     {"anthropic", `{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"hi"}],"stop_reason":"end_turn"}`},
		"no finish_reason":    {"openai", events(hi, "[DONE]")},
		"no last blank line":  {"openai", events(hi) + "data: [DONE]"},
		"no end mark":         {"openai", ": ping\r\n\r\n" + events(hi, finish("stop"))},
		"another word for it": {"openai", events(hi, finish("eos"))},
		"parts":               {"openai", events(`{"choices":[{"delta":{"content":`+parts+`}}]}`, "[DONE]")},
		"plain parts":         {"openai", `{"choices":[{"message":{"content":` + parts + `}}]}`},
		"a null error":        {"openai", events(`{"error":null,"choices":[{"delta":{"content":"hi"}}]}`, "[DONE]")},
	} {
		if res, err := answeredWith(t, test.provider, 200, test.body, roleworkers.Request{Prompt: "p"}); err != nil || res.Content != "hi" {
			t.Errorf("%s: got %+v, %v", name, res, err)
		}
	}
}

func TestWhatIsNoAnswer(t *testing.T) {
	t.Parallel()
	const quota = `[{"error":{"code":429,"message":"You exceeded your current quota.","details":[{"violations":[{"quotaId":"%s"}]},{"retryDelay":"7s"}]}}]`
	for name, test := range map[string]struct {
		status     int
		body, says string
		outcome    schemas.Outcome
	}{
		"plain and cut off":    {200, `{"choices":[{"message":{"content":"hi"},"finish_reason":"length"}]}`, "cut off", ""},
		"a filter":             {200, events(hi, finish("content_filter")), "refused", ""},
		"an unknown reason":    {200, events(hi, finish("insufficient_system_resource"), "[DONE]"), "insufficient_system_resource", ""},
		"a call of a tool":     {200, events(hi, finish("tool_calls"), "[DONE]"), "tool_calls", ""},
		"stop after length":    {200, events(hi, finish("length"), finish("stop"), "[DONE]"), "cut off", ""},
		"an error with 200":    {200, `{"error":{"message":"out of memory"}}`, "out of memory", ""},
		"an error line":        {200, events(hi) + `error: {"code":500,"message":"out of context"}` + "\n\n" + events("[DONE]"), "out of context", ""},
		"an error event":       {200, events(hi) + "event: error\ndata: no memory\n\n" + events("[DONE]"), "no memory", ""},
		"a bare error":         {200, events(hi) + `{"error":"no memory"}` + "\n\n" + events("[DONE]"), "no memory", ""},
		"a broken event":       {200, events(hi, `{"choices":[`, "[DONE]"), "broke off", ""},
		"half of the JSON":     {200, `{"choices":[{"mess`, "broke off", ""},
		"nothing":              {200, "", "broke off", ""},
		"a web page":           {200, "<html><body>Welcome</body></html>", "web page", schemas.OutcomeMisconfigured},
		"a 429 in the stream":  {200, events(hi, `{"error":{"code":429,"message":"Provider returned error"}}`), "Provider", schemas.OutcomeBusy},
		"a 503 in a choice":    {200, events(`{"choices":[{"finish_reason":"error","error":{"code":"503","message":"No."}}]}`), "No.", schemas.OutcomeBusy},
		"a quota with a delay": {429, fmt.Sprintf(quota, "Requests"), "retry in 7s", schemas.OutcomeBusy},
		"a quota per day":      {429, fmt.Sprintf(quota, "GenerateRequestsPerDayPerProjectPerModel"), "quota", schemas.OutcomeQuota},
		"a flagged prompt":     {403, `{"error":{"code":403,"message":"Your input was flagged"}}`, "flagged", schemas.OutcomePermanent},
	} {
		_, err := answeredWith(t, "openai", test.status, test.body, roleworkers.Request{Prompt: "p"})
		if err == nil || !strings.Contains(err.Error(), test.says) || outcome(err) != test.outcome {
			t.Errorf("%s: got outcome %q: %v", name, outcome(err), err)
		}
	}
}

func TestAPromptThatWasCutFails(t *testing.T) {
	t.Parallel()
	req := roleworkers.Request{Prompt: strings.Repeat("word ", 80_000)}
	for usage, cut := range map[string]bool{
		`{"prompt_tokens":4096}`:  true,
		`{"prompt_tokens":80000}`: false,
		`{"prompt_tokens":80000,"prompt_tokens_details":{"cached_tokens":79990}}`: false,
		`null`: false,
	} {
		_, err := answeredWith(t, "openai", 200, events(hi, `{"usage":`+usage+`}`, "[DONE]"), req)
		if (err != nil) != cut || cut && !strings.Contains(err.Error(), "cut the prompt") {
			t.Errorf("%s: got %v", usage, err)
		}
	}
}

func TestAWholeAnswerIsKeptThoughItsBodyNeverEnds(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{"choices":[{"message":{"content":"hi"}}]}`, events(hi, finish("stop"))} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		res, err := role(t, "openai", server.URL).Handle(ctx, &roleworkers.Request{Prompt: "p"})
		cancel()
		if server.Close(); err != nil || res.Content != "hi" {
			t.Errorf("%s: got %+v, %v", body, res, err)
		}
	}
}
