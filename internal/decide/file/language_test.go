package file_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const fixFile = `name: fix
inputs:
  task: string
  tries: {type: integer, default: 2, maximum: 5}
  where: {type: object, properties: {file: {type: string}}, required: [file], default: {file: a.go}}
roles: {tests: {check: [make]}}
routes: {START: tests, tests: END}
output: {ok: last.tests.ok}
`

// parseFamily takes every child for fixFile, but for a script.
func parseFamily(source string) (*file.File, error) {
	return file.ParseWith("w.yaml", source, func(key string) (*file.File, error) {
		if strings.HasSuffix(key, ".js") {
			return nil, nil
		}
		return file.Parse(key, fixFile)
	})
}

// afterPlan puts the value of role a at 6:6, and the value of routes at 7:9.
func afterPlan(role, routes string) string {
	if routes == "" {
		routes = "{START: plan, plan: a, a: END}"
	}
	return `name: w
inputs: {text: string, n: {type: integer, default: 3}, any: {default: null}}
roles:
  plan:
    meta: {tasks: {type: array, items: {type: object, properties: {title: {type: string}}}}, score: number}
  a: ` + role + "\nroutes: " + routes + "\n"
}

func mustParseFamily(t testing.TB, source string) *file.File {
	t.Helper()
	f, err := parseFamily(source)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func planned(inputs string) *schemas.Facts {
	return &schemas.Facts{
		Round: 1, MaxRounds: 20, Inputs: json.RawMessage(inputs), Runs: map[string]int{"plan": 1}, Memo: map[string]any{},
		Last: map[string]json.RawMessage{"plan": json.RawMessage(`{"tasks":[{"title":"one"},{"title":"<two>"}],"score":7}`)},
	}
}

func prompt(f *file.File, facts *schemas.Facts) (string, error) {
	call, _ := f.Call("a")
	call, err := f.Fill(call, facts)
	return call.Prompt.Text, err
}

func TestTemplates(t *testing.T) {
	for template, want := range map[string]string{
		"no placeholder }} {":                          "no placeholder }} {",
		"{{inputs.text}}|{{ inputs.n + 1 }}":           `{{ round }} "é"|4`,
		"{{ [inputs.text] }}":                          `["{{ round }} \"é\""]`,
		"{{ last.plan.tasks }}":                        `[{"title":"one"},{"title":"<two>"}]`,
		"{{ last.plan.score }} {{ last.plan.score/2}}": "7 3.5",
		"{{ runs }} {{ runs.a }} {{ round }}":          `{"a":0,"plan":1} 0 1`,
		"{{ inputs.any }} {{ true }}":                  "null true",
		`{{ {'b': {'c': '}}'}, 'a': 1}}}`:              `{"a":1,"b":{"c":"}}"}}`,
		`{{ '{{' }} x {{ "\"}}" }} {{ r'\' }}`:         `{{ x "}} \`,
		"${{ '''it's }}''' }}":                         "$it's }}",
		"{{ has(last.a) ? 'again' : 'first' }}":        "first",
		"{{ has(last.plan.score) }} {{ 'a' in last }}": "true false",
		"{{ [1, 2].map(item, item * 2) }}":             "[2,4]",
		"{{ duration('90s') }}":                        "90s",
	} {
		f := mustParseFamily(t, afterPlan("{template: "+text.JSON(template)+"}", ""))
		if got, err := prompt(f, planned(`{"text":"{{ round }} \"é\""}`)); err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestAFilledCallIsNotFilledAgain(t *testing.T) {
	f, facts := mustParseFamily(t, afterPlan(`{template: "{{ inputs.text }}"}`, "")), planned(`{"text":"{{ round }}"}`)
	call, _ := f.Call("a")
	for range 2 {
		var err error
		if call, err = f.Fill(call, facts); err != nil || call.Prompt.Text != "{{ round }}" {
			t.Fatalf("got %q, %v", call.Prompt.Text, err)
		}
	}
	call.Prompt, call.Template = schemas.Inline("mended {{ inputs.n }}"), true
	if call, err := f.Fill(call, facts); err != nil || call.Prompt.Text != "mended 3" {
		t.Errorf("a mended template gives %q, %v", call.Prompt.Text, err)
	}
	call.Prompt = schemas.Inline("{{ inputs.added }}")
	if _, err := f.Fill(call, facts); err == nil || !strings.Contains(err.Error(), "rondo repin") {
		t.Errorf("a mended template that reads a new input: %v", err)
	}
}

func TestExpressionsAreCheckedWhereTheyStand(t *testing.T) {
	for _, c := range []sample{
		{afterPlan(`{template: "a {{ 1 }} {{ inputs.txt }}"}`, ""), "6:28", `no input "txt" (did you mean "text"?)`},
		{afterPlan("\n    template: |\n      {{ 1 }}\n\n      é {{ last.plan.scor }}", ""), "10:9", `role "plan" has no meta field "scor"`},
		{afterPlan(`{template: "{{ last.plna }}"}`, ""), "6:18", `unknown role "plna" (did you mean "plan"?)`},
		{afterPlan(`{template: "{{ meta.score }}"}`, ""), "6:18", "last.ROLE"},
		{afterPlan(`{template: "{{ last.plan.content }}"}`, ""), "6:18", "never see content"},
		{afterPlan(`{template: "{{ inputs.text | upper }}"}`, ""), "6:18", "no filters"},
		{afterPlan(`{template: "{{ text }}"}`, ""), "6:18", `did you mean "inputs.text"?`},
		{afterPlan(`{template: "{{ item }}"}`, ""), "6:18", `has "each"`},
		{afterPlan(`{template: "{{ inputs.n"}`, ""), "6:18", "no }} closes"},
		{afterPlan(`{template: "{{ }}"}`, ""), "6:18", "nothing between"},
		{afterPlan("\n    template: {{ inputs.n }}", ""), "7:", "in quotes"},
		{afterPlan("\n    template: {{ inputs.n }} more", ""), "7:", "in quotes"},
		{afterPlan(`{template: "`+strings.Repeat("{{1}}", 1001)+`"}`, ""), "6:5018", "1000 placeholders"},
		{afterPlan(`{run: [x], env: {A: "{{ inputs.text + 1 }}"}}`, ""), "6:27", "cannot be applied to (string, int)"},
		{afterPlan(`{run: [x], env: {A: "${HOME}"}}`, ""), "6:26", "${env.NAME}"},
		{afterPlan(`{run: [x], cwd: ../x}`, ""), "6:22", "within the role's own"},
		{afterPlan(`{run: [x], cwd: "/{{ inputs.text }}"}`, ""), "6:22", "within the role's own"},
		{afterPlan(`{agent: "openai:m", cwd: x}`, ""), "6:26", "runs no program"},
		{afterPlan(`{http: {url: "https://h{{ inputs.text }}/"}}`, ""), "6:19", "cannot choose the server"},
		{afterPlan(`{http: {url: "${env.API}{{ inputs.text }}"}}`, ""), "6:19", "cannot choose the server"},
		{afterPlan(`{http: {url: "http://h", method: GET, body: 1}}`, ""), "6:44", "no body"},
		{afterPlan(`{http: {url: "http://h", body: {a: [hello]}}}`, ""), "6:42", `as in "'hello'"`},
		{afterPlan(`{each: last.plan.score}`, ""), "6:13", "needs a list"},
		{afterPlan(`{each: [linux]}`, ""), "6:14", `"['linux', ...]"`},
		{afterPlan(`{each: last.plan.tasks, template: "{{ item.titel }}"}`, ""), "6:41", `item has no field "titel" (did you mean "title"?)`},
		{afterPlan(`{each: "[1]", agent: claude, session: true}`, ""), "6:35", "conversation of its own"},
		{afterPlan(`{each: "[1]", check: [x]}`, "{START: plan, plan: a, a: [{if: meta.ok, to: END}, {to: a}]}"), "7:41", `no meta field "ok" (use one of: results, failed)`},
		{afterPlan(`{all: [plan]}`, "{START: a, a: [{if: meta.plan.scor > 1, to: END}, {to: a}]}"), "7:29", `no meta field "plan.scor"`},
		{afterPlan(`{all: [plan, a]}`, ""), "6:12", "would wait for itself: a → a"},
		{afterPlan(`{all: [plna]}`, "{START: a, a: END}"), "6:13", `did you mean "plan"?`},
		{afterPlan(`{all: [plan]}`, "{START: a, a: END, plan: a}"), "7:34", "never tried"},
		{afterPlan("{sees: [plan]}\n  g: {all: [plan]}", "{START: g, g: a, a: END}"), "6:13", `name its group, "g"`},
		{afterPlan(`{workflow: ./fix.yaml}`, ""), "6:3", `needs the input "task" (string)`},
		{afterPlan(`{workflow: ./fix.yaml, with: {tsak: inputs.text}}`, ""), "6:36", `no input "tsak" (did you mean "task"?)`},
		{afterPlan(`{workflow: ./fix.yaml, with: {task: inputs.n}}`, ""), "6:42", "needs string, but is given integer"},
		{afterPlan(`{workflow: ./fix.yaml, with: {task: "''", tries: last.plan.score}}`, ""), "6:55", "needs integer, but is given number"},
		{afterPlan(`{workflow: ./fix.yaml, with: {task: "''", where: "last.plan.tasks[0]"}}`, ""), "6:55", `needs the field "file"`},
		{afterPlan(`{workflow: ./fix.yaml, with: {task: "''"}, meta: {a: string}}`, ""), "6:49", "the output of that workflow"},
		{afterPlan(`{workflow: ./fix.yaml, with: {task: "''"}}`, "{START: plan, plan: a, a: [{if: meta.okay, to: END}, {to: a}]}"), "7:41", `no meta field "okay"`},
		{afterPlan(`{}`, "{START: plan, plan: a, a: [{catch: failed, if: meta.x, to: a}, {to: END}]}"), "7:56", "has no meta"},
		{afterPlan(`{}`, "{START: plan, plan: a, a: [{catch: failed, to: a}, {catch: timeout, to: a}, {to: END}]}"), "7:60", "never tried"},
		{afterPlan(`{}`, "{START: [{catch: failed, to: a}, {to: plan}], plan: a, a: END}"), "7:19", "START cannot fail"},
		{afterPlan(`{}`, "") + "output: {n: size(last.plan.task)}", "8:13", `no meta field "task"`},
		{afterPlan(`{}`, "") + "finally: tidy", "8:10", `unknown role "tidy"`},
		{withRole("{}") + "inputs: {n: {type: integer, default: many}}", "5:38", "does not fit its type"},
		{withRole("{}") + "inputs: {n: {type: integer, required: true}}", "5:39", "unless it has a default"},
	} {
		_, err := parseFamily(c.source)
		if err == nil || strings.Contains(err.Error(), "\n") || !strings.HasPrefix(err.Error(), "w.yaml:"+c.at) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.600s\n got %.600v\nwant %s: ...%s", c.source, err, c.at, c.want)
		}
	}
}

func TestLastNeedsItsRoleToHaveSpoken(t *testing.T) {
	const (
		reads  = `{template: "{{ last.plan.score }}"}`
		mayLag = "{START: [{if: inputs.n > 1, to: plan}, {to: a}], plan: a, a: END}"
	)
	template := func(expression string) string { return afterPlan(`{template: "{{ `+expression+` }}"}`, mayLag) }
	for source, refused := range map[string]bool{
		afterPlan(reads, ""):     false,
		afterPlan(reads, mayLag): true,
		afterPlan(reads, "{START: a, a: plan, plan: [{if: round > 2, to: END}, {to: a}]}"):          true,
		afterPlan(reads, "{START: plan, plan: [{catch: failed, to: a}, {to: a}], a: END}"):          true,
		afterPlan(reads, "{START: [{if: has(last.plan), to: a}, {to: plan}], plan: a, a: END}"):     false,
		afterPlan(reads, `{START: [{if: "!has(last.plan)", to: plan}, {to: a}], plan: a, a: END}`):  false,
		afterPlan(reads, "{START: [{if: has(last.plan), to: plan}, {to: a}], plan: a, a: END}"):     true,
		afterPlan(reads, "{START: plan, plan: END}") + "finally: a":                                 true,
		afterPlan(reads+"\n  g: {all: [plan]}", "{START: g, g: a, a: END}"):                         false,
		afterPlan(reads+"\n  g: {all: [plan], each: '[1]'}", "{START: g, g: a, a: END}"):            true,
		afterPlan(reads+"\n  g: {all: [plan, a]}", "{START: g, g: END}"):                            true,
		afterPlan(reads+"\n  g: {all: [a]}", "{START: plan, plan: g, g: END}"):                      false,
		afterPlan("{}", mayLag) + "output: {n: last.plan.score}":                                    true,
		afterPlan("{}", "{START: plan, plan: [{if: last.plan.score > 1, to: a}, {to: a}], a: END}"): false,
		afterPlan("{}", "{START: [{if: last.plan.score > 1, to: a}, {to: plan}], plan: a, a: END}"): true,
		template("has(last.plan) && last.plan.score > 1"):                                           false,
		template("has(last.plan) || last.plan.score > 1"):                                           true,
		template("!has(last.plan) || last.plan.score > 1"):                                          false,
		template("has(last.plan.score) ? last.plan.score : 0.0"):                                    false,
		template("has(last.plan) ? 0.0 : last.plan.score"):                                          true,
		template("has(last.a) && last.plan.score > 1"):                                              true,
		template("(has(last.plan) || round > 1) && last.plan.score > 1"):                            true,
		template("'plan' in last && last['plan'].score > 1"):                                        false,
		template("[1].exists(x, last['plan'].score > x)"):                                           true,
		template("[{'k': last.plan.tasks.size()}]"):                                                 true,
		template("runs.plan"): false,
	} {
		f, err := parseFamily(source)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), `role "plan" may not have spoken`) {
			t.Errorf("%s\ngot %v", source, err)
		} else if !refused && strings.Contains(source, mayLag) {
			if _, err := prompt(f, &schemas.Facts{}); err != nil {
				t.Errorf("%s\npasses its check, and fails: %v", source, err)
			}
		}
	}
}

func TestCatchRoutes(t *testing.T) {
	f := mustParseFamily(t, afterPlan("{}", `
  START: a
  a: [{catch: failed, to: plan}, {to: END}]
  plan:
    - {catch: timeout, if: round < 2, to: plan}
    - {to: END}
    - {catch: conflict, fail: Both changed it.}`))
	for _, c := range []struct {
		facts schemas.Facts
		want  schemas.Decision
	}{
		{schemas.Facts{Role: "plan"}, schemas.Decision{To: schemas.END, Route: 2}},
		{schemas.Facts{Role: "plan", Failure: "timeout", Round: 1}, schemas.Decision{To: "plan", Route: 1, Condition: "round < 2", Values: `{"round":1}`}},
		{schemas.Facts{Role: "plan", Failure: "timeout", Round: 2}, schemas.Decision{}},
		{schemas.Facts{Role: "plan", Failure: "conflict"}, schemas.Decision{Fail: "Both changed it.", Route: 3}},
		{schemas.Facts{Role: "plan", Failure: "failed"}, schemas.Decision{}},
		{schemas.Facts{Role: "a", Failure: "timeout"}, schemas.Decision{To: "plan", Route: 1}},
	} {
		if got, err := f.Decide(&c.facts); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("after %q of %s: got %+v, %v", c.facts.Failure, c.facts.Role, got, err)
		}
	}
}

func TestItemsGoToAChild(t *testing.T) {
	f := mustParseFamily(t, afterPlan(`{each: last.plan.tasks, tolerate: 1, workflow: sub/../fix.yaml, with: {task: item.title, tries: index * 6}}`, "")+
		`output: {good: "last.a.results.filter(r, r != null && r.ok).size()", at: {text: inputs.text, list: [1, 0x10, true, null]}}`)
	facts := planned(`{"text":"x"}`)
	items, err := f.Items("a", facts)
	if err != nil || len(items) != 2 {
		t.Fatalf("got %s, %v", items, err)
	}
	call, _ := f.Call("a")
	facts.Item = items[0]
	if call, err := f.Fill(call, facts); err != nil || call.Workflow != "fix.yaml" || call.Inputs.Text != `{"task":"one","tries":0,"where":{"file":"a.go"}}` {
		t.Errorf("got %+v, %v", call, err)
	}
	facts.Item, facts.Index = items[1], 1
	if _, err := f.Fill(call, facts); err == nil || !strings.HasPrefix(err.Error(), "w.yaml:6:3:") || !strings.Contains(err.Error(), "tries") {
		t.Errorf("an input over its maximum: %v", err)
	}
	facts.Last["a"] = json.RawMessage(`{"results":[{"ok":true},null],"failed":[1]}`)
	if got, err := f.Output(facts); err != nil || string(got) != `{"good":1,"at":{"text":"x","list":[1,16,true,null]}}` {
		t.Errorf("the output is %s, %v", got, err)
	}
}

func TestMembersShareTheirGroupsItem(t *testing.T) {
	source := afterPlan(`{template: "{{ index }}: {{ item.title }}"}`+"\n  g: {each: last.plan.tasks, all: [a]}", "{START: plan, plan: g, g: END}")
	facts := planned("")
	facts.Item, facts.Index = json.RawMessage(`{"title":"one"}`), 4
	if got, err := prompt(mustParseFamily(t, source), facts); err != nil || got != "4: one" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := parseFamily(strings.Replace(source, "g: END", "g: a, a: END", 1)); err == nil || !strings.Contains(err.Error(), `has "each"`) {
		t.Errorf("a member that also runs alone: %v", err)
	}
}

func TestValuesPastALimit(t *testing.T) {
	f := mustParseFamily(t, afterPlan(`{each: inputs.any}`, ""))
	list := func(n int) *schemas.Facts { return planned(`{"any":[` + strings.Repeat("0,", n-1) + `0]}`) }
	if items, err := f.Items("a", list(schemas.MaxItems)); err != nil || len(items) != schemas.MaxItems {
		t.Errorf("at the limit: %d items, %v", len(items), err)
	}
	if _, err := f.Items("a", list(schemas.MaxItems+1)); !errors.Is(err, schemas.ErrLimit) || !strings.HasPrefix(err.Error(), "w.yaml:6:13:") {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := f.Items("a", planned(`{"any":"x"}`)); err == nil || !strings.Contains(err.Error(), "needs a list") {
		t.Errorf("with no list: %v", err)
	}
	if _, err := prompt(mustParseFamily(t, afterPlan(`{template: "{{ 1.0 / 0.0 }}"}`, "")), planned("")); err == nil || !strings.HasPrefix(err.Error(), "w.yaml:6:18:") {
		t.Errorf("infinity: %v", err)
	}
	nested := func(levels int, members string) string {
		var roles strings.Builder
		for i := range levels {
			fmt.Fprintf(&roles, "  a%d: {all: "+members+"}\n  b%[1]d: {all: "+members+"}\n", i, i+1)
		}
		return fmt.Sprintf("name: w\nroles:\n%s  a%d:\n  b%[2]d:\nroutes: {START: a0, a0: END}\n", &roles, levels)
	}
	for _, source := range []string{nested(33, "[a%[2]d]"), nested(30, "[a%[2]d, b%[2]d]")} {
		if _, err := parseFamily(source); !errors.Is(err, schemas.ErrLimit) {
			t.Errorf("got %.300v, want a limit", err)
		}
	}
}

func TestInputs(t *testing.T) {
	f := mustParse(t, "w.yaml", withRole("{}")+`inputs:
  s: {type: string, description: A tag}
  i: {type: integer, default: 1}
  x: {type: number, default: .5}
  b: {type: boolean, default: false}
  l: {type: array, default: []}
  e: {enum: [a, b], default: a}`)
	for typed, want := range map[string]string{
		"s=1.10": `"1.10"`, "s= a=b ": `" a=b "`, "s=": `""`, `s="q"`: `"\"q\""`, "i=007": "7", "i= -3": "-3", "i=9007199254740993": "9007199254740993",
		"x=.5": "0.5", "b=TRUE": "true", `l=[1, "a"]`: `[1, "a"]`, "e=b": `"b"`, "i=1,000": "", "i=": "", "b=yes": "", "l=a,b": "",
	} {
		name, value, _ := strings.Cut(typed, "=")
		if got, err := f.ReadInput(name, value); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %s, %v", typed, got, err)
		}
	}
	if got, err := f.Inputs([]byte(`{"b": true, "s": "<"}`)); err != nil || string(got) != `{"s":"<","i":1,"x":0.5,"b":true,"l":[],"e":"a"}` {
		t.Errorf("got %s, %v", got, err)
	}
	for given, want := range map[string]string{
		``: `needs the input "s" (string: A tag)`, `[]`: "must be a JSON object", `{"s":"","other":1}`: `no input "other"`,
		`{"s":1}`: "at s:", `{"s":"","i":1.5}`: "at i:", `{"s":"","e":"c"}`: "at e:",
	} {
		if _, err := f.Inputs([]byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", given, err, want)
		}
	}
}

func TestAWorkerIsSentOnlyTheResultsThatItReads(t *testing.T) {
	f := mustParseFamily(t, afterPlan(`{run: [x], template: "{{ runs.a }}", env: {A: "a{{ last.plan.score }}${env.B}"}, cwd: "{{ inputs.text }}"}`, ""))
	if call, _ := f.Call("a"); !slices.Equal(call.Reads, []string{"plan"}) {
		t.Errorf("it reads %q", call.Reads)
	}
	got, err := f.Invocation("a", planned(`{"text":"sub"}`))
	if err != nil || got.Cwd != "sub" || !slices.Equal(got.Env["A"], file.Parts{"a", "7", "${env.B}"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	other := mustParseFamily(t, afterPlan(`{run: [x], env: {A: b}}`, ""))
	if keys := f.Roles[1].Runs.Differences(other.Roles[1].Runs); !slices.Equal(keys, []string{"cwd", "env"}) {
		t.Errorf("the files differ in %q", keys)
	}
}

func TestAPlaceholderThatStaysIsPointedOut(t *testing.T) {
	f := mustParseFamily(t, afterPlan(`{run: [x, "{{.Id}}", "{{ inputs.text }}"], prompt: "{{ item }}"}`, ""))
	if len(f.Warnings) != 2 || !strings.Contains(f.Warnings[0], `"env"`) || !strings.Contains(f.Warnings[1], `"template"`) || f.Roles[1].Argv[2] != "{{ inputs.text }}" {
		t.Errorf("got %q for %q", f.Warnings, f.Roles[1].Argv)
	}
}

func TestGraphOfGroups(t *testing.T) {
	f := mustParseFamily(t, `name: w
roles:
  fix: {each: "[1]", workflow: ./x.js}
  nap: {sleep: 2h}
  both: {all: [fix, nap]}
  tidy:
routes: {START: both, both: [{catch: timeout, fail: late}, {to: END}]}
finally: tidy`)
	want := `flowchart TD
    n0(["START"])
    n1[["both (all)"]]
    f1{{"fail#58; late"}}
    n2(["END"])
    n3[["fix (each #91;1#93;, workflow x.js)"]]
    n4[["nap (sleep 2h)"]]
    n5["tidy"]
    n0 --> n1
    n1 -.->|"catch timeout"| f1
    n1 --> n2
    n1 -.-|"member"| n3
    n1 -.-|"member"| n4
    n2 -.-|"finally"| n5
`
	if got := file.Mermaid(f.Graph()); got != want {
		t.Errorf("got\n%s", got)
	}
}

// FuzzTemplate holds that any text around a placeholder, and any value in it, arrives unchanged.
func FuzzTemplate(f *testing.F) {
	f.Add("Hello ", "{{ round }}", "!")
	f.Add("${", "env.HOME}", "}} '")
	f.Add("{{ {'a': '}}'} }}", "\"\\\n", "{{ r'''")
	f.Add("{{ last.plan.tasks.map(t, t.title) }}", "\x00", "{{ has(last.a.b) }}")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		if !utf8.ValidString(before + "|" + value + "|" + after) {
			t.Skip()
		}
		plain := !strings.Contains(before+"{", "{{") && !strings.Contains(after, "{{")
		flow, err := parseFamily(afterPlan("{template: "+text.JSON(before+"{{ inputs.text }}"+after)+"}", ""))
		var got string
		if err == nil {
			got, err = prompt(flow, planned(`{"text":`+text.JSON(value)+"}"))
		}
		if err != nil && (plain || !strings.HasPrefix(err.Error(), "w.yaml:6:")) {
			t.Fatalf("an error that is needless, or has no place: %v", err)
		} else if plain && got != before+value+after {
			t.Fatalf("got %q", got)
		}
	})
}
