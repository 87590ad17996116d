package secret

import (
	"io"
	"strings"
	"testing"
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

func TestWriterHidesAKeyHoweverItIsSplit(t *testing.T) {
	const line = "é key=01234 567890 and 01234 567890, not 0123"
	for cut := range len(line) {
		var out strings.Builder
		w := Known("01234 567890").Writer(&out)
		_, _ = io.WriteString(w, line[:cut])
		_, _ = io.WriteString(w, line[cut:])
		w.Line("next")
		w.EndLine()
		if out.String() != "é key=[redacted] and [redacted], not 0123\nnext\n" {
			t.Errorf("cut at %d: %q", cut, out.String())
		}
	}
}
