package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// described calls a site by the description that it serves, and checks each exchange against that.
type described struct {
	*site
	document gjson.Result
	compiler *jsonschema.Compiler
	// pointers has each operation's place in the document, by its ID.
	pointers map[string][]string
	called   map[string]bool
}

func describe(s *site) *described {
	text := s.send("GET", "/api/openapi.json", nil).body
	d := &described{site: s, document: gjson.Parse(text), compiler: jsonschema.NewCompiler(), pointers: map[string][]string{}, called: map[string]bool{}}
	// The description lets answers grow. Today's must have no field that it lacks.
	strict := strings.ReplaceAll(text, `"required":[`, `"additionalProperties":false,"required":[`)
	if err := d.compiler.AddResource("urn:rondo", must(jsonschema.UnmarshalJSON(strings.NewReader(strict)))); err != nil {
		s.t.Fatal(err)
	}
	for path, item := range d.document.Get("paths").ForEach {
		for method, op := range item.ForEach {
			id := op.Get("operationId").Str
			if id == "" || d.pointers[id] != nil {
				s.t.Errorf("%s %s has no name of its own", method, path)
			}
			d.pointers[id] = []string{"paths", path.Str, method.Str}
		}
	}
	return d
}

func (d *described) at(pointer ...string) gjson.Result {
	found := d.document
	for _, key := range pointer {
		found = found.Get(gjson.Escape(key))
	}
	return found
}

func (d *described) fits(value string, pointer ...string) {
	d.t.Helper()
	location := "urn:rondo#"
	for _, key := range pointer {
		location += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	schema, err := d.compiler.Compile(location)
	if err == nil {
		err = schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(value))))
	}
	if err != nil {
		d.t.Errorf("%v: %v\nin %.1000s", pointer, err, value)
	}
}

// try makes a call with parameters given as name=value. Of a stream it reads the events up to
// its end if until is given, and else the first.
func (d *described) try(id string, body any, parameters ...string) reply {
	d.t.Helper()
	op := d.pointers[id]
	under := func(keys ...string) []string { return append(op[:3:3], keys...) }
	path, method, query := op[1], strings.ToUpper(op[2]), url.Values{}
	for _, p := range parameters {
		name, value, _ := strings.Cut(p, "=")
		switch d.at(op...).Get(`parameters.#(name=="` + name + `").in`).Str {
		case "path":
			path = strings.ReplaceAll(path, "{"+name+"}", value)
		case "query":
			query.Set(name, value)
		default:
			d.t.Errorf("%s has no parameter %q", id, name)
		}
	}
	if fields, ok := body.(object); ok {
		d.fits(string(must(json.Marshal(fields))), under("requestBody", "content", jsonType, "schema")...)
	}
	path, d.called[id] = path+"?"+query.Encode(), true
	if d.at(under("responses", "200", "content", eventStream)...).Exists() {
		stream, names := d.events(path), ""
		for names == "" || query.Has("until") && !strings.HasSuffix(names, "end") {
			var data json.RawMessage
			name := stream.next(&data)
			if name == "" {
				d.t.Fatalf("%s ended after %q", path, names)
			}
			d.fits(string(data), under("responses", "200", "content", eventStream, "x-events", name)...)
			names += " " + name
		}
		return reply{status: http.StatusOK, body: names}
	}
	r := d.send(method, path, body)
	answer := under("responses", strconv.Itoa(r.status))
	if r.status >= 400 {
		answer = []string{"components", "responses", "Error"}
	}
	media := r.header.Get("Content-Type")
	if answer = append(answer, "content", media, "schema"); !d.at(answer...).Exists() || r.status >= 500 {
		d.t.Errorf("%s answers %d with %s, which is not described: %.300s", id, r.status, media, r.body)
	} else if media == jsonType {
		d.fits(r.body, answer...)
	}
	return r
}

// do is try for a call that must succeed.
func (d *described) do(id string, body any, parameters ...string) string {
	d.t.Helper()
	r := d.try(id, body, parameters...)
	if r.status >= 300 {
		d.t.Fatalf("%s %v: %d %s", id, parameters, r.status, r.body)
	}
	return r.body
}

// readAll makes every GET that is described, so that a new route is checked without a line here.
func (d *described) readAll(values map[string]string) (all string) {
	d.t.Helper()
	for id, op := range d.pointers {
		if op[2] != "get" {
			continue
		}
		var parameters []string
		for _, name := range d.at(op...).Get(`parameters.#(in=="path")#.name`).Array() {
			parameters = append(parameters, name.Str+"="+cmp.Or(values[name.Str], "absent"))
		}
		all += d.try(id, nil, parameters...).body
	}
	return all
}

const shipping = `name: ship
workspace: git
inputs: {target: {type: string, default: staging}}
roles:
  coder: {}
  ci: {event: built, meta: {ok: boolean}}
  owner: {human: true, prompt: Ship it?}
routes: {START: coder, coder: ci, ci: [{if: meta.ok, to: owner}, {fail: broken}], owner: END}
output: {target: inputs.target}
triggers: [{webhook: github, secret: hush-hook}]
notify: [{when: failed, url: "http://127.0.0.1:1/hush-chat", secret: hush-notice}]
`

// startShipping starts a thread with files of its own, and returns once it waits for its event.
func startShipping(t *testing.T, s *site, w client.Workflow) string {
	worker := roleworkers.New(s.bus, roleworkers.Options{Workspace: schemas.WorkspaceGit, StateDir: t.TempDir()})
	worker.Role("ship", "coder", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		req.Record(schemas.Entry{Type: schemas.EntryText, Text: "adding a file"})
		return roleworkers.Response{Content: "added"}, os.WriteFile(filepath.Join(req.Dir, "new.txt"), []byte("fresh\n"), 0o600)
	}))
	testbus.Run(t, worker.Run)
	checkout := t.TempDir()
	for _, args := range []string{"init -q", "-c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first"} {
		git := exec.CommandContext(t.Context(), testenv.Need(t, "git"), strings.Fields(args)...)
		git.Dir, git.Env = checkout, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		must(git.Output())
	}
	return s.stopped(must(s.client.Start(t.Context(), w, "go", client.StartOptions{Cwd: checkout})), schemas.Waiting).ID
}

func TestTheHandlersDoAsDescribed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d, w := describe(s), must(client.Parse("ship.yaml", shipping))
	must(s.client.Register(t.Context(), w, client.RegisterOptions{}))
	id := startShipping(t, s, w)
	ship := "id=" + id
	has := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("want %s in %.1000s", want, got)
		}
	}
	refused := func(r reply) {
		t.Helper()
		if r.status != http.StatusBadRequest {
			t.Errorf("want a refusal, got %d %s", r.status, r.body)
		}
	}

	has(d.do("getChanges", nil, ship, "step=1"), "+fresh")
	has(d.do("getChanges", nil, ship, "stat=true"), "1 file changed")
	refused(d.try("getChanges", nil, ship, "step=0"))
	has(d.do("getTranscript", nil, ship, "n=1"), "adding a file")
	refused(d.try("getTranscript", nil, ship, "n=1", "from=nowhere"))
	d.do("tell", object{"text": "mind the tests"}, ship)
	refused(d.try("tell", object{}, ship))
	refused(d.try("send", object{"name": "built", "meta": object{"ok": "yes"}}, ship))
	for range 2 {
		d.do("send", object{"name": "built", "content": "green", "meta": object{"ok": true}, "key": "build-1"}, ship)
	}
	testenv.Until(t, "the question", func() bool { return len(must(s.client.Get(t.Context(), id)).Questions) > 0 })
	has(d.do("getThread", nil, ship, "brief=true", "last=2"), `"text":"mind the tests","by":"web"`)
	has(d.do("getMessage", nil, ship, "n=2"), "green")
	has(d.do("setLimit", object{"limit": 2}, "name=models"), `"limit":2`)
	has(d.do("renderMarkdown", object{"texts": []string{"*a*"}}), "em")
	seen := d.readAll(map[string]string{"id": id, "n": "3", "name": "ship"})

	d.do("answer", object{"step": 3, "content": "yes"}, ship)
	s.stopped(id, schemas.Completed)
	has(d.do("followThread", nil, ship, "until=stopped"), "snapshot end")
	backtest := gjson.Get(d.do("startBacktest", object{"workflow": "ship", "role": "coder", "allowEffects": true}), "id").Str
	testenv.Until(t, "the backtest", func() bool {
		return gjson.Get(d.do("getBacktest", nil, "backtest="+backtest), "status").Str != "running"
	})
	has(d.do("listThreads", nil, "search=green", "since=1d"), id)
	seen += d.readAll(map[string]string{"id": id, "n": "1", "name": "ship", "backtest": backtest})
	if has(seen, "RONDO_REDACTED"); strings.Contains(seen, "hush") {
		t.Errorf("a literal secret can be read: %.300s", seen[strings.Index(seen, "hush"):])
	}

	fork := "id=" + gjson.Get(d.do("fork", object{"at": 1, "key": "again"}, ship), "id").Str
	d.do("cancel", object{}, fork)
	d.do("resume", object{"limits": object{"maxRounds": 9}}, fork)
	export := d.do("exportThread", nil, ship)
	has(describe(newSite(t)).do("importThread", export), id)
	d.called["importThread"] = true

	script := gjson.Get(d.do("start", object{"script": fanOut, "args": 1, "workspace": "none"}), "id").Str
	s.stopped(script, schemas.Waiting)
	d.readAll(map[string]string{"id": script, "n": "1"})
	d.do("cancelStep", nil, "id="+script, "n=2")

	for _, r := range new(server).routes() {
		if !d.called[r.name] {
			t.Errorf("this test does not call %s %s", r.method, r.path)
		}
	}
}

func TestAChildsSecretsAreRegisteredButNotPinned(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t), t.TempDir()
	load := func(secret string) client.Workflow {
		for name, text := range map[string]string{
			"parent.yaml": "{name: parent, roles: {a: {workflow: ./child.yaml}}, routes: {START: a, a: END}}",
			"caller.js":   "export const meta = { name: 'caller', description: 'Calls' }\nreturn await workflow('./child.yaml')",
			"child.yaml":  fmt.Sprintf("{name: child, roles: {}, routes: {START: END}, triggers: [{webhook: github, secret: %s}]}", secret),
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return must(client.Load(filepath.Join(dir, "parent.yaml")))
	}
	for _, secret := range []string{"hush-1", "hush-2"} {
		if !must(s.client.Register(t.Context(), load(secret), client.RegisterOptions{})) {
			t.Error("a new secret is no new version")
		}
	}
	w, _, err := s.client.Registered(t.Context(), "parent", client.Limits{})
	if err != nil || w.Descendants()[0].File.Triggers[0].Secret != "hush-2" {
		t.Errorf("the registered file has lost its secret (%v)", err)
	}
	parent := s.stopped(s.post("", object{"workflow": "parent"}).ID, schemas.Completed)
	script := must(client.Load(filepath.Join(dir, "caller.js")))
	caller := s.stopped(must(s.client.Start(t.Context(), script, "", client.StartOptions{Workspace: "none"})), schemas.Completed)
	for _, id := range []string{parent.ID, parent.Steps[0].Child, caller.ID, caller.Steps[0].Child} {
		if export := s.send("GET", "/api/threads/"+id+"/export", nil).body; strings.Contains(export, "hush") || !strings.Contains(export, "RONDO_REDACTED") {
			t.Errorf("the export is %s", export)
		}
	}
}
