package file_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

var _ thread.Moderator = (*file.File)(nil)

func mustParse(t testing.TB, path, source string) *file.File {
	t.Helper()
	f, err := file.Parse(path, source)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func next(f *file.File, role string, meta json.RawMessage, round, maxRounds int) (schemas.Decision, error) {
	return f.Decide(&schemas.Facts{Role: role, Meta: meta, Round: round, MaxRounds: maxRounds})
}

// withCondition puts the condition on line 22.
func withCondition(condition string) string {
	return fmt.Sprintf(`name: w
roles:
  a:
    meta:
      ok: boolean
      n: integer
      big: integer
      id: number
      score: number
      whole: number
      note: string
      exit code: integer
      verdict: {enum: [ship, fix]}
      maybe: {type: [number, null]}
      loose: object
      counts: {type: object, additionalProperties: {type: integer}}
      author: {type: object, properties: {name: {type: string}, age: {type: integer}}}
      found: {type: array, items: {$ref: "#/$defs/f"}, $defs: {f: {type: object, properties: {level: {type: number}}}}}
routes:
  START: a
  a:
    - if: %q
      to: END
    - to: a
`, condition)
}

const sampleMeta = `{"ok":true,"n":3.0,"big":18446744073709551615,"id":9007199254740993,"score":7.5,"whole":3,"note":"Fine",
	"exit code":2,"verdict":"ship","maybe":null,"loose":{"x":0.5,"y":2,"yes":true},"counts":{"c":3,"a":1e0,"b":2},
	"author":{"name":"x"},"found":[{"level":1},{"level":2.5}],"extra":1}`

func TestConditions(t *testing.T) {
	for _, condition := range []string{
		"meta.ok", "meta.score > 7", "meta.score >= 0.5", "7 < meta.score", "meta.n == 3", "meta.n == 3.0", "meta.n != 3.5",
		"meta.n > 2.5", "meta.n % 2 == 1", "meta.n / 2 == 1", "meta.whole == 3", "meta.whole / 2 == 1.5", "meta.score * 2 == 15",
		"meta.n + meta.score - 1 == 9.5", "double(meta.n) / 2 > 1.4", "meta.whole in [1, 2, 3]", "meta.n in [3.0]",
		"(meta.ok ? 1 : 0.5) == 1", "-meta.score < 0", "round >= maxRounds - 1", "round > maxRounds * 0.8",
		"meta.big > 9223372036854775807", "meta.big == 18446744073709551615u", "meta.big != 18446744073709551614u",
		"meta.id == 9007199254740993", "meta.id != 9007199254740992", "meta.id * 2 > 1",
		"meta.note.lowerAscii() == 'fine'", "meta.note.matches('^F')", "meta['exit code'] == 2", "meta.verdict == 'ship'",
		"meta.maybe == null", "meta.maybe == null || meta.maybe * 2 > 1", "meta.loose.yes", "meta.loose.x * 2 == 1",
		"meta.loose.y * 0.5 == 1", "meta.counts.a + meta.counts['b'] == 3", "meta.counts.map(k, k) == ['a', 'b', 'c']",
		"meta.author.name == 'x'", "!has(meta.author.age)", "'name' in meta.author", "size(meta.author) == 1",
		"meta.found.exists(f, f.level == 1)", "meta.found[1].level > 2", "size(meta.found) == 2", "meta.found.size() > 1.5",
	} {
		for source, want := range map[string]string{condition: schemas.END, "!(" + condition + ")": "a"} {
			f, err := file.Parse("w.yaml", withCondition(source))
			if err != nil {
				t.Error(err)
				continue
			}
			if got, err := next(f, "a", json.RawMessage(sampleMeta), 9, 10); err != nil || got.To != want {
				t.Errorf("%s: went to %q, want %q; error %v", source, got.To, want, err)
			}
		}
	}
}

func TestBadConditions(t *testing.T) {
	for condition, want := range map[string]string{
		"meta.scor > 1":                    `role "a" has no meta field "scor" (did you mean "score"?)`,
		"meta['scor'] > 1":                 `no meta field "scor"`,
		"has(meta.extra)":                  `no meta field "extra" (use one of: ok, n,`,
		"meta.author.nmae == 'x'":          `no meta field "author.nmae" (did you mean "name"?)`,
		"meta.found.exists(f, f.levl > 1)": `no meta field "levl" (did you mean "level"?)`,
		"meta.score":                       "is number, not boolean",
		"meta.score * 2":                   "is number, not boolean",
		"meta.verdict":                     "is string, not boolean",
		"meta.found":                       "not boolean",
		"meta.score == '7'":                "== cannot be applied to (double, string)",
		"meta.ok == 1":                     "== cannot be applied to (bool, int)",
		"meta.counts.a == 'x'":             "cannot be applied to (int, string)",
		"meta.found.length > 0":            "size(...)",
		"ok":                               `did you mean "meta.ok"?`,
		"rounds > 1":                       `did you mean "round"?`,
		"meta.verdict == ship":             "text needs quotes, as in 'ship'",
		"len(meta.found) > 0":              `unknown function "len"`,
		"meta.n = 3":                       "compare with ==",
		"meta.ok and meta.n > 1":           "&&",
		"${meta.ok}":                       "bare",
		"meta.n / maxRounds > 0.5":         "drops the fraction",
		"meta.note.matches('(')":           "matches",
		"[1]" + strings.Repeat(".map(x, {x: x})", 40) + " == []": "computed map keys",
		strings.Repeat("(", 5000) + "true":                       "limit",
		strings.Repeat("true || ", 1e4):                          "limit",
	} {
		_, err := file.Parse("w.yaml", withCondition(condition))
		if err == nil || !strings.HasPrefix(err.Error(), "w.yaml:22:11: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q on line 22", condition, err, want)
		}
	}
}

func TestRunTimeErrorsNameTheLine(t *testing.T) {
	many := `{"loose":{"all":[` + strings.Repeat("1,", 3000) + `1]}}`
	for _, c := range []struct{ condition, meta, want string }{
		{"meta.author.age > 1", sampleMeta, "has(...)"},
		{"meta.n / (round - 9) > 1", sampleMeta, `division by zero; it read {"meta.n":3.0,"round":9}`},
		{"meta.loose.x", sampleMeta, "not boolean"},
		{"[meta.loose.x]" + strings.Repeat(".map(x, x + x)", 50) + " == []", `{"loose":{"x":"ab"}}`, "limit"},
		{"meta.ok", "{", "not JSON"},
		{"meta.ok", "null", "meta.ok"},
		{"meta.loose.all.all(x, meta.loose.all.all(y, x in meta.loose.all))", many, "limit"},
	} {
		_, err := next(mustParse(t, "w.yaml", withCondition(c.condition)), "a", json.RawMessage(c.meta), 9, 10)
		if err == nil || !strings.HasPrefix(err.Error(), "w.yaml:22:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q on line 22", c.condition, err, c.want)
		}
	}
}

const branching = `name: w
roles:
  a: {meta: {n: integer, note: string, all: array}}
routes:
  START: [{if: meta.maxRounds < 2, fail: too few rounds}, {to: a}]
  a:
    - {if: meta.n > 5, to: END}
    - {if: "meta.n < round && size(meta.note) > size(meta.all)", fail: stuck}
    - {to: a}
`

func TestDecisionsSayWhy(t *testing.T) {
	f := mustParse(t, "w.yaml", branching)
	const first, second = "meta.n > 5", "meta.n < round && size(meta.note) > size(meta.all)"
	var wg sync.WaitGroup
	for _, c := range []struct {
		role, meta string
		want       schemas.Decision
	}{
		{schemas.START, `{"maxRounds":1}`, schemas.Decision{Fail: "too few rounds", Route: 1, Condition: "meta.maxRounds < 2", Values: `{"meta.maxRounds":1}`}},
		{"a", `{"n":6,"note":"","all":[]}`, schemas.Decision{To: schemas.END, Route: 1, Condition: first, Values: `{"meta.n":6}`}},
		{"a", `{"n":4,"note":"<","all":[1]}`, schemas.Decision{
			To: "a", Route: 3, Rejected: []string{first, second}, Values: `{"meta.n":4,"round":3,"meta.note":"<","meta.all":[1]}`,
		}},
		{"a", `{"n":1,"note":"` + strings.Repeat("é", 5000) + `","all":[` + strings.Repeat("1,", 500) + `1]}`, schemas.Decision{
			Fail: "stuck", Route: 2, Condition: second, Rejected: []string{first},
			Values: `{"meta.n":1,"round":3,"meta.note":"` + strings.Repeat("é", 100) + `…","meta.all":"[` + strings.Repeat("1,", 99) + `1…"}`,
		}},
	} {
		for range 4 {
			wg.Go(func() {
				if got, err := next(f, c.role, json.RawMessage(c.meta), 3, 10); err != nil || !reflect.DeepEqual(got, c.want) {
					t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
				}
			})
		}
	}
	wg.Wait()
	if _, err := next(f, "gone", nil, 1, 2); err == nil || !strings.Contains(err.Error(), `no role "gone"`) {
		t.Errorf("after an unknown role: %v", err)
	}
}

func TestAConditionMayScanALongList(t *testing.T) {
	f := mustParse(t, "w.yaml", withCondition("meta.found.exists(f, f.level > 1)"))
	meta := `{"found":[` + strings.Repeat(`{"level":1},`, 50_000) + `{"level":2}]}`
	if got, err := next(f, "a", json.RawMessage(meta), 1, 2); err != nil || got.To != schemas.END {
		t.Errorf("got %+v, %v", got, err)
	}
}

func BenchmarkNext(b *testing.B) {
	f := mustParse(b, "w.yaml", branching)
	for b.Loop() {
		if _, err := next(f, "a", json.RawMessage(`{"n":6,"note":"","all":[]}`), 1, 2); err != nil {
			b.Fatal(err)
		}
	}
}
