package model

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/structured"
)

// newOpenAI returns the Chat Completions API.
func newOpenAI(opts Options) provider {
	base, key := setting(opts.BaseURL, "OPENAI_BASE_URL"), setting(opts.APIKey, "OPENAI_API_KEY")
	p := provider{
		name: "openai", base: cmp.Or(base, "https://api.openai.com/v1"), path: "chat/completions",
		header:    http.Header{},
		maxTokens: opts.MaxTokens,
		schema: func(f *structured.Format) (string, bool) {
			strict := f.Strict()
			return cmp.Or(strict, f.Schema), strict != ""
		},
		encode: encodeOpenAI, read: readOpenAI,
		fixes: fault.Fixes{
			Key:    "set OPENAI_API_KEY to a valid key",
			Model:  "check the model's name, and that OPENAI_BASE_URL, if it is set, ends in /v1",
			Server: "check that the server at OPENAI_BASE_URL is running, as in http://localhost:11434/v1",
		},
	}
	if key != "" {
		p.header.Set("Authorization", "Bearer "+key)
	} else if base == "" {
		p.missing = "there is no key; set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs none"
	}
	for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
		if value := setting("", variable); value != "" {
			p.header.Set(header, value)
		}
	}
	return p
}

func encodeOpenAI(q *query) object {
	messages := q.messages(func(s string) any { return s })
	if q.system != "" {
		messages = append([]object{{"role": "system", "content": q.system}}, messages...)
	}
	body := object{"messages": messages}
	if q.effort != "" {
		body["reasoning_effort"] = q.effort
	}
	if q.maxTokens > 0 {
		body["max_completion_tokens"] = q.maxTokens
	}
	if !q.noUsage {
		body["stream_options"] = object{"include_usage": true}
	}
	if q.schema != "" {
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": json.RawMessage(q.schema), "strict": q.strict}}
	}
	return body
}

func readOpenAI(a *answer, event gjson.Result) {
	u := event.Get("usage")
	prompt, read, written := u.Get("prompt_tokens").Int(), u.Get("prompt_tokens_details.cached_tokens").Int(), u.Get("prompt_tokens_details.cache_write_tokens").Int()
	// xAI and Google count reasoning in the total, but not in completion_tokens.
	output := max(u.Get("completion_tokens").Int(), u.Get("total_tokens").Int()-prompt)
	a.count(u, price.Tokens{Input: prompt - read - written, CacheRead: read, CacheWrite: written, Output: output})
	a.used.Model = cmp.Or(event.Get("model").Str, a.used.Model)

	choice := event.Get("choices.0")
	// Some servers give both fields. In a stream the delta is what is new.
	part := choice.Get("delta")
	if !a.streamed {
		part = choice.Get("message")
	}
	if choice.Get("error").IsObject() {
		a.problem = choice.Raw
	}
	a.add(textOf(part.Get("content")))
	a.reasoning.WriteString(cmp.Or(part.Get("reasoning_content").Str, part.Get("reasoning").Str))
	a.refusal += part.Get("refusal").Str
	a.stopReason = cmp.Or(a.stopReason, choice.Get("finish_reason").Str)
}
