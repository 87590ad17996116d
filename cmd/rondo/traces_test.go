//go:build unix

package main

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/oklog/ulid/v2"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A collector takes OTLP over HTTP. collector_test.go puts a real one before it.
type collector struct {
	url   string
	mu    sync.Mutex
	raw   strings.Builder
	spans []*tracepb.Span
}

func (s *sandbox) collect() *collector {
	c := new(collector)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil { // Its sender was killed.
			return
		}
		request := new(tracepb.TracesData)
		if err := proto.Unmarshal(body, request); err != nil || r.URL.Path != "/v1/traces" {
			s.Errorf("POST %s: %v", r.URL.Path, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw.Write(body)
		for _, resource := range request.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				c.spans = append(c.spans, scope.GetSpans()...)
			}
		}
	}))
	s.Cleanup(server.Close)
	c.url, s.env = server.URL, append(s.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
	return c
}

func (c *collector) has(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.raw.String(), text)
}

// paths names each span by those above it, and checks that they are one whole trace, that of the thread.
func (c *collector) paths(s *sandbox, thread string) (sorted []string, spans map[string]*tracepb.Span) {
	s.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	byID, spans := map[string]*tracepb.Span{}, map[string]*tracepb.Span{}
	for _, span := range c.spans {
		byID[string(span.GetSpanId())] = span
		s.equal(hex.EncodeToString(span.GetTraceId()), hex.EncodeToString(ulid.MustParse(thread).Bytes()))
	}
	s.equal(len(byID), len(c.spans))
	for _, span := range c.spans {
		path := span.GetName()
		for at := span; len(at.GetParentSpanId()) > 0; path = at.GetName() + " > " + path {
			var found bool
			if at, found = byID[string(at.GetParentSpanId())]; !found {
				s.Fatalf("%s has no parent", path)
			}
		}
		if span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			path += " (" + span.GetStatus().GetMessage() + ")"
		}
		path = strings.ReplaceAll(path, "invoke_workflow ", "")
		sorted, spans[path] = append(sorted, path), span
	}
	slices.Sort(sorted)
	return sorted, spans
}

func traceparent(span *tracepb.Span) string {
	return fmt.Sprintf("00-%x-%x-01", span.GetTraceId(), span.GetSpanId())
}

func attributes(span *tracepb.Span) (all string) {
	for _, a := range span.GetAttributes() {
		value := a.GetValue().ProtoReflect()
		all += fmt.Sprintf("%s:%v ", a.GetKey(), value.Get(value.WhichOneof(value.Descriptor().Oneofs().Get(0))))
	}
	return all
}

// fakeClaude puts a claude on PATH that calls one tool.
func (s *sandbox) fakeClaude() {
	s.executable("claude", `cat >/dev/null
echo '{"type":"assistant","message":{"id":"1","model":"claude-sonnet-4-5","usage":{"input_tokens":70,"output_tokens":9},"content":[{"type":"tool_use","id":"t1","name":"Read","input":{"file_path":"PRIVATE-PATH"}}]}}'
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"PRIVATE-TEXT"}]}}'
echo '{"type":"result","subtype":"success","result":"PRIVATE-ANSWER","total_cost_usd":0.5,"usage":{"input_tokens":70,"output_tokens":9}}'
`)
}

// executable puts a shell script on PATH.
func (s *sandbox) executable(name, script string) {
	s.must(os.Chmod(s.write("bin/"+name, "#!/bin/sh\n"+script), 0o755))
	s.env = append(s.env, "PATH="+s.path("bin")+":"+os.Getenv("PATH"))
}

func TestAThreadIsOneTraceOverKillsAndResumes(t *testing.T) {
	s := newSandbox(t)
	c := s.collect()
	s.fakeClaude()
	header := make(chan string, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { header <- r.Header.Get("Traceparent") }))
	defer endpoint.Close()
	s.write("gate", "")
	s.write("broken", "")
	run := s.spawn("run", s.line("agent: claude", "run: [role, hold=gate, fail=broken]", "check: [sh, -c, 'printf %s $TRACEPARENT']",
		fmt.Sprintf("http: {url: %q}", endpoint.URL)), "PRIVATE-PROMPT")
	s.awaitCalls(1)
	s.until("the first step's span", func() bool { return c.has("step a") })
	run.kill()
	s.remove("gate")
	id := s.onlyThread()
	s.thread(1, "resume", id)
	s.remove("broken")
	thread := s.thread(0, "resume", id)

	paths, spans := c.paths(s, id)
	s.equal(strings.Join(paths, "\n"), `line (failed)
line > line
line > line > step b
line > line > step b > attempt b
line > line > step c
line > line > step c > attempt c
line > line > step d
line > line > step d > attempt d
line > step a
line > step a > invoke_agent a
line > step a > invoke_agent a > chat claude-sonnet-4-5
line > step a > invoke_agent a > execute_tool Read
line > step b (failed)
line > step b > attempt b (failed)
line > step b > attempt b (stopped)`)
	s.equal(thread.Messages[3].Content, traceparent(spans["line > line > step c > attempt c"]))
	s.equal(<-header, traceparent(spans["line > line > step d > attempt d"]))
	s.contains(attributes(spans["line > step a > invoke_agent a"]), "gen_ai.usage.cost:0.5", "gen_ai.provider.name:anthropic")
	s.contains(attributes(spans["line > step a > invoke_agent a > chat claude-sonnet-4-5"]),
		"gen_ai.request.model:claude-sonnet-4-5", "gen_ai.usage.input_tokens:70", "gen_ai.usage.output_tokens:9")
	s.equal(c.has("PRIVATE") || c.has("it went wrong"), false)
}

func TestTracesOfServicesHavePromptsIfAsked(t *testing.T) {
	s := newSandbox(t)
	c := s.collect()
	s.fakeClaude()
	s.env = append(s.env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	file := s.write("w.yaml", `name: w
workspace: none
roles: {a: {agent: claude}, b: {run: [role]}, both: {all: [a, b]}}
routes: {START: both, both: END}`)
	s.serve()
	s.spawn("worker", file)
	id := s.text("start", file, "PRIVATE-PROMPT")
	s.until("all spans", func() bool { return c.has("invoke_workflow w") && c.has("chat claude") && c.has("execute_tool Read") })
	paths, _ := c.paths(s, id)
	s.contains(strings.Join(paths, "\n"), "w > step both > step a > invoke_agent a > execute_tool Read", "w > step both > step b > attempt b")
	s.equal(c.has("PRIVATE-PROMPT") && c.has("PRIVATE-PATH") && c.has("PRIVATE-TEXT"), true)
}

func TestTracesThatAreOffOrCannotBeSent(t *testing.T) {
	s := newSandbox(t)
	c := s.collect()
	file, on := s.line("check: [sh, -c, 'echo span=$TRACEPARENT']"), slices.Clip(s.env)
	s.env = append(on, "OTEL_SDK_DISABLED=true")
	s.equal(s.text("run", file), "span=")
	s.env = append(on, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0")
	s.equal(strings.HasSuffix(s.text("run", file), "-00"), true)
	s.equal(c.has("rondo"), false)

	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	s.env = append(on, "OTEL_EXPORTER_OTLP_ENDPOINT="+refusing.URL)
	s.equal(strings.Count(s.rondo(0, "run", file).stderr.String(), "cannot send traces"), 1)
}
