// Package httprole makes a role of an HTTP endpoint.
package httprole

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	maxRedirects = 5
	// An error's body is read up to errorBodySize, and for errorBodyWait: the
	// status has already said what matters.
	errorBodySize = 64 << 10
	errorBodyWait = 10 * time.Second
	maxRetryAfter = 24 * time.Hour
	// statusOverloaded is what Anthropic's API and its imitators send.
	statusOverloaded = 529
)

// Role returns a role that POSTs the request that a program would read, and
// takes the body of a 2xx answer as that program's output. The role's timeout
// bounds the whole exchange. The header Idempotency-Key is the same for every
// call of one step.
//
// ${env.NAME} in url or in a header's value comes from this process's
// environment, and is kept out of errors. Statuses 429, 503 and 529 are
// [workflow.Busy]; 401 and 403 are [workflow.Misconfigured].
func Role(url string, headers map[string]string) roleworkers.Handler {
	return &role{url: url, headers: maps.Clone(headers), client: &http.Client{CheckRedirect: checkRedirect}}
}

type role struct {
	// url and headers are as written, and so are safe to show.
	url     string
	headers map[string]string
	client  *http.Client
}

func (r *role) Handle(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	body, err := reply.Request(req)
	if err != nil {
		return roleworkers.Response{}, err
	}
	exchange, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var hidden secrets
	post, err := r.request(exchange, req.Step, body, &hidden)
	if err != nil {
		return roleworkers.Response{}, workflow.Misconfigured(err)
	}
	answer, err := r.client.Do(post)
	if err != nil {
		return roleworkers.Response{}, r.broken(ctx, err, &hidden)
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode/100 != 2 {
		defer time.AfterFunc(errorBodyWait, giveUp).Stop()
		return r.failed(answer, &hidden)
	}

	var output reply.Buffer
	if _, err := io.Copy(&output, answer.Body); err != nil {
		start := output.Bytes()[:min(len(output.Bytes()), errorBodySize)]
		return roleworkers.Response{Content: hidden.hideCut(string(start))}, r.broken(ctx, err, &hidden)
	}
	// Hidden before it is read, because an error may quote a part of it.
	res, err := reply.Result(req, hidden.hideKeys(output.Bytes()))
	if err != nil {
		res, err = reply.Result(req, []byte(hidden.hide(string(output.Bytes()))))
	}
	if err != nil {
		err = fmt.Errorf("POST %s: %w", r.url, err)
	}
	return res, err
}

func (r *role) request(ctx context.Context, step workflow.Step, body []byte, hidden *secrets) (*http.Request, error) {
	address, err := hidden.expand("the url", r.url)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || post.URL.Host == "" || (post.URL.Scheme != "http" && post.URL.Scheme != "https") {
		// The parser's own error would quote the address.
		return nil, fmt.Errorf("the url %q does not give a valid address; it must have the form https://HOST/PATH", r.url)
	}
	hidden.addUser(post.URL.User)
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "application/json, */*;q=0.5")
	post.Header.Set("User-Agent", "rondo")
	post.Header.Set("Idempotency-Key", fmt.Sprintf("%s-%d", step.Thread, step.Number))
	for name, written := range r.headers {
		value, err := hidden.expand("the header "+name, written)
		if err != nil {
			return nil, err
		}
		if !headerName.MatchString(name) || strings.ContainsFunc(value, isControl) {
			return nil, fmt.Errorf("the header %q is not valid; its name must be one word, and its value one line", name)
		}
		if post.Header.Set(name, value); strings.EqualFold(name, "Host") {
			post.Host = value
		}
	}
	return post, nil
}

// checkRedirect follows only what keeps both the body and the secrets where
// they belong. Go's own rule sends headers such as X-Api-Key anywhere.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if len(via) > maxRedirects || next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// broken returns the error of an exchange that did not finish.
func (r *role) broken(ctx context.Context, err error, hidden *secrets) error {
	if ctx.Err() != nil {
		return fmt.Errorf("POST %s: %w", r.url, context.Cause(ctx))
	}
	if errors.Is(err, schemas.ErrLimit) {
		return fmt.Errorf("POST %s: %w", r.url, err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	// Not wrapped, so that no secret can be reached through it.
	safe := fmt.Errorf("POST %s: %s", r.url, hidden.hide(err.Error()))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return workflow.Misconfigured(fmt.Errorf("%w; correct the url, or make this worker trust the server's certificate", safe))
	}
	return safe
}

// failed turns an answer other than 2xx into an outcome.
func (r *role) failed(answer *http.Response, hidden *secrets) (roleworkers.Response, error) {
	body, err := io.ReadAll(io.LimitReader(answer.Body, errorBodySize))
	said := hidden.hide(string(body))
	if err != nil || len(body) == errorBodySize {
		said = hidden.hideCut(string(body))
	}
	res := reply.Refused([]byte(said))

	code := answer.StatusCode
	err = fmt.Errorf("POST %s: %s", r.url, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))))
	if said = strings.TrimSpace(said); said != "" && code/100 != 3 {
		err = fmt.Errorf("%w: %s", err, text.Head(said, 1000))
	}
	switch {
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable, code == statusOverloaded:
		err = workflow.Busy(err, min(fault.RetryAfter(answer.Header), maxRetryAfter))
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		err = workflow.Misconfigured(fmt.Errorf("%w; check the role's headers, and the variables that they name on this worker", err))
	case code/100 == 3:
		to := text.Head(hidden.hide(answer.Header.Get("Location")), 200)
		err = workflow.Misconfigured(fmt.Errorf("%w to %q, which is not followed; give the final address as the role's url", err, to))
	}
	return res, err
}
