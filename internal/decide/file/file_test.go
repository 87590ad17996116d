package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// sameRole compares all but Runs, which is a hash of the other fields.
func sameRole(got, want file.Role) bool {
	want.Runs = got.Runs
	return reflect.DeepEqual(got, want)
}

// withRole puts the value of role a at 3:6.
func withRole(role string) string {
	return "name: w\nroles:\n  a: " + role + "\nroutes: {START: a, a: END}\n"
}

// withRoutes puts the value of routes at 3:9.
func withRoutes(routes string) string {
	return "name: w\nroles: {a: {check: [x]}, b: {}}\nroutes: " + routes + "\n"
}

func TestEveryKindHoweverItIsSaved(t *testing.T) {
	dir := t.TempDir()
	want := []file.Role{
		{Name: "writer", Kind: schemas.RoleAgent, Agent: "claude:opus", Access: "read", Prompt: "Write the notes.\nKeep them short.\n", Attempts: 1},
		{
			Name: "spelling", Kind: schemas.RoleCheck, Argv: []string{"spell", "--level", "1.10", "-v", "true"}, Attempts: 1, Timeout: 90 * time.Second,
			Schema: `{"type":"object","properties":{"ok":{"type":"boolean"},"exitCode":{"type":"integer"}},"required":["ok","exitCode"]}`,
		},
		{
			Name: "judge", Kind: schemas.RoleRun, Argv: []string{"python3", dir + "/judge.py", "${HOME}"}, Attempts: 3,
			Schema: `{"type":"object","properties":{"score":{"type":"number"},"notes":{"type":"array","items":{"type":"string"},"maxItems":10}},"required":["score","notes"]}`,
		},
		{
			Name: "editor", Kind: schemas.RoleHuman, Prompt: "May these go out?", Attempts: 1,
			Schema: `{"type":"object","properties":{"agreed":{"type":"boolean"}},"required":["agreed"]}`,
		},
		{Name: "publisher", Kind: schemas.RoleHTTP, Attempts: 1, HTTP: file.HTTP{URL: "https://${env.HOST}/notes"}},
		{Name: "archivist", Kind: schemas.RoleRemote, Attempts: 1},
	}
	graph := mustParse(t, "w.yaml", read(t, "testdata/every-kind.yaml")).Graph()
	for _, name := range []string{"every-kind.yaml", "every-kind.json"} {
		clean := strings.ReplaceAll(read(t, "testdata/"+name), "\r\n", "\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
			f, err := file.Parse(filepath.Join(dir, name), saved)
			if err != nil {
				t.Fatal(err)
			}
			if f.Name != "Release notes / 发布 🍊" || f.Source != clean || !slices.EqualFunc(f.Roles, want, sameRole) || !slices.Equal(f.Graph(), graph) {
				t.Errorf("%s reads as %q with roles\n%+v\nwant\n%+v", name, f.Name, f.Roles, want)
			}
		}
	}
}

func TestCall(t *testing.T) {
	f := mustParse(t, "w.yaml", read(t, "testdata/every-kind.yaml"))
	if call, _ := f.Call("editor"); call.Prompt.Text != "May these go out?" || call.Kind != schemas.RoleHuman || call.Schema.Text != f.Roles[3].Schema {
		t.Errorf("a person is asked %+v", call)
	}
	if call, _ := f.Call("spelling"); call.TimeoutMs != 90_000 || call.Attempts != 1 || call.Role != "spelling" {
		t.Errorf("a check is asked %+v", call)
	}
	if _, ok := f.Call(schemas.END); ok {
		t.Error("END is a role")
	}
}

func TestArgvIsTextAsWritten(t *testing.T) {
	for role, want := range map[string][]string{
		"{run: [x, 1.10, 010, 0x1F, 0o7, 1e3, 1_000, +1, -0, .inf, True, no, 12:30, '', -, 123456789012345678901234]}": {
			"x", "1.10", "010", "0x1F", "0o7", "1e3", "1_000", "+1", "-0", ".inf", "True", "no", "12:30", "", "-", "123456789012345678901234",
		},
		"{run: [x,\ta\tb, \"c,\td\",\t'e\tf']}\t# tabs": {"x", "a\tb", "c,\td", "e\tf"},
		`{"run":[x, a:b, "c:d", http://h:80/e]}`:        {"x", "a:b", "c:d", "http://h:80/e"},
		"{run: [!!str 1, &word a, *word]}":              {"1", "a", "a"},
	} {
		if got := mustParse(t, "w.yaml", withRole(role)).Roles[0].Argv; !slices.Equal(got, want) {
			t.Errorf("%s gives %q", role, got)
		}
	}
}

// Each of these is YAML 1.2 or JSON that the library alone would refuse or change,
// or is in a file that an earlier version may have pinned.
func TestTextSurvivesTheLibrary(t *testing.T) {
	for role, want := range map[string][]string{
		`{run: [x, -, Error:, Well?, a ? b, http://h/?q=1, -]}`:        {"x", "-", "Error:", "Well?", "a ? b", "http://h/?q=1", "-"},
		`{run: [x, "\ud83d\ude00\/", '\ud83d', "\\ud83d", " -, 5 %"]}`: {"x", "😀/", `\ud83d`, `\ud83d`, " -, 5 %"},
		"{run: [x, a\u2028b, 'c\u0085\x7f', \"\ufeff\uffff\"]}":        {"x", "a\u2028b", "c\u0085\x7f", "\ufeff\uffff"},
		"{run: [&角色 x, *角色, a *粗体* b &\u2028]}":                        {"x", "x", "a *粗体* b &\u2028"},
		"{prompt: é:, run: ['é',#one\n    y]}#two":                     {"é", "y"},
		"\n    run:\n    - printf\n    - %s":                           {"printf", "%s"},
	} {
		if got := mustParse(t, "w.yaml", withRole(role)).Roles[0].Argv; !slices.Equal(got, want) {
			t.Errorf("%s gives %q", role, got)
		}
	}
	if got := mustParse(t, "w.yaml", withRole("\n    prompt: |\n         \n      x")).Roles[0].Prompt; got != "\nx\n" {
		t.Errorf("a block that begins with spaces gives %q", got)
	}
	long := strings.Repeat("k", 2000)
	source := fmt.Sprintf("\t{\"name\"\n\t:\"w\",\"roles\":{%q:{}},\"routes\":{\"START\":%[1]q,%[1]q:\"END\"}}", long)
	if got := mustParse(t, "w.json", source).Roles[0].Name; got != long {
		t.Errorf("a long JSON key gives %q", got)
	}
}

func TestExecAgentKeepsItsFolderInOneWord(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Jo's flows")
	f := mustParse(t, filepath.Join(dir, "w.yaml"), withRole(`
    agent: exec:python3 ${dir}/a "${dir}/b c" '${dir}' \"${dir}`))
	got, err := program.Split(strings.TrimPrefix(f.Roles[0].Agent, "exec:"))
	if want := []string{"python3", dir + "/a", dir + "/b c", dir, `"` + dir}; err != nil || !slices.Equal(got, want) {
		t.Errorf("%s splits into %q, %v", f.Roles[0].Agent, got, err)
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	f := mustParse(t, "w.yaml", `%YAML 1.2
---
name: 2.0
roles:
  a: &slow
    run: [x]
    attempts: 2
    timeout: 1h
  b: &quick {attempts: 5, prompt: hello}
  c:
    timeout: 1s
    <<: [*quick, *slow]
routes: {START: a, a: b, b: c, c: END}
...
`)
	want := file.Role{Name: "c", Kind: schemas.RoleRun, Argv: []string{"x"}, Prompt: "hello", Attempts: 5, Timeout: time.Second}
	if f.Name != "2.0" || !sameRole(f.Roles[2], want) {
		t.Errorf("got %q with %+v", f.Name, f.Roles[2])
	}
}

func TestSchemaRequiresFieldsAndKeepsOthers(t *testing.T) {
	schema := mustParse(t, "w.yaml", withRole(`{meta: {"a/b c": {$ref: "#/$defs/n", $defs: {n: {type: integer, maximum: 0x10, minimum: +.5}}}}}`)).Roles[0].Schema
	for meta, fits := range map[string]bool{
		`{"a/b c":16,"other":1}`: true, `{"a/b c":17}`: false, `{"a/b c":0}`: false, `{"a/b c":"1"}`: false, `{}`: false,
	} {
		if err := validate.Validate(schema, meta); (err == nil) != fits {
			t.Errorf("%s: %v", meta, err)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := func(s string) string { return strings.Repeat(s, (schemas.MaxSource-100)/len(s)) }
	numbered := func(format string, n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format, i+1, i)
		}
		return b.String()
	}
	// The default is at level 6.
	nested := func(levels int) string {
		return `{"name":"w","routes":{"START":"a","a":"END"},"roles":{"a":{"meta":{"f":{"default":` +
			strings.Repeat("[", levels-5) + strings.Repeat("]", levels-5) + "}}}}}"
	}
	dir := t.TempDir()
	for name, source := range map[string]string{
		"size.yaml":        withRole("{}") + repeat("#") + repeat("#"),
		"brackets.yaml":    repeat("["),
		"brackets.json":    repeat("["),
		"dashes.yaml":      repeat("- "),
		"bomb.yaml":        "a0: &a0 x\n" + numbered("a%d: &a%[1]d [*a%d, *a%[2]d]\n", 80),
		"merges.yaml":      "a0: &a0 {x: 1}\n" + numbered("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", 80),
		"chain.yaml":       "a0: &a0 x\n" + numbered("a%d: &a%[1]d [*a%d]\n", 300),
		"merge-cycle.yaml": "a: &a {<<: *a}\n",
		"cycle.yaml":       "a: &a [*a]\n",
		"201.json":         nested(201),
		"201.yaml":         nested(201) + " # not JSON",
	} {
		if _, err := file.Parse(filepath.Join(dir, name), source); !errors.Is(err, schemas.ErrLimit) || !strings.Contains(err.Error(), name+":") {
			t.Errorf("%s: got %.200v, want a limit", name, err)
		}
	}
	for name, source := range map[string]string{
		"200.json":   nested(200),
		"200.yaml":   nested(200) + " # not JSON",
		"text.yaml":  withRole("{}") + "description: |\n" + repeat("  [[[[ {{{{ - - a: b\n"),
		"blank.yaml": withRole("{}") + "description: |\n" + repeat("\n") + " x\n",
		"tabs.yaml":  withRole("{}") + "description: \"\n" + repeat(" a,\t") + "\"",
		"roles.yaml": "name: w\nroles:\n" + numbered("  r%[2]d:\n    run: [x]\n", 2000) + "routes:\n  START: r0\n  r1999: END\n" + numbered("  r%[2]d: r%[1]d\n", 1999),
	} {
		if _, err := file.Parse(filepath.Join(dir, name), source); err != nil {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

func TestMermaid(t *testing.T) {
	got := file.Mermaid([]schemas.Edge{
		{From: schemas.START, To: "end"},
		{From: "end", To: "a\"] --> <b>\n%%#", Condition: `x || y == "z"`},
		{From: "end", To: schemas.END, Condition: "meta.ok"},
		{From: "end", Fail: "`no`"},
	})
	want := `flowchart TD
    n0(["START"])
    n1["end"]
    n2["a#34;#93; --#62; #60;b#62; #37;#37;#35;"]
    n3(["END"])
    f3{{"fail#58; #96;no#96;"}}
    n0 --> n1
    n1 -->|"x #124;#124; y == #34;z#34;"| n2
    n1 -->|"meta.ok"| n3
    n1 -->|"else"| f3
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(read(f, "testdata/every-kind.yaml"), false)
	f.Add(read(f, "testdata/every-kind.json"), true)
	f.Add(withCondition("meta.found.exists(f, f.level * 2 == meta.n)"), false)
	for _, c := range slices.Concat(shapeMistakes, otherMistakes) {
		f.Add(c.source, false)
	}
	f.Fuzz(func(t *testing.T, source string, isJSON bool) {
		path := map[bool]string{true: "w.json", false: "w.yaml"}[isJSON]
		file, err := file.Parse(path, source)
		if err != nil {
			if !strings.HasPrefix(err.Error(), path+":") {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		if again := mustParse(t, path, file.Source); !reflect.DeepEqual(again.Roles, file.Roles) {
			t.Fatal("the pinned source reads differently")
		}
		for _, edge := range file.Graph() {
			decision, err := next(file, edge.From, []byte(sampleMeta), 1, 2)
			if _, ok := file.Call(decision.To); err == nil && !ok && decision.To != schemas.END && decision.Fail == "" {
				t.Fatalf("after %q the thread has nowhere to go: %+v", edge.From, decision)
			}
		}
	})
}
