package reply

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

var (
	plain = &roleworkers.Request{}
	typed = &roleworkers.Request{Schema: json.RawMessage(`{"type":"object"}`)}
)

func TestResults(t *testing.T) {
	for _, c := range []struct{ output, content, meta string }{
		{`{"content":"a"}`, "a", ""},
		{`{}`, "", ""},
		{`{"content":null,"meta":{},"usage":null}`, "", "{}"},
		{"\ufeff{\r\n  \"content\": \"a\",\r\n  \"meta\": {\"z\": 1, \"a\": 12345678901234567890, \"h\": \"<\"}\r\n}\r\n", "a", `{"z":1,"a":12345678901234567890,"h":"<"}`},
		{"{\"content\":\"early\"}\nnoise\n{\"content\":\"a\"}\n\n", "a", ""},
		{"50%\r100%\r{\"content\":\"a\"}", "a", ""},
		{"{\"content\":\"a\xff\",\"meta\":{\"k\":\"\xff\"}}", "a\uFFFD", "{\"k\":\"\uFFFD\"}"},
		{`{"content":"a","meta":{"k":1},"debug":true}`, "a", `{"k":1}`},
	} {
		for _, req := range []*roleworkers.Request{plain, typed} {
			if res, err := read(req, []byte(c.output)); err != nil || res.Content != c.content || string(res.Meta) != c.meta {
				t.Errorf("%q: got %q %s, %v", c.output, res.Content, res.Meta, err)
			}
		}
	}
	if res, err := read(typed, []byte(`{"meta":[1, 2]}`)); err != nil || string(res.Meta) != "[1,2]" {
		t.Errorf("a script's schema may ask for an array: got %s, %v", res.Meta, err)
	}
}

func TestOtherOutputIsContentUnlessMetaIsExpected(t *testing.T) {
	for output, refusal := range map[string]string{
		"":                            "empty",
		"  words\n\n":                 `"words"`,
		"[1,2]\n":                     "not a result",
		"null":                        "not a result",
		`{"approved":true}`:           `under "meta"`,
		`{"Content":"a"}`:             `under "meta"`,
		`{"title":"t","content":"a"}`: `under "meta"`,
		`{"content":["a"]}`:           "must be a string",
		`{"meta":{"score":NaN}}`:      "not valid JSON",
		"{\"content\":\"a\"}\nbye":    "not valid JSON",
	} {
		if res, err := read(plain, []byte(output)); err != nil || res.Content != output || res.Meta != nil {
			t.Errorf("%q: got %+v, %v", output, res, err)
		}
		if res, err := read(typed, []byte(output)); err == nil || !strings.Contains(err.Error(), refusal) || res.Content != output {
			t.Errorf("%q with a schema: kept %q, %v", output, res.Content, err)
		}
	}
	const near = `{"content":"a","meta":5}`
	if res, err := read(plain, []byte(near)); err != nil || res.Content != near || len(res.Logs) != 1 {
		t.Errorf("a near miss must be kept, with a warning: got %+v, %v", res, err)
	}
}

func TestUsage(t *testing.T) {
	for _, c := range []struct {
		usage    string
		want     workflow.Usage
		warnings int
	}{
		{`{"inputTokens":1,"outputTokens":2.0,"costUsd":0.5,"cached":9}`, workflow.Usage{InputTokens: 1, OutputTokens: 2, CostUSD: 0.5}, 0},
		{`{"inputTokens":1,"outputTokens":-2}`, workflow.Usage{InputTokens: 1}, 1},
		{`{"inputTokens":"1","outputTokens":1e30}`, workflow.Usage{}, 1},
		{`7`, workflow.Usage{}, 1},
	} {
		res, err := read(plain, []byte(`{"content":"a","usage":`+c.usage+`}`))
		if err != nil || res.Content != "a" || res.Usage != c.want || len(res.Logs) != c.warnings {
			t.Errorf("%s: got %+v, %v", c.usage, res, err)
		}
	}
}

func TestTokensWithNoCostAreUnpriced(t *testing.T) {
	req := &roleworkers.Request{Step: workflow.Step{Role: "coder"}}
	for usage, want := range map[string]string{
		`{"outputTokens":2}`:              "role coder",
		`{"outputTokens":2,"costUsd":-1}`: "role coder",
		`{"outputTokens":2,"costUsd":0}`:  "",
		`{"outputTokens":2,"costUsd":1}`:  "",
		`{}`:                              "",
	} {
		output := []byte(`{"usage":` + usage + `}`)
		if res, _ := read(req, output); res.Unpriced != want || Refused(req, output).Unpriced != want {
			t.Errorf("%s: got %q", usage, res.Unpriced)
		}
	}
}

func TestDeepMetaNamesTheLimit(t *testing.T) {
	for _, depth := range []int{schemas.MaxDepth, 100_000} {
		output := `{"meta":{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}}"
		if _, err := read(plain, []byte(output)); !errors.Is(err, schemas.ErrLimit) {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func TestTheLimitIsOnWhatTheOutputMeans(t *testing.T) {
	const escaped, meaning = `\n\\\u0000\u00e9\u5ba1\ud83c\udf4a`, "\n\\\x00é审🍊"
	const n = 100_000 // Enough that the output is well past the limit and its slack.
	output := slices.Concat([]byte(`{"content":"`), bytes.Repeat([]byte(escaped), n),
		bytes.Repeat([]byte("x"), schemas.MaxContent-n*len(meaning)), []byte(`"}`))
	var buffer Buffer
	for piece := range slices.Chunk(output, 32749) {
		if _, err := buffer.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if res, err := read(plain, buffer.Bytes()); err != nil || len(res.Content) != schemas.MaxContent {
		t.Errorf("got %d bytes, %v", len(res.Content), err)
	}
	if _, err := read(plain, output[1:schemas.MaxContent+2]); !errors.Is(err, schemas.ErrLimit) {
		t.Errorf("one byte too many: %v", err)
	}
}

func FuzzResult(f *testing.F) {
	f.Add([]byte("log\n" + `{"content":"a","meta":{"k":[1]},"usage":{"outputTokens":1}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		for _, req := range []*roleworkers.Request{plain, typed} {
			res, _ := read(req, output)
			if !utf8.ValidString(res.Content) || !utf8.Valid(res.Meta) || res.Meta != nil && !json.Valid(res.Meta) || res.Usage.OutputTokens < 0 {
				t.Errorf("got %+v", res)
			}
		}
	})
}
