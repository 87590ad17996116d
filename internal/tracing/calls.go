package tracing

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// maxContent bounds each text in a span. The transcript has the whole.
const maxContent = 32 << 10

// Calls makes spans of one attempt's calls of models and tools. A nil one does nothing.
type Calls struct {
	tracer  *Tracer
	attempt context.Context
	thread  string
	// skew is how far the bus's clock is ahead of the one that entries go by.
	skew time.Duration

	mu            sync.Mutex
	agent, prompt string
	said          string // since the last model call
	tools         map[string]trace.Span
}

// Calls begins to take the entries of the attempt that ctx is Within. Now is the bus's time.
func (t *Tracer) Calls(ctx context.Context, thread string, now time.Time) *Calls {
	if t == nil || !trace.SpanContextFromContext(ctx).IsSampled() {
		return nil
	}
	return &Calls{
		tracer: t, attempt: ctx, thread: thread,
		skew: time.Until(now.Round(0)), tools: map[string]trace.Span{},
	}
}

// Add takes the attempt's next entry.
func (c *Calls) Add(e schemas.Entry) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Time = cmp.Or(e.Time, time.Now().UnixMilli())
	switch e.Type {
	case schemas.EntryPrompt:
		c.agent, c.prompt = e.Name, e.Text
	case schemas.EntryText:
		if c.tracer.content && len(c.said) < maxContent {
			c.said += e.Text
		}
	case schemas.EntryModelCall:
		span := c.start("chat", e.Name, trace.SpanKindClient, cmp.Or(e.StartedAt, e.Time))
		span.SetAttributes(append(usage(e.Usage), provider(c.agent), label("gen_ai.request.model", e.Name), label("gen_ai.response.model", e.Name))...)
		c.setContent(span, "gen_ai.input.messages", c.prompt, "user")
		c.setContent(span, "gen_ai.output.messages", c.said, "assistant")
		c.prompt, c.said = "", ""
		c.end(span, e)
	case schemas.EntryToolCall:
		if earlier := c.tools[e.ID]; earlier != nil {
			earlier.End(c.at(e.Time))
		}
		span := c.start("execute_tool", e.Name, trace.SpanKindInternal, e.Time)
		span.SetAttributes(label("gen_ai.tool.name", e.Name), label("gen_ai.tool.call.id", e.ID))
		c.setContent(span, "gen_ai.tool.call.arguments", e.Text, "")
		c.tools[e.ID] = span
	case schemas.EntryToolResult:
		if span := c.tools[e.ID]; span != nil {
			delete(c.tools, e.ID)
			c.setContent(span, "gen_ai.tool.call.result", e.Text, "")
			c.end(span, e)
		}
	default:
	}
}

// Close ends the spans of the tools that gave no result.
func (c *Calls) Close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.tools {
		span.End(c.at(time.Now().UnixMilli()))
	}
	clear(c.tools)
}

func (c *Calls) start(operation, name string, kind trace.SpanKind, at int64) trace.Span {
	_, span := c.tracer.tracer.Start(c.attempt, strings.TrimSpace(operation+" "+text.Head(name, maxLabel)), trace.WithSpanKind(kind), c.at(at),
		trace.WithAttributes(label("gen_ai.operation.name", operation), label("gen_ai.conversation.id", c.thread)))
	return span
}

func (c *Calls) end(span trace.Span, e schemas.Entry) {
	if e.Failed {
		span.SetStatus(codes.Error, "")
		span.SetAttributes(label("error.type", "_OTHER"))
	}
	span.End(c.at(e.Time))
}

func (c *Calls) at(ms int64) trace.SpanEventOption {
	return trace.WithTimestamp(time.UnixMilli(ms).Add(c.skew))
}

// setContent adds a text if texts were asked for. With a role it is a message.
func (c *Calls) setContent(span trace.Span, key, content, role string) {
	if !c.tracer.content || content == "" {
		return
	}
	if content = text.Ends(content, maxContent); role != "" {
		message := map[string]any{"role": role, "parts": []any{map[string]string{"type": "text", "content": content}}}
		if role == "assistant" {
			message["finish_reason"] = "stop"
		}
		content = text.JSON([]any{message})
	}
	span.SetAttributes(attribute.String(key, content))
}

const maxLabel = 200

func label(key, value string) attribute.KeyValue {
	return attribute.String(key, text.Head(value, maxLabel))
}

func usage(u schemas.Usage) []attribute.KeyValue {
	if u.IsZero() {
		return nil
	}
	return []attribute.KeyValue{
		attribute.Int64("gen_ai.usage.input_tokens", u.InputTokens), attribute.Int64("gen_ai.usage.output_tokens", u.OutputTokens),
		attribute.Float64("gen_ai.usage.cost", u.CostUSD),
	}
}

// provider has the conventions' name for whoever serves an agent's models.
func provider(spec string) attribute.KeyValue {
	name, _, _ := strings.Cut(spec, ":")
	return label("gen_ai.provider.name", cmp.Or(map[string]string{"claude": "anthropic", "codex": "openai", "gemini": "gcp.gemini"}[name], name))
}
