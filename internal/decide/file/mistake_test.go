package file_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/validate"
)

// A sample has exactly one mistake.
type sample struct{ source, at, want string }

// shapeMistakes are those that the JSON Schema for editors finds too.
var shapeMistakes = []sample{
	{unattended("triggers: daily"), "5:11", "must be a list"},
	{unattended("triggers: [{prompt: p}]"), "5:12", `needs "cron"`},
	{unattended("triggers: [{corn: '0 7 * * *'}]"), "5:13", `(did you mean "cron"?)`},
	{unattended("triggers: [{cron: '0 7 * * *', webhook: github}]"), "5:12", "two triggers"},
	{unattended("triggers: [{cron: '0 0 7 * * *'}]"), "5:19", "five fields"},
	{unattended("triggers: [{cron: '0 7 * * *', if: 'true'}]"), "5:32", "only for a webhook"},
	{unattended("triggers: [{cron: '0 7 * * *', overlap: sometimes}]"), "5:41", "true or false"},
	{unattended("triggers: [{webhook: gitlab, secret: s}]"), "5:22", "unknown webhook"},
	{unattended("triggers: [{webhook: github}]"), "5:12", `no "secret"`},
	{unattended("triggers: [{webhook: github, secret: s, overlap: true}]"), "5:41", "only for a cron"},
	{unattended("notify: [{url: 'https://h'}]"), "5:10", `no "when"`},
	{unattended("notify: [{when: [faild], url: 'https://h'}]"), "5:18", `(did you mean "failed"?)`},
	{unattended("notify: [{when: [], url: 'https://h'}]"), "5:17", "must list"},
	{unattended("notify: [{when: failed, url: 'ftp://h'}]"), "5:30", "http://"},
	{unattended("notify: [{when: failed, url: 'https://h/${env.X}'}]"), "5:30", "one whole"},
	{"- a\n", "1:1", "is a list"},
	{"roles: {}\nroutes: {START: END}", "1:1", `no "name"`},
	{"naem: w\nroles: {}\nroutes: {START: END}", "1:1", `unknown key "naem" in the workflow (did you mean "name"?)`},
	{"name: ' '\nroles: {}\nroutes: {START: END}", "1:7", "empty"},
	{"name: w\nroles: [a]\nroutes: {START: a, a: END}", "2:8", "is a list"},
	{"name: w\nroles: {END: {}}\nroutes: {START: END}", "2:9", "reserved"},
	{"name: w\nroles: {__start__: {}}\nroutes: {START: END}", "2:9", "reserved"},
	{withRole("{}") + "maxRounds: 3", "5:1", "--max-rounds"},
	{withRole("claude"), "3:6", "must be a mapping"},
	{withRole("{atempts: 2}"), "3:7", `(did you mean "attempts"?)`},
	{withRole("{run: [x], agent: pi}"), "3:17", `both "run" and "agent"`},
	{withRole("{check: [x], human: true}"), "3:19", `both "check" and "human"`},
	{withRole("{run: go test}"), "3:12", "write [go, test]"},
	{withRole("{run: a | b}"), "3:12", `write [sh, -c, "a | b"]`},
	{withRole("{check: []}"), "3:14", "a program and its arguments"},
	{withRole("{run: ['']}"), "3:13", "name is empty"},
	{withRole("{run: [x, [y]]}"), "3:16", "must be text"},
	{withRole("{run: [x, null]}"), "3:16", "put it in quotes"},
	{withRole("{check: [x], meta: {a: string}}"), "3:19", "always {ok, exitCode}"},
	{withRole("{check: [x], prompt: p}"), "3:19", "reads no input"},
	{withRole("{run: [x], access: read}"), "3:17", "agent role only"},
	{withRole("{human: true, attempts: 2}"), "3:20", "until the answer fits"},
	{withRole("{human: Well?}"), "3:14", "goes in prompt"},
	{withRole("{agent: pi, access: ful}"), "3:26", `"full"`},
	{withRole("{agent: cluade}"), "3:14", `(did you mean "claude"?)`},
	{withRole("{agent: openai}"), "3:14", "openai:MODEL"},
	{withRole("{agent: 'codex:'}"), "3:14", "codex:MODEL"},
	{withRole("{agent: 'exec: '}"), "3:14", "needs a program"},
	{withRole("{http: 'https://h'}"), "3:13", "{url:"},
	{withRole("{http: {}}"), "3:13", `no "url"`},
	{withRole("{http: {url: 'ftp://h'}}"), "3:19", "http://"},
	{withRole("{http: {url: 'http://h', headers: {a b: c}}}"), "3:41", "name of a header"},
	{withRole("{attempts: 0}"), "3:17", "from 1"},
	{withRole("{attempts: 1.5}"), "3:17", "whole number"},
	{withRole("{attempts: many}"), "3:17", "whole number"},
	{withRole("{timeout: 30}"), "3:16", "write it as 30s or 30m"},
	{withRole("{timeout: 2 days}"), "3:16", "1h30m"},
	{withRole("{timeout: -1s}"), "3:16", "leave it out"},
	{withRole("{meta: [a]}"), "3:13", "each field"},
	{withRole("{meta: {a: bool}}"), "3:17", `(did you mean "boolean"?)`},
	{withRole("{meta: {a: [string]}}"), "3:17", "type: array"},
	{withRole("{meta: {a: {type: strng}}}"), "3:24", `(did you mean "string"?)`},
	{withRole("{meta: {a: {items: string}}}"), "3:25", "write {type: string}"},
	{withRole("{agent: []}"), "3:14", "is empty"},
	{withRole("{agent: [pi, cluade]}"), "3:19", `(did you mean "claude"?)`},
	{withRole("{pool: gpu}"), "3:7", "what plays it"},
	{withRole("{run: [x], pool: a b}"), "3:23", "cannot name a pool"},
	{withRole("{sees: a}"), "3:13", "a list of roles"},
	{withRole("{prompt: a, template: b}"), "3:7", `has a "template"`},
	{withRole("{check: [x], template: b}"), "3:19", "reads no input"},
	{withRole("{run: [x], env: [A]}"), "3:22", "each variable"},
	{withRole("{run: [x], env: {A-B: c}}"), "3:23", "name of a variable"},
	{withRole("{human: true, cwd: x}"), "3:20", "takes no worker"},
	{withRole("{http: {url: 'http://h', method: SEND}}"), "3:39", "unknown method"},
	{withRole("{all: []}"), "3:12", "no members"},
	{withRole("{concurrency: 2}"), "3:7", `"each"`},
	{withRole("{each: '[1]', concurrency: 0}"), "3:33", "from 1"},
	{withRole("{each: '[1]', tolerate: -1}"), "3:30", "from 0"},
	{withRole("{each: }"), "3:7", "is empty"},
	{withRole("{with: {a: 1}}"), "3:7", `"workflow"`},
	{withRole("{event: go, attempts: 2}"), "3:18", "only waits"},
	{withRole("{sleep: 10}"), "3:14", "10s or 10m"},
	{withRole("{sleep: 1d, timeout: 1h}"), "3:18", "only waits"},
	{withRole("{}") + "workspace: gti", "5:12", `"git"`},
	{withRole("{}") + "inputs: {n: int}", "5:13", `"integer"`},
	{withRole("{}") + "output: round", "5:9", "each field"},
	{withRoutes("{START: a, a: b, b: [{catch: error, to: a}, {to: END}]}"), "3:38", "unknown kind of failure"},
	{withRoutes("{START: a, a: b, b: [{catch: failed, to: END}]}"), "3:29", "only for failures"},
	{withRoutes("a"), "3:9", "START: coder"},
	{withRoutes("{a: b, b: END}"), "3:1", "no route from START"},
	{withRoutes("{START: a, a: b, b: END, END: a}"), "3:34", "nothing comes after END"},
	{withRoutes("{START: a, a: b, b: START}"), "3:29", "back to START"},
	{withRoutes("{START: a, a: b, b: []}"), "3:29", `"b" has no route`},
	{withRoutes("{START: a, a: b, b: [END]}"), "3:30", "{to: END}"},
	{withRoutes("{START: a, a: b, b: [{}]}"), "3:30", `needs "to"`},
	{withRoutes("{START: a, a: b, b: [{to: END, fail: x}]}"), "3:40", "both"},
	{withRoutes("{START: a, a: b, b: [{if: true, fail: ''}, {to: END}]}"), "3:47", "empty"},
	{withRoutes("{START: a, a: b, b: [{to: END, else: a}]}"), "3:40", `unknown key "else"`},
	{withRoutes("{START: a, a: b, b: [{if: round > 1, to: END}]}"), "3:31", "none may match"},
	{withRoutes("{START: a, a: b, b: [{to: END}, {to: a}]}"), "3:41", "never tried"},
}

var otherMistakes = []sample{
	{unattended("triggers: [{cron: '61 * * * *'}]"), "5:19", "minute, hour"},
	{unattended("triggers: [{cron: '0 0 30 2 *'}]"), "5:19", "day of month"},
	{unattended("triggers: [{cron: '@every 0s'}]"), "5:19", "at least 1s"},
	{unattended("triggers: [{cron: '0 7 * * *', timezone: Berlin}]"), "5:42", "Europe/Berlin"},
	{unattended("triggers: [{cron: '0 7 * * *', timezone: Local}]"), "5:42", "no time zone"},
	{unattended("triggers: [{cron: '0 7 * * *', with: {n: body.n}}]"), "5:42", `unknown name "body"`},
	{unattended("triggers: [{cron: '0 7 * * *', with: {n: time}}]"), "5:42", "integer"},
	{unattended("triggers: [{webhook: github, secret: s, with: {m: body.n}}]"), "5:48", `no input "m"`},
	{unattended("triggers: [{webhook: github, secret: s, if: event}]"), "5:45", "not boolean"},
	{unattended("triggers: [{webhook: github, secret: s, if: round > 1}]"), "5:45", `unknown name "round"`},
	{strings.Replace(unattended("triggers: [{webhook: github, secret: s}]"), ", default: 0", "", 1), "5:12", `input "n"`},
	{"", "1:1", "empty"},
	{"# nothing\n---\n", "1:1", "empty"},
	{withRole("{}") + "---\nname: v\n", "6:1", "second YAML document"},
	{withRole("{}") + "name: v\n", "5:1", `duplicate key "name", first given on line 1`},
	{"name: w\nroles:\n\ta: {}\n", "3:", "spaces, not tabs"},
	{"name: w\x00", "1:8", "control character"},
	{withRole("{run: [x, ${dir}/y]}"), "3:", "in quotes"},
	{withRole("\n    prompt: Say: yes"), "4:", "in quotes"},
	{withRole(`{run: ["C:\dir"]}`), "3:", "single quotes"},
	{withRole("{attempts:3}"), "3:7", "a space after the colon"},
	{"name:\u00a0w\nroles: {}\n", "2:6", "no-break spaces"},
	{"```yaml\n" + withRole("{}") + "```\n", "1:1", "Markdown fence"},
	{withRole(`{agent: "exec:a 'b"}`), "3:14", "not closed"},
	{withRole("*gone"), "3:6", "unknown anchor"},
	{withRole("{<<: 1}"), "3:7", "merges mappings"},
	{withRole(`{run: ["${dri}/x"]}`), "3:13", "only ${dir}"},
	{withRole(`{http: {url: "http://${HOST}"}}`), "3:19", "${env.NAME}"},
	{withRole("{meta: {a: {type: array, item: {}}}}"), "3:31", `(did you mean "items"?)`},
	{withRole("{meta: {a: {name: string}}}"), "3:18", "properties"},
	{withRole("{meta: {a: {minimum: low}}}"), "3:17", "not a valid JSON Schema"},
	{withRole("{meta: {a: {$ref: other.json}}}"), "3:17", "inside its own schema"},
	{withRole("{meta: {type: object, properties: {a: {}}}}"), "3:13", "not itself a JSON Schema"},
	{withRoutes("{START: a, a: b, b: end}"), "3:29", `unknown role "end" (did you mean "END"?)`},
	{withRoutes("{START: a, a: b, b: END, c: a}"), "3:34", `unknown role "c"`},
	{withRoutes("{START: a, a: [{if: meta.ok, to: END}, {to: b}]}"), "2:26", `role "b" has no route`},
	{withRoutes("{START: a, a: END, b: END}"), "2:26", `role "b" is unreachable`},
	{withRoutes("{START: a, a: b, b: {fail: x}}"), "3:1", "END is unreachable"},
	{withRoutes("{START: a, a: b, b: [{if: meta.ok, to: END}, {to: a}]}"), "3:35", `role "b" has no meta field "ok"; declare it`},
	{withRoutes("{START: [{if: meta.ok, to: END}, {to: a}], a: b, b: END}"), "3:23", `START has no meta field "ok"`},
	{withRoutes("\n  START: a\n  b: END\n  a:\n    - if: !meta.ok\n      to: b\n    - to: END"), "7:11", "in quotes"},
}

func TestMistakes(t *testing.T) {
	for _, c := range slices.Concat(shapeMistakes, otherMistakes) {
		_, err := file.Parse("w.yaml", c.source)
		if err == nil || strings.Contains(err.Error(), "\n") || !strings.HasPrefix(err.Error(), "w.yaml:"+c.at) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q\n got %v\nwant %s: ...%s", c.source, err, c.at, c.want)
		}
	}
}

func TestMistakesInJSON(t *testing.T) {
	for source, want := range map[string]string{
		"{\n\t\"name\": \"é\",\n}":               "w.json:3:1: not valid JSON",
		"{\n\t\"name\": \"w\"":                   "w.json:2:12: not valid JSON",
		"{}\n{}":                                 "w.json:2:1: not valid JSON",
		"{\n\t\"name\": \"é\", \"name\": \"v\"}": `w.json:2:15: duplicate key "name"`,
	} {
		if _, err := file.Parse("w.json", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	_, err := file.Parse("w.yaml", `name: w
routes:
  START: codr
  coder:
    - {if: meta.aproved || meta.dne, to: END}
    - {to: coder}
roles:
  coder: {timout: 1s, meta: {approved: boolean, done: boolean}}
`)
	want := `w.yaml:3:10: unknown role "codr" (did you mean "coder"?)
w.yaml:5:12: role "coder" has no meta field "aproved" (did you mean "approved"?)
w.yaml:5:12: role "coder" has no meta field "dne" (did you mean "done"?)
w.yaml:8:11: unknown key "timout" in role "coder" (did you mean "timeout"?)`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
}

func TestEditorSchemaAgreesWithTheReader(t *testing.T) {
	schema := read(t, "../../../schemas/workflow-file.schema.json")
	if err := validate.Check(schema); err != nil {
		t.Fatal(err)
	}
	validate := func(source string) error {
		if json.Valid([]byte(source)) {
			return validate.Validate(schema, source)
		}
		var value any
		if err := yaml.Unmarshal([]byte(source), &value); err != nil {
			t.Fatal(err)
		}
		text, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return validate.Validate(schema, string(text))
	}
	good := []string{
		read(t, "testdata/every-kind.yaml"), read(t, "testdata/every-kind.json"), branching, withCondition("meta.ok"),
		withRole("{run: [x], human: false, meta: {a: true}}"), withRole("{agent: 'exec:./a b', timeout: 1.5h}"),
		withRole("{agent: [pi, codex], session: true, sees: [], pool: p, cwd: x}") + "workspace: {setup: [npm, ci]}",
		withRole("{each: [1, 2], tolerate: 0, http: {url: 'http://h/{{ item }}', method: PUT, body: {a: [index]}}}"), withRole("{sleep: 1d12h}"),
		withRoutes("{START: a, a: {to: b}, b: END}") + "$schema: ./workflow-file.schema.json",
	}
	for _, block := range strings.Split(read(t, "../../../docs/workflow-files.md")+read(t, "../../../docs/groups.md"), "```yaml")[1:] {
		if source, _, _ := strings.Cut(block, "```"); strings.Contains(source, "\nname:") {
			good = append(good, source)
		}
	}
	for _, source := range good {
		mustParseFamily(t, source)
		if err := validate(source); err != nil {
			t.Errorf("the schema refuses\n%s\n%v", source, err)
		}
	}
	for _, c := range shapeMistakes {
		if validate(c.source) == nil {
			t.Errorf("the schema accepts\n%s", c.source)
		}
	}
}
