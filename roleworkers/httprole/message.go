package httprole

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/workflow"
)

// A Message is what a role sends for one step.
type Message struct {
	// Method is POST if it is empty.
	Method  string
	URL     Text
	Headers map[string]Text
	// Body is JSON. If it is nil, a POST, PUT or PATCH sends the step's request.
	Body []byte
}

// A Text is a URL or a header's value, in parts. The even ones are the role's own, and
// may have ${env.NAME}. The odd ones are values, which are escaped for their place.
type Text []string

func (m *Message) method() string { return cmp.Or(m.Method, http.MethodPost) }

// join returns the text with its variables replaced and its values escaped.
func (t Text) join(keys *secret.Keys, where string, escape func(string) string) (string, error) {
	var b strings.Builder
	for i, part := range t {
		var err error
		if i%2 == 1 {
			part = escape(part)
		} else if part, err = expand(keys, where, part); err != nil {
			return "", workflow.Misconfigured(err)
		}
		b.WriteString(part)
	}
	return b.String(), nil
}

// shown returns a URL with no secret in it.
func (t Text) shown() string {
	parts := slices.Clone(t)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = fmt.Sprintf("%.200s", inURL(parts[i]))
	}
	return strings.Join(parts, "")
}

// address returns a URL whose values leave its host and the depth of its path as they are written.
func (t Text) address(keys *secret.Keys) (*url.URL, error) {
	parse := func(escape func(string) string) (*url.URL, error) {
		joined, err := t.join(keys, "the url", escape)
		if err != nil {
			return nil, err
		}
		u, err := url.Parse(joined)
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			// The parser's own error would quote the address.
			return nil, workflow.Misconfigured(fmt.Errorf("the url %q does not give a valid address; it must have the form https://HOST/PATH", t.shown()))
		}
		return u, nil
	}
	u, err := parse(inURL)
	if err != nil || len(t) == 1 {
		return u, err
	}
	shape, err := parse(func(string) string { return "0" })
	if err != nil {
		return nil, err
	}
	if u.Host != shape.Host {
		return nil, workflow.Misconfigured(fmt.Errorf("in the url %q a value would choose the server; put it after the / that ends the host", t.shown()))
	}
	// Servers take these for steps in the path however they are escaped.
	written := strings.Split(shape.EscapedPath(), "/")
	for i, segment := range strings.Split(u.EscapedPath(), "/") {
		if i < len(written) && segment != written[i] && slices.Contains([]string{"", ".", ".."}, segment) {
			return nil, workflow.Permanent(fmt.Errorf("in the url %q a value makes the segment %q, which would lead to another path", t.shown(), segment))
		}
	}
	return u, nil
}

// inURL suits a path's segment, a query and a fragment alike.
func inURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func inHeader(value string) string { return control.ReplaceAllStringFunc(value, inURL) }
