package tracing

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/trace"
)

const someThread = "01K5ZZZZZZZZZZZZZZZZZZZZX7"

// sendOne sends a span under these OTEL_EXPORTER_OTLP_* variables, and returns what was logged.
func sendOne(t *testing.T, settings map[string]string) string {
	for name, value := range settings {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, value)
	}
	var logged strings.Builder
	if tracer := FromEnv(t.Context(), slog.New(slog.NewTextHandler(&logged, nil))); tracer != nil {
		root := tracer.root(someThread)
		ctx := withIDs(trace.ContextWithSpanContext(t.Context(), root), someThread, attemptID(someThread, 1))
		_, span := tracer.tracer.Start(ctx, "attempt \xff", trace.WithLinks(trace.Link{SpanContext: root}))
		span.End()
		tracer.Close()
	}
	return logged.String()
}

func TestJSONReachesABusyCollectorOverTLS(t *testing.T) {
	type post struct {
		*http.Request
		body []byte
	}
	posts := make(chan post, 2)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if packed, err := gzip.NewReader(r.Body); err == nil {
			body, _ = io.ReadAll(packed)
		}
		if posts <- (post{r, body}); len(posts) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	logged := sendOne(t, map[string]string{
		"ENDPOINT": server.URL + "/Team/", "PROTOCOL": "grpc", "TRACES_PROTOCOL": "http/json", "COMPRESSION": "gzip",
		"HEADERS": "Authorization=Basic%20a+B==, x-team = Blue,", "CERTIFICATE": authority,
	})
	if logged != "" || len(posts) != 2 {
		t.Fatalf("after %d posts it logged %q", len(posts), logged)
	}
	<-posts
	last := <-posts
	span := gjson.GetBytes(last.body, "resourceSpans.0.scopeSpans.0.spans.0")
	for _, pair := range [][2]string{
		{last.URL.Path, "/Team/v1/traces"},
		{last.Header.Get("Content-Type"), "application/json"},
		{last.Header.Get("Content-Encoding"), "gzip"},
		{last.Header.Get("Authorization"), "Basic a+B=="},
		{last.Header.Get("X-Team"), "Blue"},
		{span.Get("kind").Raw, "1"},
		{span.Get("traceId").Str, traceID(someThread).String()},
		{span.Get("spanId").Str, attemptID(someThread, 1).String()},
		{span.Get("parentSpanId").Str, runID(someThread, 0).String()},
		{span.Get("links.0.spanId").Str, runID(someThread, 0).String()},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestAWrongSettingIsNamedAndItsSecretIsNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, _ = io.Copy(io.Discard, r.Body); r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/v1/traces", http.StatusTemporaryRedirect)
		case "/slow":
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for want, settings := range map[string]map[string]string{
		"over gRPC":                {"PROTOCOL": "GRPC"},
		"not an http or https URL": {"ENDPOINT": "me:SECRET@localhost:4318"},
		"OTLP_HEADERS":             {"HEADERS": "Bearer SECRET"},
		"holds no certificate":     {"CERTIFICATE": "otlp.go"},
		"CLIENT_KEY":               {"CLIENT_CERTIFICATE": "otlp.go"},
		"/moved answered 307":      {"TRACES_ENDPOINT": strings.Replace(server.URL, "//", "//me:SECRET@", 1) + "/moved"},
		"deadline exceeded":        {"TRACES_ENDPOINT": server.URL + "/slow", "TIMEOUT": "20"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
			if logged := sendOne(t, settings); !strings.Contains(logged, want) || strings.Contains(logged, "SECRET") {
				t.Errorf("it logged %q", logged)
			}
		})
	}
}
