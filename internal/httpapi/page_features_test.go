package httpapi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

type play = func(context.Context, *roleworkers.Request) (roleworkers.Response, error)

// serve runs a worker for roles named WORKFLOW.ROLE until the test ends. Its folder is a new git repository.
func (s *site) serve(roles map[string]play) {
	s.t.Chdir(s.t.TempDir())
	must(0, os.WriteFile("README.md", []byte("# Shop\n\nIt sells things.\n"), 0o600))
	for _, line := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.test commit -qm First"} {
		must(exec.CommandContext(s.t.Context(), "git", strings.Fields(line)...).Output())
	}
	worker := roleworkers.New(s.bus, roleworkers.Options{Workspace: schemas.WorkspaceGit, StateDir: s.t.TempDir()})
	for name, h := range roles {
		flow, role, _ := strings.Cut(name, ".")
		worker.Role(flow, role, roleworkers.HandlerFunc(h))
	}
	testbus.Run(s.t, worker.Run)
	s.t.Cleanup(worker.Abort)
}

func says(content, meta string) play {
	return func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{Content: content, Meta: []byte(meta), Usage: workflow.Usage{InputTokens: 8400, OutputTokens: 610, CostUSD: 0.125}}, nil
	}
}

// writes plays a role that writes the files that it is given.
func writes(files func(*roleworkers.Request) map[string]string) play {
	return func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		for name, text := range files(req) {
			if err := os.WriteFile(filepath.Join(req.Dir, name), []byte(text), 0o600); err != nil {
				return roleworkers.Response{}, err
			}
		}
		return says("Done.", "{}")(ctx, req)
	}
}

func aRelease(b *tab) {
	must(b.client.Register(b.t.Context(), must(client.Load("testdata/release.yaml")), client.Limits{}))
	b.serve(map[string]play{
		"release.plan":     says("Two things are left.", `{"tasks": ["cart", "größe <b>"]}`),
		"release.security": says("Nothing found.", `{"ok": true}`),
		"release.tests":    says("All pass.", `{"ok": true}`),
		"release.tidy":     says("Tidied.", "{}"),
		"fix.coder": writes(func(req *roleworkers.Request) map[string]string {
			task := gjson.GetBytes(req.Inputs, "task").Str
			if task == "cart" {
				return map[string]string{"README.md": "# Shop\n\nIt has a cart.\n", "logo.png": "\x00\x01"}
			}
			return map[string]string{"größe.html": "<img src=x onerror=\"window.ran=1\">\nif admin \u202e{\n"}
		}),
	})
	b.goTo("/workflows")
	b.sees("tbody", "github webhook")
	b.fits("workflows")
	b.click("tbody a", "release")
	b.sees("[aria-label=Triggers]", "POST /hooks/release")
	b.sees(".node .row", "security")
	b.holds("[name='inputs.rounds']", "3")
	b.click(".start button", "Start")
	b.sees(".problem", "Fill this in.")
	b.fill("[name='inputs.version']", "1.4.0")
	b.click(".start button", "Start")

	b.sees(".answer", "Ship")
	id := b.thread()
	b.sees(".chip", `version"1.4.0"`)
	b.sees(".node .row[data-status=done]", "tests")
	b.sees(".node .row", "each last.plan.tasks")
	b.fits("thread")
	b.press("2")
	b.until("[...document.querySelectorAll('a.line .name')].map(e => e.style.getPropertyValue('--depth') + e.querySelector('b').textContent)",
		"0plan,0build,1build[0],1build[1],0reviews,1security,1tests,0owner")
	b.sees(".overview", "Cost, up to $0.625")
	b.click("a.line", "plan")
	b.sees(".drawer", "List the work for 1.4.0.")
	b.press(kb.Escape)
	b.click("a.line", "build[0]")
	b.click(".drawer .tabs a", "changes")
	b.counts(".drawer .diff-file", 2)
	b.sees(".drawer .diff-file", "logo.pngnew · binary")
	b.fits("step-changes")
	b.click(".drawer .tabs a", "summary")
	b.click(".drawer .facts a[href^='/threads/']:not(.step)", "")
	b.sees(".title", "called by")

	b.resize(phone)
	b.goTo("/inbox")
	b.fits("inbox")
	b.click(".entry", "release")
	b.inSight(".answer strong", "this change")
	b.sees(".diff-file", "größe.html")
	b.sees(".diff-line.removed", "It sells things.")
	b.sees(".diff-line.added", "<img src=x")
	b.sees(".diff-line mark", "U+202E")
	b.counts("main img", 0)
	b.fits("review")
	b.eval("scrollTo(0, document.documentElement.scrollHeight)")
	b.click(".to-form", "")
	b.click(".answer label", "Yes")
	b.click("button", "Send answer")
	b.sees(".empty", "Your answer is recorded")
	b.click("a", "Whole thread")
	b.click(".answer summary", "Send it from here")
	b.click(".answer label", "Yes")
	b.fits("event")
	b.click("button", "Send event")
	b.sees(".message", "Outputtasks2")
	b.click(".tabs a", "graph")
	b.sees(".edge.taken", "finally")
	b.sees(".edge.untaken", "catch timeout")
	b.fits("graph")
	b.click(".tabs a", "timeline")
	b.fits("timeline")

	b.goTo("/workflows/release")
	b.sees("[aria-label=Threads]", id)
	b.fits("workflow")
}

func aLiveTranscript(b *tab) {
	entries := make(chan schemas.Entry, 64)
	b.serve(map[string]play{"talk.agent": func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		for {
			select {
			case <-ctx.Done():
				return roleworkers.Response{}, ctx.Err()
			case entry, more := <-entries:
				if !more {
					return says("Finished.", "{}")(ctx, req)
				}
				req.Record(entry)
			}
		}
	}})
	b.show(b.post("", object{"file": "name: talk\nroles: {agent: {}}\nroutes: {START: agent, agent: END}"}).ID)
	b.click(".message a", "transcript")
	entries <- schemas.Entry{Type: schemas.EntryText, Text: "I will **look** first."}
	entries <- schemas.Entry{Type: schemas.EntryToolCall, ID: "1", Name: "Bash", Text: `{"command":"cat index.html"}`}
	b.click(".said summary", "Bash")
	entries <- schemas.Entry{Type: schemas.EntryToolResult, ID: "1", Text: "<script>window.ran=1</script>", Failed: true}
	entries <- schemas.Entry{Type: schemas.EntryModelCall, Name: "sonnet", Usage: schemas.Usage{InputTokens: 5200, OutputTokens: 80, CostUSD: 0.0168}}
	b.sees(".said [data-status=failed] .code", "<script>window.ran=1</script>")
	b.sees(".said strong", "look")
	b.sees(".said", "$0.0168")
	b.fits("transcript")

	for i := range 60 {
		entries <- schemas.Entry{Type: schemas.EntryNotice, Text: fmt.Sprint("notice ", i)}
	}
	b.inSight(".said", "notice 59")
	b.eval("document.querySelector('.drawer').scrollTo(0, 0)")
	close(entries)
	b.sees(".drawer h2", "done")
	b.until("document.querySelector('.transcript').lastChild.matches('p')", false)
	b.inSight(".said strong", "look")
}

func limitAPool(b *tab) {
	b.goTo("/workers")
	b.click("button", "Limit a pool")
	b.fill("[name=pool]", "claude")
	b.fill("[name=limit]", "4\r")
	b.sees("[aria-label=Pools] tr", "0 of 4 slots")
	b.fits("workers")
	b.click("[aria-label=Pools] td button", "Set limit")
	b.fill("[name=limit]", "\r")
	b.sees("[aria-label=Pools]", "No pool is limited")
}

func aLongDiff(b *tab) {
	b.serve(map[string]play{"large.coder": writes(func(req *roleworkers.Request) map[string]string {
		files := map[string]string{"zz.txt": fmt.Sprint("round ", req.Round, "\n")}
		for i := range 20 {
			files[fmt.Sprintf("file%02d.txt", i)] = strings.Repeat(fmt.Sprintf("a line of file %d\n", i), 2500)
		}
		return files
	})})
	id := b.stopped(b.post("", object{"file": strings.Replace(review, "review", "large", 1), "workspace": "git"}).ID, schemas.Waiting).ID
	b.goTo("/inbox/" + id)
	b.click(".files summary", "21 files changed +50,001")
	b.fill(".files input", "FILE13")
	b.click(".files button", "file13.txt")
	b.inSight(".diff-file", "file13.txt")
	b.inSight(".diff-line", "a line of file 13")
	b.inSight(".answer button", "Send answer")
	b.until("document.querySelectorAll('.diff-line').length < 1000", true)
	b.press("j")
	b.inSight(".diff-file:focus", "file14.txt")
	b.press("\r")
	b.inSight(".diff-file", "file15.txt")

	b.post("/"+id+"/answer", object{"meta": object{"approved": false}})
	b.click(".outdated button", "Show the new diff")
	b.counts(".outdated", 0)
	b.eval("scrollTo(0, document.documentElement.scrollHeight)")
	b.sees(".diff-line", "round 2")
}
