package model

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// client has no time limit: a local model may read a prompt for many minutes,
// and a step has its own timeout. It follows no redirect, which would take
// Anthropic's key header to another host.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A body lets us see what the SDKs do not pass on: an error in another shape
// than their provider's, a reply that is no stream, and a stream's end mark.
type body struct {
	*bufio.Reader
	io.Closer
	end text.Tail
}

// Do makes an answer the SDK's HTTP client.
func (a *answer) Do(req *http.Request) (*http.Response, error) {
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	a.response, a.body = res, &body{Closer: res.Body, end: text.Tail{Limit: 16 << 10}}
	a.body.Reader = bufio.NewReader(io.TeeReader(res.Body, &a.body.end))
	res.Body = a.body
	return res, nil
}

func (b *body) done() bool { return strings.HasSuffix(strings.TrimSpace(b.end.String()), "[DONE]") }

// plain reports whether the server answered with one JSON object in place of a
// stream, and if so decodes it. Content types are too often wrong to go by.
func (a *answer) plain(into any) (bool, error) {
	for {
		first, err := a.body.Peek(1)
		if err != nil {
			return true, err
		}
		if first[0] == '{' {
			break
		}
		if first[0] > ' ' {
			return false, nil
		}
		_, _ = a.body.Discard(1)
	}
	data, err := io.ReadAll(io.LimitReader(a.body, schemas.MaxContent+1))
	if err != nil {
		return true, err
	}
	if err := schemas.CheckJSON("the reply", data); err != nil {
		return true, err
	}
	if gjson.GetBytes(data, "error").Type != gjson.Null {
		a.problem = string(data)
	}
	return true, json.Unmarshal(data, into)
}
