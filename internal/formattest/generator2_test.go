package formattest

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/schemas"
)

// fillFormat2 adds what format 1 could not hold. It works in a scratch checkout, and names
// everything relative to that, so that no path of this machine is recorded.
func (g *generator) fillFormat2() {
	t, ctx := g.t, g.ctx
	testenv.Need(t, "git")
	project := t.TempDir()
	t.Chdir(project)
	g.private = append(g.private, project)
	check(t, os.WriteFile(workFile, []byte("first\n"), 0o644))
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", workFile}, {"commit", "--no-gpg-sign", "--no-verify", "-m", "Begin"}} {
		must(git.Repo{Dir: project}.AsRondo().Run(ctx, args...))(t)
	}
	g.fillWorkspaces()

	check(t, os.WriteFile("part.yaml", []byte(partFile), 0o644))
	check(t, os.WriteFile("ship.yaml", []byte(shipFile), 0o644))
	ship := must(client.Load("ship.yaml"))(t)
	g.fillGroups(ship)

	must(g.client.Register(ctx, ship, client.RegisterOptions{Limits: client.Limits{MaxCost: 50}}))(t)
	g.private = append(g.private, must(g.client.AddToken(ctx, "ci", client.CanAnswer))(t))
	check(t, g.client.SetLimit(ctx, "models", 3))
}

func (g *generator) fillWorkspaces() {
	edit := must(client.Parse("edit.yaml", editFile))(g.t)
	for name, key := range map[string]string{"edit-completed": "job-1", "edit-waiting": ""} {
		id := must(g.client.Start(g.ctx, edit, "add a line", client.StartOptions{Cwd: ".", Key: key}))(g.t)
		g.ids[name] = id
		g.work(id, succeeded)
		check(g.t, g.client.Tell(g.ctx, id, note))
	}
	g.finish(g.ids["edit-completed"])
}

func (g *generator) fillGroups(ship client.Workflow) {
	t, ctx := g.t, g.ctx
	start := func(name, key string) string {
		g.ids[name] = must(g.client.Start(ctx, ship, "ship it", client.StartOptions{Cwd: "/project", Key: key, Args: json.RawMessage(shipInputs)}))(t)
		return g.ids[name]
	}
	done := start("ship-completed", "job-1")
	g.work(done, succeeded)
	check(t, g.client.Send(ctx, done, green))
	g.work(done, succeeded)

	g.work(start("ship-waiting", ""), succeeded)

	running := start("ship-running", "") // Its first child is done, and the signal of its second stays in the queue.
	g.step(running, succeeded)
	second := g.await(running, func(s *thread.State) bool { return len(s.Children()) > 0 }).Children()[0]
	g.await(thread.ChildID(running, second), (*thread.State).Busy)

	for _, name := range []string{"ship-completed", "ship-waiting", "ship-running"} {
		for i, step := range must(g.store.Load(ctx, g.ids[name]))(t).Called() {
			g.ids[fmt.Sprint("part-", i+1, "-of-", name)] = thread.ChildID(g.ids[name], step)
		}
	}
}

// edit plays a role in a copy of the thread's files, and stores its change.
func (g *generator) edit(id, role string) *schemas.Change {
	t, ctx := g.t, g.ctx
	work := must(workspace.CacheIn(t.TempDir()).Open(ctx, id, must(g.store.ReadFiles(ctx, id))(t).Files, workspace.Setup{}))(t)
	defer work.Close()
	check(t, addLine(work.Dir, role))
	change := must(work.Record(ctx, role))(t)
	check(t, g.store.PutPacks(ctx, id, change.Blobs()...))
	return change
}

func (g *generator) transcript(id string) []schemas.Blob {
	var lines []byte
	for _, entry := range transcript {
		lines = append(lines, text.JSON(entry)+"\n"...)
	}
	return []schemas.Blob{must(g.store.PutTranscript(g.ctx, id, lines))(g.t)}
}
