package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/form"
)

type openAIAPI struct{ chat openai.ChatCompletionService }

func newOpenAI(opts Options) provider {
	p := provider{
		name:      "openai",
		maxTokens: opts.MaxTokens,
		schema: func(f *form.Form) (string, bool) {
			strict := f.Strict()
			return cmp.Or(strict, f.Schema), strict != ""
		},
		fixes: fault.Fixes{
			Key:    "set OPENAI_API_KEY to a valid key",
			Model:  "check the model's name, and that OPENAI_BASE_URL, if it is set, ends in /v1",
			Server: "check that the server at OPENAI_BASE_URL is running, as in http://localhost:11434/v1",
		},
	}
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(0)}
	base, key := setting(opts.BaseURL, "OPENAI_BASE_URL"), setting(opts.APIKey, "OPENAI_API_KEY")
	if base == "" && key == "" {
		p.missing = "there is no key; set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs none"
	}
	add := func(with func(string) option.RequestOption, value string) {
		if value != "" {
			options = append(options, with(value))
		}
	}
	add(option.WithBaseURL, base)
	add(option.WithAPIKey, key)
	add(option.WithOrganization, setting("", "OPENAI_ORG_ID"))
	add(option.WithProject, setting("", "OPENAI_PROJECT_ID"))
	p.send = openAIAPI{openai.NewChatCompletionService(options...)}.send
	return p
}

func (api openAIAPI) send(ctx context.Context, q *query, a *answer) error {
	params := openai.ChatCompletionNewParams{Model: q.model, ReasoningEffort: openai.ReasoningEffort(q.effort)}
	if q.system != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(q.system))
	}
	for i, turn := range q.turns {
		message := openai.UserMessage[string]
		if i%2 == 1 {
			message = openai.AssistantMessage[string]
		}
		params.Messages = append(params.Messages, message(turn))
	}
	if q.maxTokens > 0 {
		params.MaxCompletionTokens = openai.Int(q.maxTokens)
	}
	if !q.noUsage {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	if q.schema != "" {
		params.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
			JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Schema: json.RawMessage(q.schema), Strict: openai.Bool(q.strict)},
		}
	}
	stream := api.chat.NewStreaming(ctx, params, option.WithHTTPClient(a))
	if stream.Err() != nil {
		return stream.Err()
	}
	defer func() { _ = stream.Close() }()

	var whole openai.ChatCompletion
	if plain, err := a.plain(&whole); plain {
		if err != nil {
			return err
		}
		a.finished = true
		a.count(whole.Usage)
		if len(whole.Choices) == 0 {
			return nil
		}
		choice := whole.Choices[0]
		return a.addChoice(choice.Message.Content, choice.Message.Refusal, choice.FinishReason)
	}
	for stream.Next() {
		chunk := stream.Current()
		a.count(chunk.Usage)
		for _, choice := range chunk.Choices {
			if err := a.addChoice(choice.Delta.Content, choice.Delta.Refusal, choice.FinishReason); err != nil {
				return err
			}
		}
	}
	if problem, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		a.problem = string(problem.Event.Data)
	}
	// Some servers give no finish_reason, and only mark the stream's end.
	a.finished = a.finished || stream.Err() == nil && a.body.done()
	return stream.Err()
}

func (a *answer) count(u openai.CompletionUsage) {
	a.usage.InputTokens = max(a.usage.InputTokens, u.PromptTokens)
	a.usage.OutputTokens = max(a.usage.OutputTokens, u.CompletionTokens)
	a.noteCost(u.RawJSON())
}

func (a *answer) addChoice(content, refusal, finish string) error {
	a.refusal += refusal
	switch finish {
	case "":
	case "length":
		a.cutOff = "the limit on tokens (length)"
	case "content_filter":
		a.refusal += "a content filter stopped the reply"
	case "error", "abort":
		a.problem = "the server ended it with " + finish
	default:
		a.finished = true
	}
	return a.add(content)
}
