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
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/fault"
	"github.com/rondo/rondo/roleworkers/internal/reply"
	"github.com/rondo/rondo/roleworkers/internal/secret"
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
	m := Message{URL: Text{url}, Headers: map[string]Text{}}
	for name, value := range headers {
		m.Headers[name] = Text{value}
	}
	return Send(func(*roleworkers.Request) (Message, error) { return m, nil })
}

// Send is Role for a message that is made for each step. A service that is not sent the
// request knows nothing of results, so its JSON may also be the meta itself.
func Send(message func(*roleworkers.Request) (Message, error)) roleworkers.Handler {
	return &role{message: message, client: &http.Client{CheckRedirect: checkRedirect}}
}

type role struct {
	message func(*roleworkers.Request) (Message, error)
	client  *http.Client
}

func (r *role) Handle(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	m, err := r.message(req)
	if err != nil {
		return roleworkers.Response{}, err
	}
	sendsRequest := m.Body == nil && m.method() != http.MethodGet && m.method() != http.MethodDelete
	if sendsRequest {
		if m.Body, err = reply.Request(req); err != nil {
			return roleworkers.Response{}, err
		}
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	keys := secret.Known()
	post, err := m.request(ctx, req.Step, &keys)
	if err != nil {
		return roleworkers.Response{}, err
	}
	return reply.WithoutSecrets(keys, req, func(*secret.Writer) (res roleworkers.Response, err error) {
		defer func() {
			if err != nil {
				err = fmt.Errorf("%s %s: %w", post.Method, m.URL.shown(), err)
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
		if !sendsRequest && isMeta(req, output.Bytes()) {
			whole := text.ValidJSON(string(output.Bytes()))
			return roleworkers.Response{Content: whole, Meta: []byte(gjson.Get(whole, "@ugly").Raw)}, nil
		}
		return reply.Result(req, output.Bytes(), keys)
	})
}

// isMeta reports whether an answer is itself the meta that the role declares, and no result around it.
func isMeta(req *roleworkers.Request, answer []byte) bool {
	fields := gjson.GetBytes(req.Schema, "properties")
	if !fields.IsObject() || schemas.CheckJSON("the answer", answer) != nil {
		return false
	}
	object := gjson.ParseBytes(answer)
	for name := range fields.Map() {
		if object.Get(gjson.Escape(name)).Exists() && object.Get("meta").Get(gjson.Escape(name)).Raw == "" {
			return object.IsObject()
		}
	}
	return object.IsObject() && !object.Get("meta").IsObject()
}

func (m *Message) request(ctx context.Context, step workflow.Step, keys *secret.Keys) (*http.Request, error) {
	address, err := m.URL.address(keys)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, m.method(), address.String(), bytes.NewReader(m.Body))
	if err != nil {
		return nil, workflow.Misconfigured(fmt.Errorf("%q is not a method of HTTP", m.Method))
	}
	if password, _ := post.URL.User.Password(); post.URL.User != nil {
		// This is the header that net/http makes of them.
		keys.Add(base64.StdEncoding.EncodeToString([]byte(post.URL.User.Username()+":"+password)), secret.Unnamed, true)
	}
	if m.Body != nil {
		post.Header.Set("Content-Type", "application/json")
	}
	post.Header.Set("Accept", "application/json, */*;q=0.5")
	post.Header.Set("User-Agent", "rondo")
	post.Header.Set("Idempotency-Key", fmt.Sprintf("%s-%d", step.Thread, step.Number))
	if step.Traceparent != "" {
		post.Header.Set("Traceparent", step.Traceparent)
	}
	for name, written := range m.Headers {
		value, err := written.join(keys, "the header "+name, inHeader)
		if err != nil {
			return nil, err
		}
		if !headerName.MatchString(name) || control.MatchString(value) {
			return nil, workflow.Misconfigured(fmt.Errorf("the header %q is not valid; its name must be one word, and its value one line", name))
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
	if len(via) > maxRedirects || next.Method != via[0].Method || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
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
