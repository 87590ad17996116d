package tracing

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A description is what a span says besides its times.
type description struct {
	name       string
	id, parent trace.SpanID
	attributes []attribute.KeyValue
	links      []trace.Link
	// fault is the kind of error, or "". Its detail may quote a prompt or an answer.
	fault, detail string
}

// Record sends the spans that a change has ended. Call it once the change is in the log.
func (t *Tracer) Record(tx *thread.Tx) {
	if t == nil || len(tx.Spans()) == 0 {
		return
	}
	root := t.root(tx.ID)
	for _, s := range tx.Spans() {
		var d description
		switch {
		case s.Dispatch != 0:
			d = describeAttempt(tx.ID, s)
		case s.Step != 0:
			d = describeStep(tx.ID, s)
		default:
			d = t.describeRun(tx.State, s)
		}
		ctx := withIDs(context.Background(), tx.ID, d.id)
		if d.parent.IsValid() {
			ctx = trace.ContextWithSpanContext(ctx, root.WithSpanID(d.parent))
		}
		_, span := t.tracer.Start(ctx, text.Head(d.name, maxLabel), trace.WithTimestamp(time.UnixMilli(s.Began)), trace.WithLinks(d.links...),
			trace.WithAttributes(append(d.attributes, label("gen_ai.conversation.id", tx.ID), label("gen_ai.workflow.name", tx.Workflow))...))
		if d.fault != "" {
			if !t.content {
				d.detail = ""
			}
			span.SetAttributes(label("error.type", d.fault))
			span.SetStatus(codes.Error, cmp.Or(d.detail, d.fault))
		}
		span.End(trace.WithTimestamp(time.UnixMilli(max(s.Began, s.Ended))))
	}
}

func (t *Tracer) describeRun(state *thread.State, s thread.Span) description {
	stop := s.Event.Stop
	d := description{name: "invoke_workflow " + state.Workflow, id: runID(state.ID, s.Run), attributes: []attribute.KeyValue{
		label("gen_ai.operation.name", "invoke_workflow"), label("rondo.status", string(stop.Status)),
	}}
	if stop.Reason != "" {
		d.attributes = append(d.attributes, label("rondo.reason", string(stop.Reason)))
	}
	if stop.Status == schemas.Failed {
		d.fault, d.detail = string(stop.Status), stop.Error
	}
	if s.Run > 0 {
		d.parent = runID(state.ID, 0)
	} else if from := cmp.Or(cmp.Or(state.Start.Caller, &schemas.Caller{}).Thread, state.Parent); from != "" {
		d.links = []trace.Link{{SpanContext: t.root(from)}}
	}
	return d
}

func describeStep(id string, s thread.Span) description {
	d := description{name: "step " + s.Call.Role, id: stepID(id, s.Run, s.Step), parent: runID(id, s.Run), attributes: stepAttributes(s)}
	if s.Call.Group != 0 {
		d.parent = stepID(id, s.Run, s.Call.Group)
	}
	switch e := s.Event; {
	case e.Type == schemas.StepFailed, e.Type == schemas.StepCaught:
		d.fault, d.detail = string(schemas.Failed), cmp.Or(e.Attempt, &schemas.Attempt{}).Error
	case e.Stop != nil && e.Stop.Status == schemas.Failed:
		d.fault, d.detail = string(schemas.Failed), e.Stop.Error
	}
	return d
}

func describeAttempt(id string, s thread.Span) description {
	a := s.Event.Attempt
	d := description{
		name: "attempt " + s.Call.Role, id: attemptID(id, s.Dispatch), parent: stepID(id, s.Run, s.Step), fault: string(a.Outcome), detail: a.Error,
		attributes: append(stepAttributes(s), label("rondo.outcome", cmp.Or(string(a.Outcome), "done")), label("rondo.worker", a.Worker)),
	}
	if d.attributes = append(d.attributes, usage(a.Usage)...); a.Agent != "" {
		d.name = "invoke_agent " + s.Call.Role
		d.attributes = append(d.attributes, label("gen_ai.operation.name", "invoke_agent"), label("gen_ai.agent.name", s.Call.Role), provider(a.Agent))
	}
	return d
}

func stepAttributes(s thread.Span) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attribute.Int("rondo.step", s.Step), label("rondo.role", s.Call.Role)}
	if s.Call.Label != "" {
		attributes = append(attributes, label("rondo.label", s.Call.Label))
	}
	return attributes
}
