package httpapi

import (
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
)

func aRelease(b *tab) {
	must(b.client.Register(b.t.Context(), must(client.Load("testdata/release.yaml")), client.RegisterOptions{}))
	b.serve(map[string]play{
		"release.plan":     says("Two things are left.", `{"tasks": ["cart", "größe <b>"]}`),
		"release.security": says("Nothing found.", `{"ok": true}`),
		"release.tests":    says("All pass.", `{"ok": true}`),
		"release.tidy":     says("Tidied.", "{}"),
		"fix.coder": writesFiles(func(req *roleworkers.Request) map[string]string {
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
	b.sees("[aria-label=Stats]", "1 thread · 1 completed · $0.75")
	b.sees(".edge.taken", "meta.approved · 1×")
	b.sees(".node .row", "1 result")
	b.sees("[aria-label=Roles] tr", "security")
	b.fits("workflow")
}

func aChildsQuestion(b *tab) {
	dir := b.t.TempDir()
	for name, text := range map[string]string{"review.yaml": review, "caller.yaml": `name: caller
roles:
  slow: {event: never, timeout: 1ms}
  check: {workflow: ./review.yaml}
routes:
  START: slow
  slow: [{catch: timeout, to: check}, {to: END}]
  check: END
`} {
		b.call(nil, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	id := must(b.client.Start(b.t.Context(), must(client.Load(filepath.Join(dir, "caller.yaml"))), "nested", client.StartOptions{}))
	b.show(id)
	b.sees("[data-message='1'] .badge", "failed, and caught")
	b.sees(".edge.latest", "catch timeout")
	b.sees(".notice", "1 child thread waits")
	b.fits("caller")
	b.goTo("/inbox/" + id)
	b.click(".notice a", "check")
	b.click(".answer label", "Yes")
	b.click("button", "Send answer")
	b.sees("h1 .badge", "completed")
	b.click(".title p a", "")
	b.sees(".title", id)
	b.sees("h1 .badge", "completed")
}
