package model_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rondo/rondo/roleworkers"
)

func TestAGatewaysCostIsCounted(t *testing.T) {
	const usage = `"usage":{"cost":0.25}`
	bodies := map[string][]string{
		"anthropic": {
			`{"content":[{"type":"text","text":"hi"}],` + usage + `}`,
			"event: content_block_delta\ndata: " + `{"type":"content_block_delta","delta":{"type":"text_delta","text":"hi"}}` + "\n\n" +
				"event: message_delta\ndata: " + `{"type":"message_delta","delta":{"stop_reason":"end_turn"},` + usage + "}\n\n",
		},
		"openai": {
			`{"choices":[{"message":{"content":"hi"}}],` + usage + `}`,
			`data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}` + "\n\n" + `data: {"choices":[],` + usage + "}\n\n",
		},
	}
	eachProvider(t, func(t *testing.T, provider string) {
		for _, body := range bodies[provider] {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, body)
			}))
			t.Cleanup(server.Close)
			res, err := role(t, provider, server.URL).Handle(t.Context(), &roleworkers.Request{Prompt: "p"})
			if err != nil || res.Content != "hi" || res.Usage.CostUSD != 0.25 {
				t.Errorf("%s: got %+v, %v", body, res, err)
			}
		}
	})
}
