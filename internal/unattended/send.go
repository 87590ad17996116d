package unattended

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/store"
)

const (
	sendTimeout = 15 * time.Second
	// sendLease is how long a try may take before another process makes the next.
	sendLease     = sendTimeout + 5*time.Second
	sendsAtOnce   = 8
	maxBackoff    = 5 * time.Minute
	maxRetryAfter = time.Hour
)

// A redirect could carry a signed notice to another host, and would turn it into a GET.
var poster = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// dueNotices returns those to try now. One thread's notices go in their order.
func dueNotices(o *registry.Outbox, now time.Time) (due []*registry.Notice) {
	earlier := map[string]bool{}
	for i := range o.Pending {
		n := &o.Pending[i]
		if !earlier[n.Thread] && n.Due <= now.UnixMilli() && len(due) < sendsAtOnce {
			due = append(due, n)
		}
		earlier[n.Thread] = true
	}
	return due
}

// startSending gives an outbox a goroutine, so that a slow receiver holds up no other.
func (s *Service) startSending(ctx context.Context, o *outbox) {
	if _, busy := s.sending.LoadOrStore(o.key(), true); busy {
		return
	}
	s.senders.Go(func() {
		defer s.sending.Delete(o.key())
		s.warn(ctx, "cannot send a notice", o.head.Name, s.send(ctx, o))
	})
}

func (s *Service) send(ctx context.Context, o *outbox) error {
	to, unusable := receiverOf(o.target.Target)
	if unusable != nil { // Another process may have the variable, so no try is used up.
		return errors.Join(unusable, s.changeOutbox(ctx, o, func(stored *registry.Outbox) {
			if len(stored.Pending) > 0 {
				stored.Error = cmp.Or(stored.Error, unusable.Error())
			}
		}))
	}
	page, err := s.pageURL(ctx)
	for err == nil && ctx.Err() == nil && len(dueNotices(&o.Outbox, s.now())) > 0 {
		var h *registry.Head
		if h, err = s.registry.Get(ctx, o.head.Name); h == nil || h.ID != o.head.ID {
			break
		}
		// A process that is asked to stop ends its tries, so that it causes no repeat.
		err = s.sendSome(context.WithoutCancel(ctx), o, to, page)
	}
	return err
}

// sendSome leases the notices that are due, tries each once, and records what came of that.
func (s *Service) sendSome(ctx context.Context, o *outbox, to receiver, page string) error {
	sender := store.NewID()
	others := func(n registry.Notice) bool { return n.Sender != sender }
	err := s.changeOutbox(ctx, o, func(stored *registry.Outbox) {
		for _, n := range dueNotices(stored, s.now()) {
			n.Sender, n.Due, n.Tries = sender, s.now().Add(sendLease).UnixMilli(), n.Tries+1
		}
	})
	if err != nil {
		return err
	}
	leased := slices.DeleteFunc(slices.Clone(o.Pending), others)
	failures := make([]*failure, len(leased))
	var tries sync.WaitGroup
	for i, n := range leased {
		tries.Go(func() { failures[i] = to.post(ctx, noticeID(o, n), bodyOf(n, o.head.Name, page), s.now()) })
	}
	tries.Wait()
	for i, f := range failures {
		if f != nil {
			s.log.Warn("a notice was not taken, and will be tried again", "workflow", o.head.Name, "thread", leased[i].Thread, "tries", leased[i].Tries, "error", f.why)
		}
	}
	return s.changeOutbox(ctx, o, func(stored *registry.Outbox) {
		for i, n := range leased {
			at := slices.IndexFunc(stored.Pending, func(pending registry.Notice) bool { return pending.Seq == n.Seq })
			if f := failures[i]; at >= 0 && f == nil {
				stored.Pending, stored.Error, stored.SentAt = slices.Delete(stored.Pending, at, at+1), "", s.now().UnixMilli()
			} else if at >= 0 && !others(stored.Pending[at]) {
				backoff := min(time.Second<<min(n.Tries-1, 20), maxBackoff)
				stored.Pending[at].Due, stored.Error = s.now().Add(max(backoff, f.retryAfter)).UnixMilli(), f.why
			}
		}
	})
}

func noticeID(o *outbox, n registry.Notice) string {
	return fmt.Sprintf("msg_%s_%d_%s", n.Thread, n.Seq, o.target.ID())
}

type receiver struct {
	url    string
	signer *webhooks.Webhook // nil without a secret
}

// receiverOf reads the variables of a target. No error holds a value, since a URL may be a secret too.
func receiverOf(t file.Target) (to receiver, err error) {
	if to.url, err = valueOf(t.URL); err != nil {
		return to, err
	}
	if !file.IsURL(to.url) {
		return to, fmt.Errorf("the variable %s holds no URL that begins with http:// or https:// and a host", t.URL.Variable())
	}
	if t.Secret != "" {
		to.signer, err = signerOf(t.Secret)
	}
	return to, err
}

type failure struct {
	why        string
	retryAfter time.Duration
}

// post returns nil if the notice was taken.
func (to receiver) post(ctx context.Context, id string, body []byte, now time.Time) *failure {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(body))
	if err != nil {
		return &failure{why: "the URL cannot be used"}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "rondo")
	// These are in lower case, as in the specification, for receivers that take them literally.
	req.Header[webhooks.HeaderWebhookID] = []string{id}
	req.Header[webhooks.HeaderWebhookTimestamp] = []string{strconv.FormatInt(now.Unix(), 10)}
	if to.signer != nil {
		signature, _ := to.signer.Sign(id, now, body) // It only hashes.
		req.Header[webhooks.HeaderWebhookSignature] = []string{signature}
	}
	resp, err := poster.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return &failure{why: text.Head(err.Error(), maxReason)}
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31)
	return &failure{
		why:        fmt.Sprintf("the receiver answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)),
		retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter),
	}
}
