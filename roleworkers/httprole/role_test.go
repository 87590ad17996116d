package httprole_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/httprole"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const secret = "s3cr3t/value+42"

var keyed = map[string]string{"X-Api-Key": "${env.TEST_KEY}"}

func serve(t *testing.T, handle http.HandlerFunc) string {
	t.Setenv("TEST_KEY", secret+"\n")
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func call(ctx context.Context, url string, headers map[string]string) (roleworkers.Response, *workflow.Error) {
	req := &roleworkers.Request{Step: workflow.Step{Thread: "T", Number: 3, Attempt: 2}, Prompt: "hi"}
	res, err := httprole.Role(url, headers).Handle(ctx, req)
	if marked, ok := errors.AsType[*workflow.Error](err); ok || err == nil {
		return res, marked
	}
	return res, &workflow.Error{Outcome: schemas.OutcomeFailed, Err: err}
}

func TestExchange(t *testing.T) {
	t.Setenv("TEST_PROJECT", "orchestra")
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusPermanentRedirect)
			return
		}
		var req roleworkers.Request
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil || r.Header.Get("X-Api-Key") != secret {
			t.Errorf("got the key %q, %v", r.Header.Get("X-Api-Key"), err)
		}
		fmt.Fprintf(w, `{"content":"%s %s %s %s","meta":{"ok":true},"usage":{"costUsd":0.5}}`,
			r.Method, req.Prompt, r.Header.Get("Idempotency-Key"), r.Header.Get("X-Project"))
	})
	res, err := call(t.Context(), url+"/old", map[string]string{"X-Api-Key": "${env.TEST_KEY}", "X-Project": "${env.TEST_PROJECT}"})
	if err != nil || res.Content != "POST hi T-3 orchestra" || string(res.Meta) != `{"ok":true}` || res.Usage.CostUSD != 0.5 {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestStatuses(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		outcome    schemas.Outcome
		wait       time.Duration
	}{
		{400, "", schemas.OutcomeFailed, 0},
		{500, "", schemas.OutcomeFailed, 0},
		{401, "", schemas.OutcomeMisconfigured, 0},
		{403, "", schemas.OutcomeMisconfigured, 0},
		{429, "7", schemas.OutcomeBusy, 7 * time.Second},
		{429, "soon", schemas.OutcomeBusy, 0},
		{503, "Mon, 02 Jan 2006 15:04:05 GMT", schemas.OutcomeBusy, 0},
		{503, "Fri, 01 Jan 2100 00:00:00 GMT", schemas.OutcomeBusy, 24 * time.Hour},
		{529, "999999999", schemas.OutcomeBusy, 24 * time.Hour},
	} {
		res, err := call(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			http.Error(w, "not now", c.status)
		}), nil)
		if err == nil || err.Outcome != c.outcome || err.RetryAfter != c.wait || res.Content != "not now\n" ||
			!strings.Contains(err.Error(), fmt.Sprint("HTTP ", c.status)) || !strings.Contains(err.Error(), "not now") {
			t.Errorf("%+v: got %q, %#v", c, res.Content, err)
		}
	}
}

func TestSecretsStayOut(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another server was followed") })
	for name, handle := range map[string]http.HandlerFunc{
		"error body": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.RequestURI+r.URL.Query().Encode()+r.Header.Get("X-Api-Key"), http.StatusUnauthorized)
		},
		"cut in the key": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, strings.Repeat("x", 64<<10-8)+secret, http.StatusInternalServerError)
		},
		"result": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"content":"%s","meta":{"key":"%s"}}`, strings.ReplaceAll(secret, "/", `\/`), secret)
		},
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere+r.RequestURI, http.StatusTemporaryRedirect)
		},
		"hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		res, err := call(t.Context(), serve(t, handle)+"/?key=${env.TEST_KEY}", keyed)
		if (err == nil) != (name == "result") {
			t.Errorf("%s: %v", name, err)
		}
		if name == "result" && (res.Content != "${env.TEST_KEY}" || len(res.Logs) != 1) {
			t.Errorf("%s: got %+v", name, res)
		}
		if seen := fmt.Sprintln(res.Content, string(res.Meta), err); strings.Contains(seen, "s3cr3t") {
			t.Errorf("%s: %s", name, seen)
		}
	}

	url := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, "no "+r.URL.Path, http.StatusNotFound) })
	t.Setenv("TEST_HOOK", url+"/hooks/s3cr3t-address")
	if _, err := call(t.Context(), "${env.TEST_HOOK}", nil); err == nil || !strings.HasSuffix(err.Error(), "no /hooks/${env.TEST_HOOK}") {
		t.Errorf("a secret address: %v", err)
	}
}

func TestMisconfigured(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	t.Setenv("TEST_LINES", "s3cr3t\nmore")
	for _, c := range []struct{ url, header, says string }{
		{url + "/${env.TEST_UNSET}", "", "TEST_UNSET, which is not set"},
		{url, "Bearer ${env.TEST_UNSET}", "TEST_UNSET, which is not set"},
		{url, "${env.TEST_LINES}", "one line"},
		{"${env.TEST_KEY}", "", "valid address"},
		{untrusted.URL, "", "certificate"},
	} {
		_, err := call(t.Context(), c.url, map[string]string{"Authorization": c.header})
		if err == nil || err.Outcome != schemas.OutcomeMisconfigured || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAnswersThatNeverFinish(t *testing.T) {
	piece := strings.Repeat("x", 1<<20)
	_, err := call(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for range 200 {
			_, _ = io.WriteString(w, piece)
		}
	}), nil)
	if err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a flood: %v", err)
	}

	res, err := call(t.Context(), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "half")
	}), nil)
	if err == nil || err.Outcome != schemas.OutcomeFailed || res.Content != "half…" {
		t.Errorf("an answer that broke off: got %q, %v", res.Content, err)
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	_, err = call(ctx, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel(context.DeadlineExceeded)
		<-r.Context().Done()
	}), nil)
	if err == nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a timeout: %v", err)
	}
}

func TestAWholeResultIsKeptThoughItsBodyNeverEnds(t *testing.T) {
	for body, want := range map[string]string{`{"content":"x"}`: "x", `{"content":"x"`: "", "x": ""} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		res, err := call(ctx, url, nil)
		if cancel(); (err == nil) != (want != "") || err == nil && res.Content != want {
			t.Errorf("%s: got %+v, %v", body, res, err)
		}
	}
}
