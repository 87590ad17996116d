package unattended

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// defaultHookRate is how many signed deliveries a second a workflow takes, over time.
	defaultHookRate = 5
	// hookBurst is how many seconds' worth of deliveries may come at once.
	hookBurst = 20
	// maxHookBody is also the most that GitHub sends.
	maxHookBody = 25 << 20
	// maxHookBytes bounds the bodies that are in memory together, signed or not.
	maxHookBytes = 8 * maxHookBody
	hookReadWait = time.Minute
)

// hookLimits bound what deliveries cost one process.
type hookLimits struct {
	held  atomic.Int64 // bytes
	rates sync.Map     // of *rate.Limiter, by workflow
}

// A heldBody counts bytes as they come, so that a sender cannot hold room by only announcing them.
type heldBody struct {
	io.Reader
	all   *atomic.Int64
	bytes int64
}

var errTooMuch = refuse(http.StatusServiceUnavailable, "too many large deliveries are coming in at once; try again")

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.bytes += int64(n); b.all.Add(int64(n)) > maxHookBytes {
		return n, errTooMuch
	}
	return n, err
}

// read returns a delivery's body, which counts as held until release is called.
func (l *hookLimits) read(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	held := &heldBody{Reader: http.MaxBytesReader(w, r.Body, maxHookBody), all: &l.held}
	if r.ContentLength <= maxHookBody {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(hookReadWait)) // Not every writer has deadlines.
		body, err = io.ReadAll(held)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > maxHookBody {
		err = refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxHookBody>>20)
	} else if err != nil && !errors.Is(err, errTooMuch) {
		err = refuse(http.StatusBadRequest, "the body did not arrive whole")
	}
	return body, func() { l.held.Add(-held.bytes) }, err
}

// admit counts a signed delivery. Unsigned ones do not count, or anybody could shut the sender out.
func (l *hookLimits) admit(w http.ResponseWriter, workflow string, perSecond int, now time.Time) error {
	limiter, _ := l.rates.LoadOrStore(workflow, rate.NewLimiter(rate.Limit(perSecond), perSecond*hookBurst))
	if limiter.(*rate.Limiter).AllowN(now, 1) {
		return nil
	}
	w.Header().Set("Retry-After", "1")
	return refuse(http.StatusTooManyRequests, "this workflow takes %v deliveries a second; send it again later, or raise --hook-rate of rondo serve", perSecond)
}
