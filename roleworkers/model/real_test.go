package model_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/model"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// serveRealModel returns the URL of a llama.cpp server that wants mock.Key.
func serveRealModel(t *testing.T) string {
	tools, log := mock.Tools(t), &text.Tail{Limit: 1 << 20}
	server := exec.CommandContext(t.Context(), filepath.Join(tools, "llama", "bin", "llama-server"), "-m", filepath.Join(tools, "smollm.gguf"),
		"--host", "127.0.0.1", "--port", "0", "--api-key", mock.Key, "--ctx-size", "2048", "--threads", "1", "--temp", "0")
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		t.Fatalf("%v; run testdata/install-model first", err)
	}
	t.Cleanup(func() {
		_ = server.Wait()
		if t.Failed() {
			t.Log(text.End(log.String(), 4000))
		}
	})
	var url string
	testenv.Until(t, "the model to load", func() bool {
		if url = regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d+`).FindString(log.String()); url == "" {
			return false
		}
		res, err := http.Get(url + "/health")
		return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
	})
	return url + "/v1"
}

func TestRealModel(t *testing.T) {
	if os.Getenv("RONDO_TEST_MODEL") == "" {
		t.Skip("skipped: run testdata/install-model, then set RONDO_TEST_MODEL=1")
	}
	url := serveRealModel(t)
	ask := func(key string, maxTokens int64, req roleworkers.Request) (roleworkers.Response, error) {
		h, err := model.New("openai:smollm", model.Options{BaseURL: url, APIKey: key, MaxTokens: maxTokens, Prompt: "Answer in one sentence."})
		if err != nil {
			t.Fatal(err)
		}
		res, err := h.Handle(t.Context(), &req)
		t.Logf("content %q, meta %s, usage %+v, error %v", res.Content, res.Meta, res.Usage, err)
		return res, err
	}
	const (
		question = "What is the capital of France?"
		schema   = `{"type":"object","properties":{"capital":{"type":"string","maxLength":20},"large":{"type":"boolean"}},"required":["capital"]}`
	)
	if res, err := ask(mock.Key, 300, roleworkers.Request{Prompt: question}); err != nil || !strings.Contains(res.Content, "Paris") || res.Usage.OutputTokens == 0 {
		t.Error("want Paris, with usage")
	}
	if res, err := ask(mock.Key, 300, roleworkers.Request{Prompt: question, Schema: []byte(schema)}); err != nil || validate.Validate(schema, string(res.Meta)) != nil {
		t.Error("want a value that fits")
	}
	chain := []workflow.Message{{Role: schemas.START, Content: question}}
	if res, err := ask(mock.Key, 300, roleworkers.Request{Messages: chain, Schema: []byte(schema)}); err != nil || res.Content == "" || validate.Validate(schema, string(res.Meta)) != nil {
		t.Error("want content, and meta that fits")
	}
	if _, err := ask(mock.Key, 2, roleworkers.Request{Prompt: question}); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Error("want a reply that was cut off")
	}
	if _, err := ask("a-wrong-key", 300, roleworkers.Request{Prompt: question}); outcome(err) != schemas.OutcomeMisconfigured {
		t.Error("want a wrong key to stop the thread")
	}
}
