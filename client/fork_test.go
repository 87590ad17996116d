package client_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func TestForkPaysOnlyForLaterRounds(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.file(), "a flag", client.StartOptions{Key: "job"})
	l.bill()

	whole := l.fork(parent, client.ForkOptions{})
	l.wantBill()
	l.wantSame("a whole fork's messages", whole.Messages, parent.Messages)
	l.wantSame("its decisions", whole.Decisions, parent.Decisions)

	half := l.fork(parent, client.ForkOptions{At: new(2), Content: new("try harder")})
	l.wantBill("coder 2", "reviewer 3")
	l.wantSame("the replaced result", []any{half.Parent, half.Messages[2].Content, half.Messages[2].Meta},
		[]any{parent.ID, "try harder", parent.Messages[2].Meta})

	approved := l.fork(half, client.ForkOptions{At: new(2), Meta: json.RawMessage(`{"approved": true}`)})
	l.wantBill()
	l.wantResult(approved, "try harder")

	fresh := l.fork(parent, client.ForkOptions{At: new(0), Content: new("a test")})
	l.wantBill("coder 0", "coder 2", "reviewer 1", "reviewer 3")
	l.wantSame("the first draft", fresh.Messages[1].Content, "draft 0 of a test")

	l.wantSame("the keys", []string{parent.Start.Key, whole.Start.Key}, []string{"job", ""})
}

func TestForksWithOneKeyAreOneThread(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.file(), "a flag", client.StartOptions{Key: "job"})
	l.bill()
	opts := client.ForkOptions{At: new(2), Key: "job"}
	var ids [3]string
	var forking errgroup.Group
	for i := range ids {
		forking.Go(func() (err error) {
			ids[i], err = l.Fork(l.ctx, parent.ID, opts)
			return err
		})
	}
	l.check(forking.Wait())
	fork := l.wait(ids[0], nil)
	l.wantSame("the IDs", []string{ids[1], ids[2], l.fork(parent, opts).ID}, []string{fork.ID, fork.ID, fork.ID})
	l.wantBill("coder 2", "reviewer 3")
	l.wantSame("the parents", []string{fork.Parent, l.fork(fork, opts).Parent}, []string{parent.ID, fork.ID})
}

func TestForkRefusesWhatDoesNotSuit(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.file(), "a flag", client.StartOptions{})
	for words, opts := range map[string]client.ForkOptions{
		"no round 5; its rounds are 0 to 4": {At: new(5)},
		"no round -1":                       {At: new(-1)},
		"no meta to replace":                {At: new(0), Meta: json.RawMessage(`{}`)},
		"does not fit its schema":           {Meta: json.RawMessage(`{"approved": "yes"}`)},
		"not JSON":                          {Meta: json.RawMessage(`{`)},
		"a script cannot take its place":    {With: l.script("return 1")},
		`has no role "reviewer"`:            {With: l.file("reviewer", "critic")},
		"give meta that fits review.yaml":   {With: l.file("approved: boolean", "approved: boolean, score: number")},
		"above zero":                        {Limits: client.Limits{MaxRounds: -1}},
	} {
		_, err := l.Fork(l.ctx, parent.ID, opts)
		l.wantRefused(err, words)
	}
	threads, err := l.List(l.ctx, client.Filter{})
	l.check(err)
	l.wantSame("threads", len(threads), 1)
}

func TestForkWithAnotherFile(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.file(), "a flag", client.StartOptions{})
	l.bill()
	// The new file need not know a role that spoke before the last.
	fork := l.fork(parent, client.ForkOptions{At: new(2), With: l.file("coder", "writer", "meta.approved", "round >= 2")})
	l.wantResult(fork, "read")
	l.wantBill()
	edges, err := l.Graph(l.ctx, fork.ID)
	l.check(err)
	l.wantSame("the graph", edges, []schemas.Edge{
		{From: schemas.START, To: "writer"}, {From: "writer", To: "reviewer"},
		{From: "reviewer", To: schemas.END, Condition: "round >= 2"}, {From: "reviewer", To: "writer"},
	})
}

func TestForkInheritsRaisedLimits(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.file("meta.approved", "round >= 26"), "a flag", client.StartOptions{})
	l.wantSame("a fork at the limit", l.fork(parent, client.ForkOptions{}).Reason, schemas.ReasonMaxRounds)
	l.wantSame("one with a higher limit", l.fork(parent, client.ForkOptions{Limits: client.Limits{MaxRounds: 30}}).Round, 26)

	parent = l.wait(parent.ID, l.Resume(l.ctx, parent.ID, client.ResumeOptions{Limits: client.Limits{MaxRounds: 40}}))
	l.bill()
	l.wantResult(l.fork(parent, client.ForkOptions{At: new(25)}), "read")
	l.wantBill("reviewer 25")
}

func TestForkOutlivesItsParent(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	large := strings.Repeat("né ", 300_000)
	parent := l.run(l.file("name:", "# "+large[:100_000]+"\nname:"), large, client.StartOptions{})
	fork := l.fork(parent, client.ForkOptions{})
	l.check(l.Remove(l.ctx, parent.ID))
	l.wantSame("the messages", l.fork(fork, client.ForkOptions{}).Messages, parent.Messages)
}

func TestScriptForkPaysOnlyForWhatFailedOrChanged(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const body = `const twice = [await agent('count'), await agent('count')]
		const all = await parallel(['a', 'b'].map(p => () => agent(p + args)))
		return [...twice, ...all, await ask('Well?'), await agent('sum', { label: 'one' })].join()`
	l.breakOn("b!")
	parent := l.run(l.script(body), "!", client.StartOptions{})
	parent = l.wait(parent.ID, l.Answer(l.ctx, parent.ID, client.Answer{Content: "yes"}))
	l.wantResult(parent, "call 1,call 2,re: a!,,yes,re: sum")
	l.breakOn("")
	l.bill()

	mended := l.fork(parent, client.ForkOptions{With: l.script(strings.Replace(body, "'one'", "'two'", 1))})
	l.wantResult(mended, "call 1,call 2,re: a!,re: b!,yes,re: sum")
	l.wantBill("b!")

	// This fork takes none of its results, and still passes them all on.
	idle := l.fork(mended, client.ForkOptions{With: l.script("return 'nothing'")})
	l.wantResult(l.fork(idle, client.ForkOptions{With: l.script(body)}), mended.Result.Text)
	l.wantBill()

	l.fork(mended, client.ForkOptions{With: l.script(strings.Replace(body, "label: 'one'", "model: 'big'", 1))})
	l.wantBill("sum")

	edited := l.fork(mended, client.ForkOptions{At: new(2), Content: new("edited"), With: l.script(
		"return [await agent('count'), await agent('count'), await agent('a!')].join()")})
	l.wantResult(edited, "call 1,edited,re: a!")
	l.wantBill("a!")
}

func TestScriptForkKeepsArgsFolderAndChildren(t *testing.T) {
	t.Parallel()
	l, dir := newLab(t), t.TempDir()
	child := filepath.Join(dir, "child.js")
	l.check(os.WriteFile(child, []byte(l.script("return await agent('child ' + args)").Source), 0o600))
	w := l.script("return cwd + ' ' + await workflow({ scriptPath: 'child' + '.js' }, args)")
	parent := l.run(w, "one", client.StartOptions{Cwd: dir})
	given := l.run(w, "", client.StartOptions{Cwd: dir, Args: json.RawMessage("7")})
	l.check(os.Remove(child))
	l.bill()

	l.wantResult(l.fork(given, client.ForkOptions{}), dir+" re: child 7")
	l.wantResult(l.fork(parent, client.ForkOptions{At: new(0), Content: new("two")}), dir+" re: child two")
	l.wantBill("child two")
	_, err := l.Fork(l.ctx, given.ID, client.ForkOptions{At: new(0), Content: new("two")})
	l.wantRefused(err, "was given args")
}

func TestScriptForkOfAThreadThatRanOutOfBudget(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.run(l.script("return [await agent('first'), await agent('second')].join()"), "", client.StartOptions{Limits: client.Limits{Budget: 1}})
	l.wantSame("the reason", parent.Reason, schemas.ReasonBudget)
	l.bill()
	l.wantResult(l.fork(parent, client.ForkOptions{}), "re: first,re: second")
	l.wantBill("second")
}
