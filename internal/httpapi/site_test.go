package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const token = "the-token-of-the-test"

const review = `name: review
roles:
  coder: {}
  owner:
    human: true
    prompt: Is it **ready**?
    meta:
      approved: boolean
routes:
  START: coder
  coder: owner
  owner:
    - {if: meta.approved, to: END}
    - {to: coder}
`

// fanOut calls as many agents as its args say.
const fanOut = `export const meta = { name: 'fan', description: 'Many calls' }
phase('Work')
const all = await parallel([...Array(args).keys()].map(i => () => agent('item ' + i, { label: 'item ' + i })))
log('all are in')
phase('Confirm')
return { count: all.length, answer: await ask('Go on?') }
`

// A site is the handler on a real bus, with a moderator and a worker.
type site struct {
	*httptest.Server
	t      testing.TB
	bus    *bus.Bus
	client *client.Client
	// replies feeds the coder of a thread whose prompt is "slow". Any other echoes its prompt.
	replies chan string
}

func newSite(t testing.TB) *site {
	t.Helper()
	b := testbus.New(t)
	s := &site{t: t, bus: b, client: client.New(b), replies: make(chan string, 8)}
	worker := roleworkers.New(b, roleworkers.Options{Concurrency: 32})
	worker.Role("review", "coder", roleworkers.HandlerFunc(s.code))
	worker.Agents(roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{Content: "did " + req.Prompt, Usage: workflow.Usage{InputTokens: 900, OutputTokens: 40, CostUSD: 0.0136}}, nil
	}))
	testbus.Run(t, moderator.New(b, moderator.Options{}).Run)
	testbus.Run(t, worker.Run)
	t.Cleanup(worker.Abort)
	s.Server = httptest.NewServer(Handler(s.client, Options{Token: token, Hosts: []string{"Rondo.test:8443"}, Logger: b.Logger()}))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *site) code(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
	resp := roleworkers.Response{Content: req.Messages[0].Content, Usage: workflow.Usage{InputTokens: 1200, OutputTokens: 300, CostUSD: 0.25}}
	if resp.Content != "slow" {
		return resp, nil
	}
	fmt.Fprintln(req.Output, "reading the code")
	select {
	case resp.Content = <-s.replies:
		return resp, nil
	case <-ctx.Done():
		return resp, ctx.Err()
	}
}

// open sends a request with the token. Headers come in pairs, and an empty value takes one out.
func (s *site) open(method, path string, body any, headers ...string) *http.Response {
	s.t.Helper()
	text, raw := body.(string)
	if !raw && body != nil {
		text = string(must(json.Marshal(body)))
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	s.t.Cleanup(cancel)
	req := must(http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(text)))
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Del(headers[i]); headers[i] == "Host" {
			req.Host = headers[i+1]
		} else if headers[i+1] != "" {
			req.Header.Set(headers[i], headers[i+1])
		}
	}
	resp, err := s.Client().Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	return resp
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (s *site) send(method, path string, body any, headers ...string) reply {
	s.t.Helper()
	resp := s.open(method, path, body, headers...)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

// fetch decodes the answer to a request that must succeed.
func fetch[T any](s *site, method, path string, body any) (value T) {
	s.t.Helper()
	r := s.send(method, path, body)
	if err := json.Unmarshal([]byte(r.body), &value); err != nil || r.status >= 300 {
		s.t.Fatalf("%s %s: %d %.300s (%v)", method, path, r.status, r.body, err)
	}
	return value
}

func (s *site) post(path string, body any) outcome {
	s.t.Helper()
	return fetch[outcome](s, "POST", "/api/threads"+path, body)
}

// stopped waits for a thread to stop, which must be in the given status.
func (s *site) stopped(id string, status schemas.Status) *client.Thread {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	thread, err := s.client.Wait(ctx, id)
	if err != nil {
		s.t.Fatal(err)
	}
	if thread.Status != status {
		s.t.Fatalf("the thread is %s (%s%s), want %s", thread.Status, thread.Reason, thread.Error, status)
	}
	return thread
}

// waiting starts a review and returns once its owner is asked.
func (s *site) waiting(prompt string) string {
	s.t.Helper()
	return s.stopped(s.post("", object{"file": review, "prompt": prompt}).ID, schemas.Waiting).ID
}

type eventReader struct {
	t     testing.TB
	lines *bufio.Reader
	read  int // bytes so far
}

func (s *site) events(path string) *eventReader {
	s.t.Helper()
	resp := s.open("GET", path, nil)
	s.t.Cleanup(func() { resp.Body.Close() })
	if kind := resp.Header.Get("Content-Type"); kind != "text/event-stream" {
		s.t.Fatalf("GET %s: %d %s", path, resp.StatusCode, kind)
	}
	return &eventReader{t: s.t, lines: bufio.NewReader(resp.Body)}
}

// next returns the name of the next event, or "" at the stream's end.
func (e *eventReader) next(into any) (name string) {
	e.t.Helper()
	for {
		line, err := e.lines.ReadString('\n')
		if e.read += len(line); err == io.EOF {
			return ""
		} else if err != nil {
			e.t.Fatal(err)
		}
		if event, ok := strings.CutPrefix(line, "event: "); ok {
			name = strings.TrimSpace(event)
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			if err := json.Unmarshal([]byte(data), into); err != nil {
				e.t.Fatal(err)
			}
			return name
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
