package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/form"
)

var anthropicAliases = map[string]string{
	"haiku":  anthropic.ModelClaudeHaiku5_5,
	"sonnet": anthropic.ModelClaudeSonnet5_5,
	"opus":   anthropic.ModelClaudeOpus5_5,
	"fable":  anthropic.ModelClaudeFable5_2,
}

type anthropicAPI struct{ messages anthropic.MessageService }

func newAnthropic(opts Options) provider {
	p := provider{
		name:      "anthropic",
		maxTokens: cmp.Or(opts.MaxTokens, 64000),
		schema:    func(f *form.Form) (string, bool) { return f.Closed(), true },
		fixes: fault.Fixes{
			Key:    "set ANTHROPIC_API_KEY to a valid key",
			Model:  "check the model's name, and ANTHROPIC_BASE_URL if it is set",
			Server: "check the network, and ANTHROPIC_BASE_URL if it is set",
		},
	}
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(0)}
	base, key, token := setting(opts.BaseURL, "ANTHROPIC_BASE_URL"), setting(opts.APIKey, "ANTHROPIC_API_KEY"), setting("", "ANTHROPIC_AUTH_TOKEN")
	if base != "" {
		options = append(options, option.WithBaseURL(base))
	}
	switch {
	case key != "":
		options = append(options, option.WithAPIKey(key))
	case token != "":
		options = append(options, option.WithAuthToken(token))
	case base == "":
		p.missing = "there is no key; set ANTHROPIC_API_KEY"
	}
	p.send = anthropicAPI{anthropic.NewMessageService(options...)}.send
	return p
}

func (api anthropicAPI) send(ctx context.Context, q *query, a *answer) error {
	params := anthropic.MessageNewParams{Model: q.model, MaxTokens: q.maxTokens}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(q.effort)
	if q.system != "" {
		params.System = []anthropic.TextBlockParam{{Text: q.system}}
	}
	for i, turn := range q.turns {
		message := anthropic.NewUserMessage
		if i%2 == 1 {
			message = anthropic.NewAssistantMessage
		}
		params.Messages = append(params.Messages, message(anthropic.NewTextBlock(turn)))
	}
	options := []option.RequestOption{option.WithHTTPClient(a)}
	if q.schema != "" {
		// The SDK's own field is a map, which would lose the properties' order.
		options = append(options, option.WithJSONSet("output_config.format", map[string]any{"type": "json_schema", "schema": json.RawMessage(q.schema)}))
	}
	stream := api.messages.NewStreaming(ctx, params, options...)
	if stream.Err() != nil {
		return stream.Err()
	}
	defer func() { _ = stream.Close() }()

	var whole anthropic.Message
	if plain, err := a.plain(&whole); plain {
		if err != nil {
			return err
		}
		a.finished = true
		return a.addMessage(whole)
	}
	for stream.Next() {
		var err error
		switch event := stream.Current(); event.Type {
		case "message_start":
			err = a.addMessage(event.Message)
		case "content_block_delta":
			err = a.add(event.Delta.Text)
		case "message_delta":
			// These counts are totals so far, and those of input may be absent.
			u := event.Usage
			a.usage.InputTokens = max(a.usage.InputTokens, u.InputTokens+u.CacheCreationInputTokens+u.CacheReadInputTokens)
			a.usage.OutputTokens = max(a.usage.OutputTokens, u.OutputTokens)
			a.noteCost(u.RawJSON())
			a.stop(event.Delta.StopReason, event.Delta.StopDetails)
		}
		if err != nil {
			return err
		}
	}
	if problem, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		a.problem = problem.RawJSON()
	}
	return stream.Err()
}

func (a *answer) addMessage(m anthropic.Message) error {
	a.usage.InputTokens = m.Usage.InputTokens + m.Usage.CacheCreationInputTokens + m.Usage.CacheReadInputTokens
	a.usage.OutputTokens = m.Usage.OutputTokens
	a.noteCost(m.Usage.RawJSON())
	a.stop(m.StopReason, m.StopDetails)
	for _, block := range m.Content {
		if err := a.add(block.Text); err != nil {
			return err
		}
	}
	return nil
}

func (a *answer) stop(reason anthropic.StopReason, details anthropic.RefusalStopDetails) {
	a.finished = a.finished || reason != ""
	switch reason {
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonModelContextWindowExceeded, anthropic.StopReasonPauseTurn:
		a.cutOff = fmt.Sprintf("a limit (%s)", reason)
	case anthropic.StopReasonRefusal:
		a.refusal = cmp.Or(details.Explanation, a.text.String(), "it gave no reason")
	}
}
