package client_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

func TestScriptForkKeepsEqualCallsInTheirPlaces(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	// The parent counts for a first. A fork has b's first result at once, so it counts for b first.
	w := l.script(`const lane = async p => { await agent(p); return await agent(p + ' got ' + await agent('count')) }
		return (await Promise.all([lane('a'), lane('b')])).join()`)
	const result = "re: a got call 3,re: b got call 4"
	l.breakOn("a")
	parent := l.run(w, "", client.StartOptions{Limits: client.Limits{Concurrency: 1}})
	l.wantResult(parent, result)
	l.breakOn("")
	l.bill()
	l.wantResult(l.fork(parent, client.ForkOptions{}), result)
	l.wantBill("a")

	// The places also last through a fork that takes only some of the results.
	partial := l.fork(parent, client.ForkOptions{With: l.script("return await agent('b')")})
	l.wantResult(l.fork(partial, client.ForkOptions{With: w}), result)
	l.wantBill("a")
}

func TestAThreadKeepsItsDialect(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	w := l.script("return String(await pipeline([null], () => 'ran') + '' || 'stopped')")
	saved, err := client.Parse(filepath.Join(".pi", "workflows", "audit.js"), w.Source)
	l.check(err)
	l.wantResult(l.run(w, "", client.StartOptions{}), "stopped")
	l.wantResult(l.run(&saved, "", client.StartOptions{}), "ran")
	l.wantResult(l.run(&saved, "", client.StartOptions{Dialect: schemas.DialectClaude}), "stopped")
	pi := l.run(w, "", client.StartOptions{Dialect: schemas.DialectPi})
	l.wantResult(l.fork(pi, client.ForkOptions{With: w}), "ran")
	_, err = l.Start(l.ctx, *w, "", client.StartOptions{Dialect: "node"})
	l.wantRefused(err, "choose claude or pi")
}

func TestAForkOfAThreadOfFormat1HasPisDialect(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	export, err := os.ReadFile("../internal/decide/script/testdata/format1/pi-and-surrogates.jsonl")
	l.check(err)
	id, err := l.Import(l.ctx, strings.NewReader(string(export)))
	parent := l.wait(id, err)
	l.wantResult(parent, `["\ufffd",["ok"]]`)
	l.wantResult(l.fork(parent, client.ForkOptions{}), `["\ufffd",["re: saw null"]]`)
}

func TestAForkCallsNoPathIfItsParentOrItsScriptMayNot(t *testing.T) {
	t.Parallel()
	l, dir := newLab(t), t.TempDir()
	l.check(os.WriteFile(filepath.Join(dir, "child.js"), []byte(l.script("return 'read'").Source), 0o600))
	local := l.script("return await workflow({ scriptPath: 'child.js' }).catch(() => 'refused')")
	posted := new(*local)
	posted.SavedOnly = true
	trusted, untrusted := l.run(local, "", client.StartOptions{Cwd: dir}), l.run(posted, "", client.StartOptions{Cwd: dir})
	l.wantResult(trusted, "read")
	l.wantResult(untrusted, "refused")
	l.wantResult(l.fork(untrusted, client.ForkOptions{With: local}), "refused")
	l.wantResult(l.fork(trusted, client.ForkOptions{With: posted}), "refused")
}

func TestARunningThreadWithAQuestionIsListedAsWaiting(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id, err := l.Start(l.ctx, *l.script(`const day = new Promise(done => setTimeout(done, 86_400_000))
		await Promise.race([ask('Object?', { schema: {} }), day]); await day`), "", client.StartOptions{})
	l.check(err)
	waiting := func() []client.Summary {
		list, err := l.List(l.ctx, client.Filter{Status: schemas.Waiting})
		l.check(err)
		return list
	}
	testenv.Until(t, "the question", func() bool { return len(waiting()) == 1 })
	l.wantSame("the entry", []any{waiting()[0].Status, waiting()[0].Questions}, []any{schemas.Running, []int{1}})
	l.check(l.Answer(l.ctx, id, client.Answer{Meta: json.RawMessage(`{"a":"\udc00"}`)}))
	l.wantSame("the list after the answer", waiting(), []client.Summary{})

	thread, err := l.Get(l.ctx, id)
	l.check(err)
	l.wantSame("the meta", string(thread.Messages[1].Meta), `{"a":"\ufffd"}`)
}
