// Package httpapi serves the web page and the JSON API under it. Both are described
// in docs/web.md and docs/http-api.md.
package httpapi

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/rondo/rondo/client"
)

// Options configure a Handler.
type Options struct {
	// Token may do everything. Every request must bring it or a named token. Without
	// it, all are refused.
	Token string
	// Hosts are the names that a request's Host may have besides localhost and
	// the listener's addresses, such as that of a proxy in front.
	Hosts []string
	// Logger is told of faults that are not the caller's.
	Logger *slog.Logger
}

type server struct {
	client *client.Client
	log    *slog.Logger
	guard  *guard
	// acted wakes the streams that poll, so that an act shows at once.
	acted broadcast
}

// Handler returns the page and the API, to be mounted at "/".
func Handler(c *client.Client, opts Options) http.Handler {
	s := &server{client: c, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), guard: newGuard(c, opts)}
	mux := http.NewServeMux()
	for _, path := range []string{"/{$}", "/threads/{id}", "/inbox", "/inbox/{id}", "/workflows", "/workflows/{name}", "/backtests/{id}", "/workers"} {
		mux.HandleFunc("GET "+path, s.page)
	}
	mux.Handle("GET /static/{file...}", http.FileServerFS(static))

	paths := map[string][]route{}
	for _, r := range s.routes() {
		paths[r.path] = append(paths[r.path], r)
	}
	for path, routes := range paths {
		mux.Handle(path, s.endpoint(routes))
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, fmt.Sprintf("the API has no %.200q; see docs/http-api.md", r.URL.Path))
	})
	return s.guard.wrap(mux)
}
