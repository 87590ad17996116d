package formattest

import (
	"fmt"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/moderator"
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

// moderate runs the moderators of all three workflows.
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
