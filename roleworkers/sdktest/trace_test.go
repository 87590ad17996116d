//go:build unix

package sdktest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rondo/rondo/schemas"
)

// It sets the environment, so it is not parallel.
func TestARoleIsGivenItsSpan(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	for name, find := range map[string]func(*testing.T) sdk{"python": python, "typescript": typescript} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.worker(find(t).roles)
			id := s.start("act", "", "traceparent")
			got := s.ends(id, schemas.Completed).Result.Text
			contains(t, got, "00-", "-01")
			equal(t, got, s.bus.Tracer().Traceparent(id, 1))
		})
	}
}
