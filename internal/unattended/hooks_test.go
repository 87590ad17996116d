package unattended

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// GitHub's docs sign "Hello, World!" with this secret as their example.
const (
	gitHubSecret  = "It's a Secret to Everybody"
	gitHubExample = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
)

const hooked = `inputs: {n: integer}
triggers:
  - {webhook: github, secret: "${env.TEST_HOOK}", if: "body.action == 'opened'", with: {n: body.n}}
  - {webhook: standard, secret: ` + standardSecret + `, with: {n: body.data}}`

// post delivers a body. Headers come in pairs, and a later one wins.
func post(to *Service, body string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest("POST", "/hooks/w", strings.NewReader(body)), httptest.NewRecorder()
	r.ContentLength = -1
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	mux := http.NewServeMux()
	mux.HandleFunc(HookPattern, to.Hook)
	mux.ServeHTTP(w, r)
	return w
}

func fromGitHub(to *Service, id, body string, headers ...string) *httptest.ResponseRecorder {
	mac := hmac.New(sha256.New, []byte(gitHubSecret))
	mac.Write([]byte(body))
	return post(to, body, append([]string{"X-GitHub-Event", "issues", "X-GitHub-Delivery", id, gitHubSignature, fmt.Sprintf("sha256=%x", mac.Sum(nil))}, headers...)...)
}

func fromStandard(to *Service, id, body string, at time.Time) *httptest.ResponseRecorder {
	signature := must(must(webhooks.NewWebhook(standardSecret)).Sign(id, at, []byte(body)))
	return post(to, body, "webhook-id", id, "webhook-timestamp", strconv.FormatInt(at.Unix(), 10), "webhook-signature", signature)
}

func (s *site) answers(w *httptest.ResponseRecorder, status int, text string) {
	s.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		s.Errorf("the answer is %d %s, and should be %d with %q", w.Code, w.Body, status, text)
	}
}

const opened = `{"action": "opened", "n": 17}`

func TestDeliveriesThatStartNothing(t *testing.T) {
	s := newSite(t)
	to := s.service(Options{})
	s.answers(fromGitHub(to, "d", opened), 404, "rondo workflows")
	s.register(hooked)
	if s.answers(fromGitHub(to, "d", opened), 503, "log"); !strings.Contains(s.shown().Triggers[0].Last.Error, "TEST_HOOK is not set") {
		t.Errorf("without the variable: %+v", s.shown().Triggers[0].Last)
	}
	t.Setenv("TEST_HOOK", gitHubSecret)
	s.answers(post(to, opened), 401, "signature")
	s.answers(fromGitHub(to, "d", "no JSON", gitHubSignature, gitHubExample), 401, "signature")
	s.answers(fromGitHub(to, "d", "Hello, World!", gitHubSignature, gitHubExample), 400, "JSON")
	s.answers(fromStandard(to, "d", `{"data": 1}`, time.Now().Add(-6*time.Minute)), 401, "too old")
	s.answers(fromGitHub(to, "d", opened, "X-GitHub-Event", "ping"), 200, "ping")
	s.answers(fromGitHub(to, "", opened), 400, "X-GitHub-Delivery")
	s.answers(fromGitHub(to, "d", `{"action": "closed"}`), 200, "was false")
	s.answers(fromGitHub(to, "d", `{"ref": "main"}`), 200, "no such key")
	s.answers(fromGitHub(to, "d", `{"action": "opened"}`), 422, "body.n")
	s.answers(fromGitHub(to, "d", `{"action": "opened", "n": "17"}`), 422, "integer")
	s.answers(post(to, strings.Repeat(" ", maxHookBody+1)), 413, "25 MiB")
	if s.threads(0); to.hooks.held.Load() != 0 {
		t.Errorf("%d bytes still count as held", to.hooks.held.Load())
	}
}

func TestADeliveryStartsOneThread(t *testing.T) {
	s := newSite(t)
	t.Setenv("TEST_HOOK", gitHubSecret)
	s.register(hooked)
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() { s.answers(fromGitHub(s.service(Options{}), "d1", opened), 200, `"id"`) })
	}
	all.Wait()
	to, first := s.service(Options{}), s.threads(1)[0]
	if got := must(s.client.Get(s.ctx, first.ID)); got.By != "webhook" || got.Start.Args.Text != `{"n":17}` || s.shown().Triggers[0].Last.Thread != first.ID {
		t.Errorf("the thread is %+v", got)
	}
	s.answers(fromGitHub(to, "d2", "payload="+url.QueryEscape(opened), "Content-Type", "application/x-www-form-urlencoded"), 200, `"id"`)
	s.answers(fromStandard(to, "d3", `{"data": 1}`, time.Now()), 200, `"id"`)
	s.answers(fromStandard(to, "d3", `{"data": 1}`, time.Now()), 200, s.threads(3)[0].ID)
}

func TestOnlySignedDeliveriesUseUpTheRate(t *testing.T) {
	s := newSite(t)
	t.Setenv("TEST_HOOK", gitHubSecret)
	s.register(hooked)
	to := s.service(Options{HookRate: 1})
	for range hookBurst {
		s.answers(fromGitHub(to, "d", "{}", gitHubSignature, gitHubExample), 401, "")
		s.answers(fromGitHub(to, "d", "{}"), 200, "")
	}
	s.answers(fromGitHub(to, "d", opened), 429, "--hook-rate")
	s.wait(time.Second)
	s.answers(fromGitHub(to, "d", opened), 200, `"id"`)
}
