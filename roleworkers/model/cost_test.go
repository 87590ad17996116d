package model_test

import (
	"math"
	"strings"
	"testing"

	"github.com/rondo/rondo/roleworkers"
)

func TestUsageIsCountedAndPriced(t *testing.T) {
	t.Parallel()
	chat := func(model, usage string) string {
		return events(`{"model":"`+model+`","choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`, `{"choices":[],"usage":`+usage+`}`)
	}
	const tokens = `"prompt_tokens":1000,"completion_tokens":100`
	for name, test := range map[string]struct {
		provider, body string
		input, output  int64
		dollars        float64
		unpriced       string
	}{
		"no price":         {"openai", chat("other", `{`+tokens+`}`), 1000, 100, 0, "m"},
		"the served model": {"openai", chat("gpt-4o-2024-08-06", `{`+tokens+`}`), 1000, 100, 0.0035, ""},
		"cached tokens":    {"openai", chat("gpt-4o", `{`+tokens+`,"prompt_tokens_details":{"cached_tokens":800}}`), 1000, 100, 0.0025, ""},
		"reasoning within": {"openai", chat("gpt-4o", `{`+tokens+`,"total_tokens":1100,"completion_tokens_details":{"reasoning_tokens":90}}`), 1000, 100, 0.0035, ""},
		"reasoning apart":  {"openai", chat("gpt-4o", `{`+tokens+`,"total_tokens":2000}`), 1000, 1000, 0.0125, ""},
		"a gateway's cost": {"openai", chat("gpt-4o", `{`+tokens+`,"cost":0.25,"cost_details":{"upstream_inference_cost":0.25}}`), 1000, 100, 0.25, ""},
		"a free model":     {"openai", chat("other", `{`+tokens+`,"cost":0}`), 1000, 100, 0, ""},
		"one's own key":    {"openai", chat("other", `{`+tokens+`,"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`), 1000, 100, 1.05, ""},
		"only the fee":     {"openai", chat("other", `{`+tokens+`,"cost":0.05,"is_byok":true}`), 1000, 100, 0, "m"},
		"a plain message":  {"anthropic", `{"content":[{"type":"text","text":"hi"}],"usage":{"cost":0.25}}`, 0, 0, 0.25, ""},
		"both kinds of cache": {"anthropic", events(
			`{"message":{"model":"claude-haiku-4-5","usage":{"input_tokens":1000,"cache_read_input_tokens":20000,"cache_creation_input_tokens":4000,"output_tokens":1}}}`,
			`{"delta":{"text":"hi"}}`, `{"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":100}}`), 25000, 100, 0.0085, ""},
		"a stream that broke off": {"anthropic", events(
			`{"message":{"model":"claude-haiku-4-5","usage":{"input_tokens":1000,"output_tokens":1}}}`, `{"delta":{"text":"sixteen letters."}}`), 1000, 4, 0.00102, ""},
	} {
		res, _ := answeredWith(t, test.provider, 200, test.body, roleworkers.Request{Prompt: "p"})
		if u := res.Usage; u.InputTokens != test.input || u.OutputTokens != test.output || math.Abs(u.CostUSD-test.dollars) > 1e-9 || res.Unpriced != test.unpriced {
			t.Errorf("%s: got %+v", name, res)
		}
	}
}

func TestUsageThatNeverCameIsMarkedUnknown(t *testing.T) {
	t.Parallel()
	res, err := answeredWith(t, "openai", 200, events(hi), roleworkers.Request{Prompt: "p"})
	if err == nil || len(res.Logs) != 1 || !strings.Contains(res.Logs[0], "unknown") {
		t.Errorf("got %+v, %v", res, err)
	}
}
