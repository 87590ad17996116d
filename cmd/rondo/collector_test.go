//go:build unix && collector

package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Run this with: make test-collector
func TestARealCollectorTakesEachEncoding(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		for _, compression := range []string{"none", "gzip"} {
			t.Run(protocol+"/"+compression, func(t *testing.T) {
				s := newSandbox(t)
				c := s.collect()
				otelcol := s.start(exec.Command("otelcol", "--config", "file:"+s.write("otelcol.yaml", fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:0"}}}}
exporters: {otlp_http: {endpoint: %q, compression: none}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [otlp_http]}}`, c.url))))
				s.until("the collector to start", func() bool { return strings.Contains(otelcol.stderr.String(), "Everything is ready") })
				address := regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindString(otelcol.stderr.String())
				s.fakeClaude()
				s.env = append(slices.Clip(s.env), "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+address,
					"OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_COMPRESSION="+compression)

				thread := s.thread(0, "run", s.line("agent: claude", "check: [sh, -c, 'printf %s $TRACEPARENT']"))
				s.until("all spans", func() bool {
					c.mu.Lock()
					defer c.mu.Unlock()
					return len(c.spans) == 7
				})
				paths, spans := c.paths(s, thread.ID)
				s.equal(strings.Join(paths, "\n"), `line
line > step a
line > step a > invoke_agent a
line > step a > invoke_agent a > chat claude-sonnet-4-5
line > step a > invoke_agent a > execute_tool Read
line > step b
line > step b > attempt b`)
				s.equal(thread.Messages[2].Content, traceparent(spans["line > step b > attempt b"]))
				s.contains(attributes(spans["line > step a > invoke_agent a"]), "gen_ai.usage.cost:0.5", "gen_ai.usage.input_tokens:70")
			})
		}
	}
}
