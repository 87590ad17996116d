// Package httpapi serves the web page and the JSON API under it. Both are described
// in docs/web.md and docs/http-api.md.
package httpapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync"

	"github.com/rondo/rondo/client"
)

// Options configure a Handler.
type Options struct {
	// Token is what every request must bring. With none, all are refused.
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
	acted bell
	// closing holds a context for each *http.Server, which ends at its Shutdown.
	closing sync.Map
}

// Handler returns the page and the API, to be mounted at "/". Its event streams
// end when their server's Shutdown is called.
func Handler(c *client.Client, opts Options) http.Handler {
	s := &server{client: c, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), guard: newGuard(opts)}
	mux := http.NewServeMux()
	for _, path := range []string{"/{$}", "/threads/{id}", "/workers"} {
		mux.HandleFunc("GET "+path, s.page)
	}
	mux.Handle("GET /static/{file}", assets())

	const thread = "/api/threads/{id}"
	for path, by := range map[string]methods{
		"/api/threads":               {get: s.list, post: s.start},
		"/api/events":                {get: s.listEvents},
		"/api/services":              {get: s.services},
		"/api/markdown":              {post: markdown},
		thread:                       {get: s.thread},
		thread + "/events":           {get: s.threadEvents},
		thread + "/result":           {get: s.result},
		thread + "/messages/{n}":     {get: s.message},
		thread + "/steps/{n}":        {get: s.step},
		thread + "/graph":            {get: s.graph},
		thread + "/export":           {get: s.export},
		thread + "/answer":           {post: s.answer},
		thread + "/cancel":           {post: s.cancel},
		thread + "/steps/{n}/cancel": {post: s.cancelStep},
		thread + "/resume":           {post: s.resume},
		thread + "/fork":             {post: s.fork},
	} {
		mux.Handle(path, s.endpoint(by))
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, problem(http.StatusNotFound, "the API has no %.200q; see docs/http-api.md", r.URL.Path))
	})
	return s.guard.wrap(mux)
}
