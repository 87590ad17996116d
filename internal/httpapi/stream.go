package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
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
	ctx  context.Context
	stop context.CancelFunc

	mu   sync.Mutex
	beat *time.Timer // nil until the first event
}

// stream calls produce with a context that ends when the reader leaves.
func (s *server) stream(r *request, produce func(context.Context, *stream) error) error {
	out := &stream{w: r.w}
	out.ctx, out.stop = context.WithCancel(r.Context())
	defer func() { // No heartbeat may be written once the handler has returned.
		out.mu.Lock()
		defer out.mu.Unlock()
		out.stop()
	}()
	switch err := produce(out.ctx, out); {
	case out.beat == nil:
		return err
	case err != nil && out.ctx.Err() == nil && s.report(r.Request, err) == http.StatusNotFound:
		out.send("gone", errorBody{err.Error()})
	}
	return nil // Whoever reconnects is told the error, if it lasts.
}

func (st *stream) send(event string, value any) {
	data, err := json.Marshal(value) // It is one line: raw JSON is compacted too.
	if err != nil {
		st.stop()
	}
	st.write(fmt.Sprintf("event: %s\ndata: %s\n\n", event, data))
}

func (st *stream) write(text string) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ctx.Err() != nil {
		return
	}
	if st.beat == nil {
		st.w.Header().Set("Content-Type", "text/event-stream")
		st.w.Header().Set("X-Accel-Buffering", "no")
		st.beat = time.AfterFunc(heartbeat, func() { st.write(":\n\n") })
	}
	st.beat.Reset(heartbeat)
	control := http.NewResponseController(st.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeWait)) // Not every writer has deadlines.
	if _, err := io.WriteString(st.w, text); err != nil || control.Flush() != nil {
		st.stop()
	}
}
