package httpapi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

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

// writesFiles plays a role that writes the files that it is given.
func writesFiles(files func(*roleworkers.Request) map[string]string) play {
	return func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		for name, text := range files(req) {
			if err := os.WriteFile(filepath.Join(req.Dir, name), []byte(text), 0o600); err != nil {
				return roleworkers.Response{}, err
			}
		}
		return says("Done.", "{}")(ctx, req)
	}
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

// longDiff returns a waiting thread that has added 50,001 lines.
func (s *site) longDiff() string {
	s.serve(map[string]play{"large.coder": writesFiles(func(req *roleworkers.Request) map[string]string {
		files := map[string]string{"zz.txt": fmt.Sprint("round ", req.Round, "\n")}
		for i := range 20 {
			files[fmt.Sprintf("file%02d.txt", i)] = strings.Repeat(fmt.Sprintf("a line of file %d\n", i), 2500)
		}
		return files
	})})
	return s.stopped(s.post("", object{"file": strings.Replace(review, "review", "large", 1), "workspace": "git"}).ID, schemas.Waiting).ID
}

func aLongDiff(b *tab) {
	id := b.longDiff()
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
