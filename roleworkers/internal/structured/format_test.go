package structured

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/validate"
)

const (
	verdict = `{"type":"object","properties":{"ok":{"type":"boolean"},"note":{"type":"string"}},"required":["ok"]}`
	counted = `{"type":"object","properties":{"n":{"type":"number"}}}`
	numbers = `{"type":"array","items":{"type":"integer"}}`
	tree    = `{"$id":"urn:tree","type":"object","required":["n"],"properties":{"n":{"$ref":"#/$defs/n"},"below":{"type":"array","items":{"$ref":"#"}}},"$defs":{"n":{"type":"integer"}}}`
)

func TestRead(t *testing.T) {
	for _, test := range []struct {
		format               *Format
		reply, content, meta string
	}{
		{ForValue(verdict), `{"z":12345678901234567890,"ok":true}`, "", `{"z":12345678901234567890,"ok":true}`},
		{ForValue(verdict), "For {x} see [1].\n```json\n{\"ok\":true}\n```\nAs in [2].", "", `{"ok":true}`},
		{ForValue(verdict), `<think>{"ok":false}?</think> {"ok":true,"note":"a } in text"}`, "", `{"ok":true,"note":"a } in text"}`},
		{ForValue(verdict), "```js\n{\"draft\": oops}\n```\n{\"ok\":true}", "", `{"ok":true}`},
		{ForValue(verdict), `Not {"ok": maybe} but {"ok":true}`, "", `{"ok":true}`},
		{ForValue(counted), "```json\n{\"n\":4}\n```\nWith no files it would be {}.", "", `{"n":4}`},
		{ForValue(counted), "{\"n\":4}\n\nWith no files it would be {\"n\":0}, or {\"n\": ...}", "", `{"n":4}`},
		{ForValue(counted), `It is {"n":4}. With no files it would be {}`, "", `{"n":4}`},
		{ForValue(counted), "Not {\"n\":4}, as there are none:\n{}", "", `{}`},
		{ForValue(verdict), `{"note":null,"ok":true}`, "", `{"ok":true}`},
		{ForValue(`{"type":"object","properties":{"a":{"type":["string","null"]}}}`), `{"a":null}`, "", `{"a":null}`},
		{ForValue(tree), `{"n":1,"below":[{"n":2,"below":null}]}`, "", `{"n":1,"below":[{"n":2}]}`},
		{ForValue(numbers), `{"value":[1,2]}`, "", `[1,2]`},
		{ForValue(numbers), "Here:\n[1,2]", "", `[1,2]`},
		{ForValue(`{"type":"string"}`), `{"value":"hi"}`, "", `"hi"`},
		{ForValue(`true`), `{"value":null}`, "", `null`},
		{ForResult(verdict), `{"content":"fine","meta":{"ok":true}}`, "fine", `{"ok":true}`},
		{ForResult(verdict), `Fine. {"ok":true}`, `Fine. {"ok":true}`, `{"ok":true}`},
	} {
		if content, meta, err := test.format.Read(t.Context(), test.reply); err != nil || content != test.content || meta != test.meta {
			t.Errorf("%s: got %q, %s, %v", test.reply, content, meta, err)
		}
	}
}

func TestMisses(t *testing.T) {
	for _, test := range []struct {
		format      *Format
		reply, want string
	}{
		{ForValue(verdict), "It is fine.", "no JSON object"},
		{ForValue(verdict), "As in {\"ok\":false} before:\n{\"ok\":1}", "at ok: got number"},
		{ForValue(verdict), `{"ok":null}`, "at ok: got null"},
		{ForValue(verdict), `{"parts":[{"ok":true},`, "not valid"},
		{ForValue(verdict), `{"a":1,,"part":{"ok":true}}`, "not valid"},
		{ForValue(verdict), strings.Repeat("[", 1<<20), "no JSON object"},
		{ForValue(numbers), strings.Repeat("[", 300) + strings.Repeat("]", 300), "nesting"},
		{ForValue(numbers), `{"value":["1"]}`, `in "value": at 0`},
		{ForResult(verdict), `{"meta":{"ok":true}}`, `"content" must be`},
		{ForResult(`{"properties":{"a":{"type":"integer"}}}`), `{"content":"","meta":{"a":"x"}}`, `in "meta": at a`},
	} {
		if _, _, err := test.format.Read(t.Context(), test.reply); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%.50s: want %q, got %v", test.reply, test.want, err)
		}
	}
}

func TestReferencesSurviveWrapping(t *testing.T) {
	schema := ForResult(tree).Schema
	if err := validate.Validate(schema, `{"content":"","meta":{"n":1,"below":[{"n":2}]}}`); err != nil {
		t.Errorf("%s: %v", schema, err)
	}
	if validate.Validate(schema, `{"content":"","meta":{"n":1,"below":[{"n":"2"}]}}`) == nil {
		t.Errorf("%s takes a wrong value", schema)
	}
}

func TestStrictAndClosed(t *testing.T) {
	f := ForValue(`{"type":"object","required":["type"],"properties":{"type":{"enum":["a"]},"n":{"type":"integer","minimum":1,"description":"Count"}}}`)
	const kind = `{"type":"object","properties":{"type":{"type":"string","enum":["a"]},`
	if got := f.Strict(); got != kind+`"n":{"anyOf":[{"type":"integer","minimum":1,"description":"Count"},{"type":"null"}]}},"required":["type","n"],"additionalProperties":false}` {
		t.Errorf("strict: %s", got)
	}
	if got := f.Closed(); got != kind+`"n":{"type":"integer","description":"Count (minimum: 1)"}},"required":["type"],"additionalProperties":false}` {
		t.Errorf("closed: %s", got)
	}
	// Closing any of these would keep a model from giving what was asked for.
	for _, schema := range []string{
		`{}`, `true`, `{"type":"object"}`, `{"type":"array"}`, `{"type":"object","additionalProperties":{"type":"string"}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`, `{"type":"array","items":{}}`,
	} {
		if got := ForValue(schema).Strict(); got != "" {
			t.Errorf("%s became %s", schema, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(tree, `x {"n":1,"below":[{"n":2,"below":null}]}`)
	f.Add(numbers, `{"value":[1]}`)
	f.Fuzz(func(t *testing.T, schema, reply string) {
		if validate.Check(schema) != nil {
			return
		}
		for _, format := range []*Format{ForValue(schema), ForResult(schema)} {
			_, _ = format.Strict(), format.Closed()
			if _, meta, err := format.Read(t.Context(), reply); err == nil && validate.Validate(schema, meta) != nil {
				t.Errorf("took %s", meta)
			}
		}
	})
}
