package httpapi

import (
	"net/http"
	"testing"

	"github.com/rondo/rondo/client"
)

func TestAPoolsLimitIsSetAndRemoved(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	fetch[[]client.Pool](s, "POST", "/api/pools/gpu", map[string]int{"limit": 2})
	for _, bad := range []map[string]any{{}, {"limit": -1}, {"limit": client.MaxLimit + 1}, {"limit": "3"}} {
		if got := s.send("POST", "/api/pools/gpu", bad); got.status != http.StatusBadRequest {
			t.Errorf("%v: got %+v", bad, got)
		}
	}
	if pools := fetch[[]client.Pool](s, "GET", "/api/pools", nil); len(pools) != 1 || pools[0].Name != "gpu" || pools[0].Limit != 2 || pools[0].By != client.ByWeb {
		t.Errorf("got %+v", pools)
	}
	if pools := fetch[[]client.Pool](s, "POST", "/api/pools/gpu", map[string]int{"limit": 0}); len(pools) != 0 {
		t.Errorf("got %+v", pools)
	}
}
