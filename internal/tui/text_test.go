package tui

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func TestClean(t *testing.T) {
	for in, want := range map[string]string{
		"a\tb\r\nc\rd\u2028e":                       "a\tb\nc\nd\ne",
		"\x1b[1;31mred\x1b(B\x1b[m":                 "red",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x07":    "link",
		"\x1b]0;never closed\nbut this still shows": "�]0;never closed\nbut this still shows",
		"\x1b\x1b[0m[2J":                            "�[2J",
		"\u009b2J \x9b \x00\x07\x08\x7f":            "�2J � ����",
		"a\u202eb\u2066c\u200f":                     "abc",
		"日本語 👨‍👩‍👧 é":                               "日本語 👨‍👩‍👧 é",
	} {
		if got := Clean(in); got != want {
			t.Errorf("Clean(%q) = %q, want %q", in, got, want)
		}
	}
}

func safe(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	})
}

func FuzzClean(f *testing.F) {
	f.Add(hostile)
	f.Fuzz(func(t *testing.T, s string) {
		if got := Clean(s); !safe(got) || Clean(got) != got {
			t.Errorf("Clean(%q) = %q", s, got)
		}
	})
}

const hostile = "evil\x1b[2J\x1b]52;c;AAAA\x07\x1bP+q\x1b\\\u009b\x9b\u202e\b\rend"

// poison puts hostile text in every string and JSON value that v leads to, so that
// a field added later is covered too. Statuses and kinds stay.
func poison(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		s := "\"evil\u009b\u202e\\u001b[2J\""
		v.SetBytes([]byte(`{"type":"object","required":[` + s + `],"properties":{` + s + `:{"description":` + s + `,"enum":[` + s + `]}}}`))
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(hostile)
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		poison(v.Elem())
	case v.Kind() == reflect.Slice:
		if v.Len() == 0 && v.Type() != reflect.TypeFor[[]*client.Thread]() { // Children would have no end.
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			poison(v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			poison(v.Field(i))
		}
	}
}

func poisoned[T any](v T) T {
	poison(reflect.ValueOf(&v).Elem())
	return v
}

func hostileThread(t *client.Thread) *client.Thread {
	t.Steps = append(t.Steps, step(len(t.Steps)+1, "", client.StepWaiting))
	event := step(1, "", client.StepWaiting)
	event.Kind = schemas.RoleEvent
	t.WaitingChildren = []*client.Thread{{Steps: []client.Step{event}}}
	return poisoned(t)
}

func TestNoViewPassesOnControlCharacters(t *testing.T) {
	check := func(name string, show func(io.Writer)) {
		t.Helper()
		var out strings.Builder
		if show(&out); !safe(out.String()) || !strings.Contains(out.String(), "evil") {
			t.Errorf("%s printed %q", name, out.String())
		}
	}
	for _, thread := range []*client.Thread{hostileThread(review(4)), hostileThread(audit(20))} {
		for _, thread.Status = range []schemas.Status{schemas.Running, schemas.Waiting, schemas.Paused, schemas.Failed, schemas.Completed} {
			check("Thread", func(w io.Writer) { Thread(w, thread) })
			check("a frame", func(w io.Writer) { fmt.Fprint(w, drawn(thread, 200, 50)) })
			check("Progress", func(w io.Writer) {
				p := Follow(w, FollowOptions{})
				p.plain.since = 0
				p.Update(thread)
				fmt.Fprint(p, hostile)
				p.Close(thread)
			})
		}
		check("Ask", func(w io.Writer) {
			if _, _, err := Ask(t.Context(), strings.NewReader("no such choice\n1\n\n"), w, thread, thread.Steps[0]); err != nil {
				t.Error(err)
			}
		})
	}
	check("Step", func(w io.Writer) { Step(w, poisoned(&client.StepDetail{})) })
	check("List", func(w io.Writer) { List(w, poisoned([]client.Summary{})) })
	check("Events", func(w io.Writer) { Events(w, poisoned([]schemas.Record{})) })
	check("Services", func(w io.Writer) { Services(w, poisoned(&client.Services{})) })
}
