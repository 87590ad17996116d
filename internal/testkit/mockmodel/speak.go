package mockmodel

import (
	"cmp"
	"encoding/json"
	"io"
)

// reason picks a provider's word for why the reply ended.
func (r Reply) reason(done, tool, cutOff, refused string) string {
	switch {
	case r.End == CutOff:
		return cutOff
	case r.End == Refused:
		return refused
	case r.Tool != "":
		return tool
	}
	return done
}

func (r Reply) args() string { return cmp.Or(r.Args, "{}") }

func speakMessages(s *stream, r Reply) {
	s.send(object{"type": "message_start", "message": object{
		"id": "msg_" + s.id, "type": "message", "role": "assistant", "model": s.req.Model, "content": []any{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}})
	index := 0
	block := func(start object, kind, field, text string) {
		s.send(object{"type": "content_block_start", "index": index, "content_block": start})
		for _, half := range halves(text) {
			s.send(object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, field: half}})
		}
		s.send(object{"type": "content_block_stop", "index": index})
		index++
	}
	if r.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", r.Text)
	}
	if r.Tool != "" {
		block(object{"type": "tool_use", "id": "toolu_" + s.id, "name": r.Tool, "input": object{}}, "input_json_delta", "partial_json", r.args())
	}
	if s.interrupted(r.End, messagesError("overloaded_error", "Overloaded")) {
		return
	}
	s.send(object{"type": "message_delta", "usage": object{"output_tokens": OutputTokens},
		"delta": object{"stop_reason": r.reason("end_turn", "tool_use", "max_tokens", "refusal")}})
	s.send(object{"type": "message_stop"})
}

func speakChat(s *stream, r Reply) {
	field, finish := "content", r.reason("stop", "tool_calls", "length", "stop")
	if r.End == Refused {
		field = "refusal"
	}
	usage := object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	if r.NoUsage {
		usage = nil
	}
	calls := []object{{"index": 0, "id": "call_" + s.id, "type": "function", "function": object{"name": r.Tool, "arguments": r.args()}}}
	if r.Plain || !s.req.Get("stream").Bool() {
		message := object{"role": "assistant", field: r.Text}
		if r.Tool != "" {
			message["tool_calls"] = calls
		}
		s.w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(s.w).Encode(object{"id": s.id, "object": "chat.completion", "usage": usage,
			"choices": []object{{"index": 0, "message": message, "finish_reason": finish}}})
		return
	}
	chunk := func(delta object, finish any) {
		s.send(object{"id": s.id, "object": "chat.completion.chunk", "model": s.req.Model,
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})
	}
	for _, half := range halves(r.Text) {
		chunk(object{"role": "assistant", field: half}, nil)
	}
	if r.Tool != "" {
		chunk(object{"tool_calls": calls}, nil)
	}
	if s.interrupted(r.End, openAIError("server_error", "server_is_overloaded", overloaded)) {
		return
	}
	chunk(object{}, finish)
	if usage != nil && s.req.Get("stream_options.include_usage").Bool() {
		s.send(object{"id": s.id, "object": "chat.completion.chunk", "choices": []any{}, "usage": usage})
	}
	_, _ = io.WriteString(s.w, "data: [DONE]\n\n")
}

func speakResponses(s *stream, r Reply) {
	response := object{"id": "resp_" + s.id}
	s.send(object{"type": "response.created", "response": response})
	if r.Text != "" {
		s.send(object{"type": "response.output_item.done", "item": object{
			"type": "message", "id": "msg_" + s.id, "role": "assistant", "content": []object{{"type": "output_text", "text": r.Text}},
		}})
	}
	if r.Tool != "" {
		call := object{"type": "function_call", "call_id": "call_" + s.id, "name": r.Tool, "arguments": r.args()}
		if r.Namespace != "" {
			call["namespace"] = r.Namespace
		}
		s.send(object{"type": "response.output_item.done", "item": call})
	}
	if s.interrupted(r.End, object{"type": "response.failed", "response": openAIError("server_error", "server_is_overloaded", overloaded)}) {
		return
	}
	response["usage"] = object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	last := "response.completed"
	if reason := r.reason("", "", "max_output_tokens", "content_filter"); reason != "" {
		last, response["incomplete_details"] = "response.incomplete", object{"reason": reason}
	}
	s.send(object{"type": last, "response": response})
}

func speakGemini(s *stream, r Reply) {
	candidate := func(part object) object {
		return object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
	}
	parts := halves(r.Text)
	s.send(object{"candidates": []object{candidate(object{"text": parts[0]})}})
	if s.interrupted(r.End, geminiError(503, "UNAVAILABLE", overloaded)) {
		return
	}
	last := candidate(object{"text": parts[1]})
	if r.Tool != "" {
		s.send(object{"candidates": []object{last}})
		last = candidate(object{"functionCall": object{"name": r.Tool, "args": json.RawMessage(r.args())}})
	}
	last["finishReason"] = r.reason("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	s.send(object{"candidates": []object{last}, "usageMetadata": object{
		"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
	}})
}
