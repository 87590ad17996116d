package tui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rondo/rondo/client"
)

func TestAsk(t *testing.T) {
	const verdict = `{"type":"object","required":["ok","risk","n"],"properties":{"ok":{"type":"boolean"},"risk":{"enum":["low","high"]},
		"n":{"type":"integer","minimum":1},"files":{"type":"array","items":{"type":"string"}}}}`
	for _, c := range []struct {
		name, schema, typed, content, meta string
		script                             bool
		complaints                         int
	}{
		{name: "text", schema: "null", typed: "one\\\ntwo\r\n", content: "one\ntwo"},
		{name: "no fields", schema: `{"type":"object"}`, typed: "fine\n", content: "fine", meta: "{}"},
		{name: "fields", schema: verdict, typed: "Y\n2\n3\n[\"a\"]\nfine\n", content: "fine", meta: `{"ok":true,"risk":"high","n":3,"files":["a"]}`},
		{name: "bad values", schema: verdict, typed: "\nmaybe\nno\n3\nLOW\n1.5\n0\n1\n[1]\n\n\n", meta: `{"ok":false,"risk":"low","n":1}`, complaints: 6},
		{name: "one value", script: true, schema: `{"type":"string","minLength":2}`, typed: "a\n\"hi\"\n", meta: `"\"hi\""`, complaints: 1},
		{name: "numbers as choices", script: true, schema: `{"enum":[2,4]}`, typed: "1\n2\n", meta: "2", complaints: 1},
		{name: "any object", script: true, schema: `{"type":"object","minProperties":1}`, typed: "{}\n{\"a\":1}\n", meta: `{"a":1}`, complaints: 1},
		{
			name: "a reference", script: true, typed: "1\n{\"a\":true}\n", meta: `{"a":true}`, complaints: 1,
			schema: `{"properties":{"a":{"$ref":"#/$defs/b"}},"$defs":{"b":{"type":"boolean"}}}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			thread := review(3)
			if c.script {
				thread = audit(0)
			}
			var out strings.Builder
			in := strings.NewReader(c.typed + "ahead\n")
			content, meta, err := Ask(t.Context(), iotest.OneByteReader(in), &out, thread, client.Step{Prompt: new("Ship it?"), Schema: json.RawMessage(c.schema)})
			if err != nil || content != c.content || string(meta) != c.meta || in.Len() != len("ahead\n") {
				t.Errorf("got %q, %s, %v, with %d bytes unread", content, meta, err, in.Len())
			}
			if s := out.String(); strings.Count(s, "✗") != c.complaints || !strings.Contains(s, "Ship it?") || strings.Contains(s, "said tests") == c.script {
				t.Errorf("it printed:\n%s", s)
			}
		})
	}
}

func TestAskEndsWithItsInputOrContext(t *testing.T) {
	if _, _, err := Ask(t.Context(), strings.NewReader("half"), io.Discard, review(1), client.Step{}); !errors.Is(err, io.EOF) {
		t.Errorf("at the end of input: %v", err)
	}
	in, keys := io.Pipe()
	defer keys.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		fmt.Fprint(keys, "half")
		cancel()
	}()
	if _, _, err := Ask(ctx, in, io.Discard, review(1), client.Step{}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}
