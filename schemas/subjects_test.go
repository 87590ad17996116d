package schemas_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

// Workers in other languages build the same tokens, so these must never change.
func TestEscape(t *testing.T) {
	for name, want := range map[string]string{
		"review_2-b":            "review_2-b",
		"Review":                "~52eview",
		"a.b *>":                "a~2Eb~20~2A~3E",
		"é":                     "~C3~A9",
		"~scripts":              "~7Escripts",
		"":                      "~he3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
		strings.Repeat("a", 96): strings.Repeat("a", 96),
		strings.Repeat("a", 97): "~h" + schemas.Inline(strings.Repeat("a", 97)).Hash(),
	} {
		if got := schemas.Escape(name); got != want {
			t.Errorf("Escape(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("coder", "Coder")
	f.Add("a.b", "a~2Eb")
	f.Add("~run-1", "~shared")
	f.Add("\xff", "\ufffd")
	f.Add("", strings.Repeat("é", 40))
	safe := regexp.MustCompile(`^[0-9A-Fa-z_~-]{1,96}$`)
	f.Fuzz(func(t *testing.T, a, b string) {
		token := schemas.Escape(a)
		if !safe.MatchString(token) {
			t.Errorf("%q gives the unsafe token %q", a, token)
		}
		if token == schemas.ScriptQueue || token == schemas.SharedInbox || (schemas.Route{Queue: token}).Private() {
			t.Errorf("%q gives the reserved token %q", a, token)
		}
		if a != b && strings.EqualFold(token, schemas.Escape(b)) {
			t.Errorf("%q and %q both give %q", a, b, token)
		}
	})
}

func TestParseResult(t *testing.T) {
	p := schemas.DefaultPrefix
	if id, dispatch, seq, ok := schemas.ParseResult(p.Result("in", "T", 7)); id != "T" || dispatch != 7 || seq != 0 || !ok {
		t.Errorf("a result gives %q, %d, %d, %v", id, dispatch, seq, ok)
	}
	if id, dispatch, seq, ok := schemas.ParseResult(p.Nudge("in", "T", 9)); id != "T" || dispatch != 0 || seq != 9 || !ok {
		t.Errorf("a nudge gives %q, %d, %d, %v", id, dispatch, seq, ok)
	}
	for _, subject := range []string{
		"", p.Log("T"), p.Signal("q", "r", "T", 1), p.Result("in", "T", 0), p.Result("in", "T", -1), p.Nudge("in", "T", 0),
		"rondo.result.in.T.x", "rondo.result.in.T.log-", "rondo.result.in.T.99999999999999999999",
	} {
		if _, _, _, ok := schemas.ParseResult(subject); ok {
			t.Errorf("%q was taken for a result", subject)
		}
	}
}

func TestPrefixValidate(t *testing.T) {
	for prefix, ok := range map[schemas.Prefix]bool{
		"rondo": true, "team-a_2": true, "": false, "_inbox": false, "Rondo": false, "a.b": false, "*": false,
	} {
		if err := prefix.Validate(); (err == nil) != ok {
			t.Errorf("%q: got %v", prefix, err)
		}
	}
}

func TestRoutesKeepRunsApart(t *testing.T) {
	private := schemas.PrivateRoute("A")
	if !private.Private() || private == schemas.PrivateRoute("B") {
		t.Errorf("%+v is not private", private)
	}
	for kind, want := range map[schemas.Kind]schemas.Route{
		schemas.KindGo:     {Queue: "~41", Inbox: "~41"},
		schemas.KindFile:   {Queue: "~41", Inbox: schemas.SharedInbox},
		schemas.KindScript: {Queue: schemas.ScriptQueue, Inbox: schemas.SharedInbox},
	} {
		if got := schemas.SharedRoute(kind, "A"); got != want || got.Private() {
			t.Errorf("%s: got %+v, want %+v", kind, got, want)
		}
	}
}
