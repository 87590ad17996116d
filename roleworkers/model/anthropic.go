package model

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/roleworkers/internal/structured"
	"github.com/rondo/rondo/roleworkers/internal/task"
)

var anthropicAliases = map[string]string{
	"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-5", "opus": "claude-opus-5-5", "fable": "claude-fable-5-2",
}

// newAnthropic returns the Messages API.
func newAnthropic(opts Options) provider {
	base, key, token := setting(opts.BaseURL, "ANTHROPIC_BASE_URL"), setting(opts.APIKey, "ANTHROPIC_API_KEY"), setting("", "ANTHROPIC_AUTH_TOKEN")
	p := provider{
		name: "anthropic", base: cmp.Or(base, "https://api.anthropic.com"), path: "v1/messages",
		header:    http.Header{"Anthropic-Version": {"2026-10-21"}},
		maxTokens: cmp.Or(opts.MaxTokens, 64000),
		schema:    func(f *structured.Format) (string, bool) { return f.Closed(), true },
		encode:    encodeAnthropic, read: readAnthropic,
		fixes: fault.Fixes{
			Key:    "set ANTHROPIC_API_KEY to a valid key",
			Model:  "check the model's name, and ANTHROPIC_BASE_URL if it is set",
			Server: "check the network, and ANTHROPIC_BASE_URL if it is set",
		},
	}
	switch {
	case key != "":
		p.header.Set("X-Api-Key", key)
	case token != "":
		p.header.Set("Authorization", "Bearer "+token)
	case base == "":
		p.missing = "there is no key; set ANTHROPIC_API_KEY"
	}
	return p
}

func encodeAnthropic(q *query) object {
	messages := q.messages(func(s string) any { return blocks(task.Part{Text: s}) })
	messages[0]["content"] = blocks(q.parts...)
	body, output := object{"messages": messages, "max_tokens": q.maxTokens}, object{}
	if q.system != "" {
		body["system"] = blocks(task.Part{Text: q.system, Cache: true})
	}
	if q.effort != "" {
		output["effort"] = q.effort
	}
	if q.schema != "" {
		output["format"] = object{"type": "json_schema", "schema": json.RawMessage(q.schema)}
	}
	if len(output) > 0 {
		body["output_config"] = output
	}
	return body
}

// blocks marks the parts that the prompt cache should keep. A request may have four marks.
func blocks(parts ...task.Part) (all []object) {
	for _, part := range parts {
		block := object{"type": "text", "text": part.Text}
		if part.Cache {
			block["cache_control"] = object{"type": "ephemeral"}
		}
		all = append(all, block)
	}
	return all
}

func readAnthropic(a *answer, event gjson.Result) {
	// A stream holds the fields of a plain reply, spread over these three.
	for _, part := range []gjson.Result{event, event.Get("message"), event.Get("content_block"), event.Get("delta")} {
		a.add(part.Get("text").Str + textOf(part.Get("content")))
		a.reasoning.WriteString(part.Get("thinking").Str)
		u := part.Get("usage")
		a.count(u, price.Tokens{
			Input: u.Get("input_tokens").Int(), Output: u.Get("output_tokens").Int(),
			CacheRead: u.Get("cache_read_input_tokens").Int(), CacheWrite: u.Get("cache_creation_input_tokens").Int(),
		})
		a.used.Model = cmp.Or(part.Get("model").Str, a.used.Model)
		a.stopReason = cmp.Or(a.stopReason, part.Get("stop_reason").Str)
		if part.Get("stop_reason").Str == "refusal" {
			a.refusal = cmp.Or(part.Get("stop_details.explanation").Str, a.text.String(), "it gave no reason")
		}
	}
}
