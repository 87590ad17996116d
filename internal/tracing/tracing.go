// Package tracing sends threads to an OpenTelemetry collector, as the OTEL_* variables say.
//
// No process sees the whole of a thread, and any may be killed. So the IDs of a trace and of
// its spans follow from the thread's ID, and whoever appends an event that ends a span
// sends that span, with the times that the log has. A worker adds its role's calls of
// models and tools.
package tracing

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	// batchDelay is short, since a process that is killed loses the spans that it has not sent.
	batchDelay = 200 * time.Millisecond
	queueSize  = 1 << 15
	closeWait  = 3 * time.Second
	header     = "traceparent"
)

// A Tracer is safe for concurrent use. A nil one does nothing.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	log      *slog.Logger
	// content says that prompts, answers and tools' arguments were asked for.
	content bool
}

func env(name string) string { return strings.TrimSpace(os.Getenv("OTEL_" + name)) }

// FromEnv returns the tracer that the environment asks for, or nil.
func FromEnv(ctx context.Context, log *slog.Logger) *Tracer {
	exporters := strings.ToLower(env("TRACES_EXPORTER"))
	if strings.EqualFold(env("SDK_DISABLED"), "true") || exporters != "" && !strings.Contains(exporters, "otlp") ||
		exporters+otlpSetting("ENDPOINT") == "" {
		return nil
	}
	client, err := newOTLPClient(log)
	if err != nil {
		log.Warn("traces are off", "error", err)
		return nil
	}
	exporter, _ := otlptrace.New(ctx, client) // The client's Start cannot fail.
	var batching []sdk.BatchSpanProcessorOption
	if env("BSP_SCHEDULE_DELAY") == "" {
		batching = append(batching, sdk.WithBatchTimeout(batchDelay))
	}
	if env("BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, sdk.WithMaxQueueSize(queueSize))
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "rondo")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("some of OTEL_RESOURCE_ATTRIBUTES is ignored", "error", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithIDGenerator(chosenIDs{}), sdk.WithBatcher(exporter, batching...))
	return &Tracer{
		provider: provider, tracer: provider.Tracer("github.com/rondo/rondo"), log: log,
		content: slices.Contains([]string{"true", "span_only", "span_and_event"}, strings.ToLower(env("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))),
	}
}

// Close sends the last spans.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("the last spans were not sent", "error", err)
	}
}

// Traceparent returns the identity of a dispatch's span, or "".
func (t *Tracer) Traceparent(thread string, dispatch int) string {
	if t == nil {
		return ""
	}
	return traceparentOf(trace.ContextWithSpanContext(context.Background(), t.root(thread).WithSpanID(attemptID(thread, dispatch))))
}

func traceparentOf(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[header]
}

// Within returns a context in which new spans are children of the one that traceparent names.
// It also returns traceparent, or "" if that is not valid.
func Within(ctx context.Context, traceparent string) (context.Context, string) {
	if traceparent == "" {
		return ctx, ""
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{header: traceparent})
	return ctx, traceparentOf(ctx)
}

// root returns the first span of a thread's trace, with the sampler's decision on it.
// The standard samplers decide by the trace ID, so every process gets the same one.
func (t *Tracer) root(thread string) trace.SpanContext {
	_, span := t.tracer.Start(withIDs(context.Background(), thread, runID(thread, 0)), "") // It is never ended, and so never sent.
	return span.SpanContext()
}

func traceID(thread string) trace.TraceID {
	id, _ := ulid.Parse(thread) // The store takes no other ID.
	return trace.TraceID(id)
}

func spanID(thread, kind string, numbers ...int) trace.SpanID {
	sum := sha256.Sum256(fmt.Append(nil, thread, kind, numbers))
	return trace.SpanID(sum[:8])
}

func runID(thread string, run int) trace.SpanID          { return spanID(thread, "run", run) }
func stepID(thread string, run, step int) trace.SpanID   { return spanID(thread, "step", run, step) }
func attemptID(thread string, dispatch int) trace.SpanID { return spanID(thread, "attempt", dispatch) }

// chosenIDs gives a span the IDs that its context carries, or else a random one.
type chosenIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func withIDs(ctx context.Context, thread string, span trace.SpanID) context.Context {
	return context.WithValue(ctx, chosenIDs{}, chosenIDs{traceID(thread), span})
}

func (chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, chosen := ctx.Value(chosenIDs{}).(chosenIDs)
	if !chosen {
		_, _ = rand.Read(ids.span[:]) // It cannot fail.
	}
	return ids.trace, ids.span
}

func (g chosenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
