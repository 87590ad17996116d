package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const (
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 15 * time.Second
	// writeWait is how long a reader may stall before it is dropped.
	writeWait = time.Minute
)

// A stream is a response of server-sent events. It begins at its first event, so
// that until then a failure can be an ordinary error.
type stream struct {
	w    http.ResponseWriter
	stop context.CancelFunc

	mu    sync.Mutex
	begun bool
}

// stream calls produce with a context that ends when the reader leaves or the
// server shuts down.
func (s *server) stream(w http.ResponseWriter, r *http.Request, produce func(context.Context, *stream) error) error {
	ctx, stop := context.WithCancel(r.Context())
	defer context.AfterFunc(s.shutdown(r), stop)()
	out := &stream{w: w, stop: stop}
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stop()
	beating.Go(func() { out.beat(ctx) })

	err := produce(ctx, out)
	switch {
	case err == nil || ctx.Err() != nil && out.begun:
		return nil
	case ctx.Err() != nil:
		return problem(http.StatusServiceUnavailable, "the server is shutting down")
	case !out.begun:
		return err
	case s.report(r, err) == http.StatusNotFound:
		out.send("gone", errorBody{err.Error()})
	}
	return nil // Whoever reconnects is told the error, if it lasts.
}

// shutdown returns a context that ends when the request's server shuts down. That
// waits for requests to finish, which a stream never would.
func (s *server) shutdown(r *http.Request) context.Context {
	srv, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	fresh, end := context.WithCancel(context.Background())
	ctx, known := s.closing.LoadOrStore(srv, fresh)
	if known {
		end()
	} else {
		srv.RegisterOnShutdown(end)
	}
	return ctx.(context.Context)
}

func (st *stream) send(event string, value any) {
	data, err := json.Marshal(value) // It is one line: raw JSON is compacted too.
	st.mu.Lock()
	defer st.mu.Unlock()
	if err != nil {
		st.stop()
		return
	}
	if !st.begun {
		st.begun = true
		st.w.Header().Set("Content-Type", "text/event-stream")
		st.w.Header().Set("X-Accel-Buffering", "no")
	}
	st.write("event: %s\ndata: %s\n\n", event, data)
}

func (st *stream) beat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeat):
		}
		st.mu.Lock()
		if st.begun {
			st.write(":\n\n")
		}
		st.mu.Unlock()
	}
}

func (st *stream) write(format string, args ...any) {
	control := http.NewResponseController(st.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeWait)) // Not every writer has deadlines.
	if _, err := fmt.Fprintf(st.w, format, args...); err != nil || control.Flush() != nil {
		st.stop()
	}
}

// A bell wakes all who wait for it.
type bell struct {
	mu   sync.Mutex
	rung chan struct{}
}

// next returns a channel that is closed at the next ring.
func (b *bell) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung == nil {
		b.rung = make(chan struct{})
	}
	return b.rung
}

func (b *bell) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung != nil {
		close(b.rung)
		b.rung = nil
	}
}
