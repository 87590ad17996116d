package secret

import (
	"io"
	"strings"
	"testing"
)

func TestMessage(t *testing.T) {
	t.Setenv("SOME_API_KEY", "from-the-environment")
	t.Setenv("LOCAL_API_KEY", "ollama")
	for message, want := range map[string]string{
		"bad from-the-environment, bad given-key.": "bad [redacted], bad [redacted].",
		"got sk-proj-abc***************wxyz.":      "got [redacted].",
		"Incorrect API key provided: fromafile1.":  "Incorrect API key provided: [redacted].",
		"ollama ran task-number-1234567890":        "ollama ran task-number-1234567890",
	} {
		if got := Known("given-key", "").Message(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAnswerKeepsWhatOnlyLooksLikeAKey(t *testing.T) {
	const rest = " not-needed sk-example-0123456789"
	if got := Known("not-needed", "a-real-key-0123456789").Answer("a-real-key-0123456789" + rest); got != mask+rest {
		t.Errorf("got %q", got)
	}
}

func TestWriterHidesAKeyHoweverItIsSplit(t *testing.T) {
	const line = "é key=0123456789 and 0123456789"
	for cut := range len(line) {
		var out strings.Builder
		w := &Writer{Keys: Keys{"0123456789"}, To: &out}
		_, _ = io.WriteString(w, line[:cut])
		_, _ = io.WriteString(w, line[cut:])
		w.Line("next")
		w.EndLine()
		if out.String() != "é key=[redacted] and [redacted]\nnext\n" {
			t.Errorf("cut at %d: %q", cut, out.String())
		}
	}
}
