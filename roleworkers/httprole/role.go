// Package httprole makes a role of an HTTP endpoint.
package httprole

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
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
	"github.com/rondo/rondo/roleworkers/internal/secret"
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
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	keys := secret.Known()
	post, err := r.request(ctx, req.Step, body, &keys)
	if err != nil {
		return roleworkers.Response{}, workflow.Misconfigured(err)
	}
	return keys.Run(req, func(*secret.Writer) (res roleworkers.Response, err error) {
		defer func() {
			if err != nil {
				err = fmt.Errorf("POST %s: %w", r.url, err)
			}
		}()
		answer, err := r.client.Do(post)
		if err != nil {
			return res, broken(ctx, err)
		}
		defer func() { _ = answer.Body.Close() }()
		if answer.StatusCode/100 != 2 {
			defer time.AfterFunc(errorBodyWait, giveUp).Stop()
			return failed(req, answer, keys)
		}
		var output reply.Buffer
		if _, err := io.Copy(&output, answer.Body); err != nil && (ctx.Err() == nil || !reply.IsWhole(req, output.Bytes())) {
			res.Content = cutShort(output.Bytes()[:min(len(output.Bytes()), errorBodySize)], keys)
			return res, broken(ctx, err)
		}
		return reply.Result(req, output.Bytes(), keys)
	})
}

func (r *role) request(ctx context.Context, step workflow.Step, body []byte, keys *secret.Keys) (*http.Request, error) {
	address, err := expand(keys, "the url", r.url)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || post.URL.Host == "" || (post.URL.Scheme != "http" && post.URL.Scheme != "https") {
		// The parser's own error would quote the address.
		return nil, fmt.Errorf("the url %q does not give a valid address; it must have the form https://HOST/PATH", r.url)
	}
	if password, _ := post.URL.User.Password(); post.URL.User != nil {
		// This is the header that net/http makes of them.
		keys.Add(base64.StdEncoding.EncodeToString([]byte(post.URL.User.Username()+":"+password)), secret.Unnamed, true)
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "application/json, */*;q=0.5")
	post.Header.Set("User-Agent", "rondo")
	post.Header.Set("Idempotency-Key", fmt.Sprintf("%s-%d", step.Thread, step.Number))
	for name, written := range r.headers {
		value, err := expand(keys, "the header "+name, written)
		if err != nil {
			return nil, err
		}
		if !headerName.MatchString(name) || control.MatchString(value) {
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
func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return workflow.Misconfigured(fmt.Errorf("%w; correct the url, or make this worker trust the server's certificate", err))
	}
	return err
}

// cutShort returns a body that broke off, perhaps in the middle of a secret.
func cutShort(body []byte, keys secret.Keys) string {
	s := keys.Hide(string(body))
	if n := keys.Unfinished(s); n >= minSecret {
		s = s[:len(s)-n]
	}
	return text.Valid(s) + "…"
}

// failed turns an answer other than 2xx into an outcome.
func failed(req *roleworkers.Request, answer *http.Response, keys secret.Keys) (roleworkers.Response, error) {
	body, err := io.ReadAll(io.LimitReader(answer.Body, errorBodySize))
	if err != nil || len(body) == errorBodySize {
		body = []byte(cutShort(body, keys))
	}
	code := answer.StatusCode
	err = errors.New(strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))))
	if said := strings.TrimSpace(keys.Hide(string(body))); said != "" && code/100 != 3 {
		err = fmt.Errorf("%w: %s", err, text.Head(said, 1000))
	}
	switch {
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable, code == statusOverloaded:
		err = workflow.Busy(err, min(fault.RetryAfter(answer.Header), maxRetryAfter))
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		err = workflow.Misconfigured(fmt.Errorf("%w; check the role's headers, and the variables that they name on this worker", err))
	case code/100 == 3:
		to := text.Head(keys.Hide(answer.Header.Get("Location")), 200)
		err = workflow.Misconfigured(fmt.Errorf("%w to %q, which is not followed; give the final address as the role's url", err, to))
	}
	return reply.Refused(req, body), err
}
