package secret

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

func TestMessage(t *testing.T) {
	t.Setenv("SOME_API_KEY", "from/the environment")
	t.Setenv("LOCAL_API_KEY", "ollama")
	t.Setenv("RONDO_NATS", "nats://the-token@a:4222,nats://me:the-password@b:4222")
	for message, want := range map[string]string{
		"the-token@a me:the-password@b":            "${env.RONDO_NATS}@a me:${env.RONDO_NATS}@b",
		"bad from/the environment, bad given-key.": "bad ${env.SOME_API_KEY}, bad [redacted].",
		"?key=from%2Fthe+environment":              "?key=${env.SOME_API_KEY}",
		"got sk-proj-abc***************wxyz.":      "got [redacted].",
		"Incorrect API key provided: fromafile1.":  "Incorrect API key provided: [redacted].",
		"ollama ran task-number-1234567890":        "ollama ran task-number-1234567890",
	} {
		if got := Known("given-key", "").Message(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAResultLosesOnlyKeysAndSaysSo(t *testing.T) {
	t.Setenv("PIN_TOKEN", "12345678")
	t.Setenv("DB_PASSWORD", "postgres")
	t.Setenv("ODD_SECRET", "a \"quoted\" <line>\nand another")
	run := func(res roleworkers.Response, err error) (roleworkers.Response, error) {
		req := &roleworkers.Request{Step: workflow.Step{Number: 3}}
		return Known().Run(req, func(*Writer) (roleworkers.Response, error) { return res, err })
	}

	const harmless = "postgres sk-example-9876543210"
	if res, _ := run(roleworkers.Response{Content: harmless}, nil); res.Content != harmless || res.Logs != nil {
		t.Errorf("got %+v", res)
	}
	res, _ := run(roleworkers.Response{Content: "pin 12345678", Meta: []byte(`{"n":123456789,"s":"a \"quoted\" <line>\nand another!"}`)}, nil)
	if res.Content != "pin ${env.PIN_TOKEN}" || string(res.Meta) != `{"n":123456789,"s":"${env.ODD_SECRET}!"}` ||
		fmt.Sprint(res.Logs) != "[[warn] step 3: its result held a secret, which was replaced with ${env.PIN_TOKEN}, ${env.ODD_SECRET}]" {
		t.Errorf("got %q %s %q", res.Content, res.Meta, res.Logs)
	}

	busy := workflow.Busy(errors.New("postgres is busy"), 0)
	res, err := run(roleworkers.Response{Draft: `{"Answer":"12345678"}`, Logs: []string{"postgres"}}, busy)
	if !errors.Is(err, busy) || err.Error() != "${env.DB_PASSWORD} is busy" || res.Draft != `{"Answer":"${env.PIN_TOKEN}"}` || res.Logs[1] != "${env.DB_PASSWORD}" {
		t.Errorf("got %+v, %v", res, err)
	}
}

func TestWriterHidesAKeyHoweverItIsSplit(t *testing.T) {
	const line = "é key=01234 567890 and 01234 567890, not 0123"
	for cut := range len(line) {
		var out strings.Builder
		w := &Writer{Keys: Known("01234 567890"), to: &out}
		_, _ = io.WriteString(w, line[:cut])
		_, _ = io.WriteString(w, line[cut:])
		w.Line("next")
		w.EndLine()
		if out.String() != "é key=[redacted] and [redacted], not 0123\nnext\n" {
			t.Errorf("cut at %d: %q", cut, out.String())
		}
	}
}
