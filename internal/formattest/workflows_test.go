package formattest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const reviewFile = `name: review
roles:
  coder: {attempts: 2}
  owner:
    human: true
    prompt: Ship it?
    meta: {approved: boolean}
routes:
  START: coder
  coder: owner
  owner:
    - {if: meta.approved, to: END}
    - {to: coder}
`

const auditScript = `export const meta = { name: 'audit', description: 'Read each area, then ask' }
phase('Read')
const notes = await parallel(args.map(area => () => agent('Read ' + area, { label: area })))
log('read ' + notes.length)
await new Promise(done => setTimeout(done, 1))
const { approved } = await ask('Ship it?', { schema: { type: 'object', required: ['approved'] } })
return { notes, approved }
`

// The generator fails every attempt of preview.
const shipFile = `name: ship
inputs:
  areas: {type: array, items: {type: string}, default: [docs]}
roles:
  build: {each: inputs.areas, concurrency: 1, workflow: ./part.yaml, with: {area: item}}
  lint: {}
  test: {}
  checks: {all: [lint, test]}
  preview: {attempts: 1}
  ci: {event: ci-done, meta: {green: boolean}}
  tidy: {}
routes:
  START: build
  build: checks
  checks: preview
  preview:
    - {catch: failed, to: ci}
    - {to: ci}
  ci: END
finally: tidy
output:
  built: last.build.results
  green: last.ci.green
triggers:
  - {cron: "0 7 * * 1-5", timezone: Europe/Berlin, prompt: Ship the docs.}
`

const partFile = `name: part
inputs: {area: string}
roles:
  coder: {}
routes: {START: coder, coder: END}
output: {area: inputs.area}
`

const editFile = `name: edit
workspace: git
roles:
  coder: {}
  owner: {human: true, prompt: Go on, meta: {approved: boolean}}
  polish: {}
routes: {START: coder, coder: owner, owner: polish, polish: END}
`

const (
	shipInputs = `{"areas":["api","web"]}`
	note       = "Keep it short."
	workFile   = "work.txt"
)

var (
	green      = client.Event{Name: "ci-done", Content: "all passed", Meta: json.RawMessage(`{"green":true}`), Key: "run-1"}
	transcript = []schemas.Entry{
		{Type: schemas.EntryToolCall, Time: 1, ID: "call-1", Name: "append", Text: workFile},
		{Type: schemas.EntryToolResult, Time: 2, ID: "call-1", Text: "one line added"},
	}
)

// addLine is what a role does to the files of a workspace.
func addLine(dir, role string) error {
	path := filepath.Join(dir, workFile)
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(before, role+"\n"...), 0o644)
}

type Verdict struct {
	Approved bool `json:"approved"`
}

type Release struct {
	workflow.Of[Release]
	Coder workflow.Role[Release, struct{}] `role:"coder"`
	Owner workflow.Role[Release, Verdict]  `role:"owner,human" prompt:"Ship it?"`
}

var release = workflow.Declare[Release]("release")

func releaseRoutes(t *testing.T) *workflow.Definition {
	return must(release.Routes(
		release.Start.Then(release.Coder),
		release.Coder.Then(release.Owner),
		release.Owner.If(func(v Verdict, _ workflow.Turn) bool { return v.Approved }, release.End).Else(release.Coder),
	))(t)
}

// moderate runs the moderators of all three kinds of workflow.
func moderate(t *testing.T, b *bus.Bus) (stop func()) {
	shared := testbus.Run(t, moderator.New(b, moderator.Options{}).Run)
	compiled := testbus.Run(t, moderator.New(b, moderator.Options{Workflow: releaseRoutes(t)}).Run)
	return func() { shared(); compiled() }
}

func reply(role, prompt string) string { return fmt.Sprintf("%s is done with %q", role, prompt) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
