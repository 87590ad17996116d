package httpapi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func theListKeepsItsPlace(b *tab) {
	var ids []string
	for range 24 {
		id := b.post("", object{"workflow": "Listed"}).ID
		b.post("/"+id+"/cancel", nil)
		ids = append(ids, id)
	}
	b.resize(laptop)
	b.goTo("/")
	b.fill("[name=workflow]", "liste")
	b.click(".segments a", "cancelled")
	b.until("location.search", "?workflow=liste&status=cancelled")
	b.counts("tbody tr", 24)

	b.click("a[href$='"+ids[0]+"']", "")
	b.sees(".title", ids[0])
	b.eval("history.back()")
	b.until("document.activeElement.pathname", "/threads/"+ids[0])
	b.inSight("tbody tr", ids[0])

	// No frame has the rows of one filter under another.
	b.eval(`(window.stale = 0, window.watcher = new MutationObserver(() => {
		if (document.querySelector('.segments [aria-current]')?.textContent === 'failed') stale += document.querySelectorAll('tbody tr').length
	}), watcher.observe(document.body, { subtree: true, childList: true, attributes: true }))`)
	b.click(".segments a", "failed")
	b.sees(".empty", "No thread matches")
	b.until("(watcher.disconnect(), stale)", 0)

	b.goTo("/?workflow=Listed&limit=20")
	b.click("a", "Older")
	b.counts("tbody tr", 4)
	b.call(nil, b.client.Remove(b.t.Context(), ids[4]))
	b.call(nil, b.client.Remove(b.t.Context(), ids[3]))
	b.counts("tbody tr", 3)
}

func aDraftIsKept(b *tab) {
	const wrong = "name: draft\nroles: {a: {}}\nroutes: {START: b, a: c}"
	b.goTo("/workers")
	b.press("tn")
	b.fill(".modal [name=source]", wrong)
	b.press(kb.Escape)
	b.counts(".modal", 0)
	b.press("n")
	b.holds(".modal [name=source]", wrong)
	b.eval("history.back()")
	b.sees("h1", "Workers")
	b.counts(".modal", 0)
	b.press("n")
	b.holds(".modal [name=source]", wrong)
	for _, size := range []screen{phone, laptop} {
		b.resize(size)
		b.click(".modal button", "Start")
		b.inSight(".modal [role=alert]", "workflow.yaml:3")
		b.inSight(".modal button", "Start")
	}
	b.fits("new-thread")

	b.counts("[name=maxRounds]", 1)
	b.eval("document.querySelector('[name=kind]').focus()")
	b.press(kb.ArrowDown)
	b.counts("[name=maxAgents]", 1)
	b.counts("[name=maxRounds]", 0)
	b.click(".modal button", "Discard draft")
	b.holds(".modal [name=source]", "")
}

func aThreadWithNoWorker(b *tab) {
	const text = "name: unserved\nroles: {a: {run: [make]}}\nroutes: {START: a, a: END}\n"
	posted := b.post("", object{"file": text}).ID
	path := filepath.Join(b.t.TempDir(), "my flow.yaml")
	b.call(nil, os.WriteFile(path, []byte(text), 0o600))
	saved := must(b.client.Start(b.t.Context(), must(client.Load(path)), "", client.StartOptions{}))

	b.goTo("/")
	b.sees("tbody tr:first-child .badge", "stalled")
	b.sees("tbody tr:first-child", `No worker serves role "a"`)
	b.fits("list")
	b.show(saved)
	b.sees(".command code", "rondo worker '"+path+"'")
	b.show(posted)
	b.sees(".notice", "rondo worker FILE")
	b.fits("unserved")
	b.eval("fetch(document.querySelector('.notice a[download]').href).then(r => r.text()).then(text => { window.saved = text })")
	b.until("window.saved", text)
	b.post("/"+posted+"/cancel", nil)
	b.post("/"+saved+"/cancel", nil)
}

func aStepSaysWhy(b *tab) {
	id := b.stopped(b.post("", object{"file": `name: review
roles:
  lister: {human: true, meta: {files: {type: array, items: {type: string}}}}
  coder: {prompt: Mend the secrets.}
routes:
  START: lister
  lister: [{if: "'secret.env' in meta.files", to: coder}, {to: END}]
  coder: END
`}).ID, schemas.Waiting).ID
	b.post("/"+id+"/answer", object{"meta": object{"files": strings.Fields(strings.Repeat("internal/other.go ", 100) + "secret.env")}})
	b.show(id)
	b.sees(".chain .why .code", "secret.env")
	b.click(".message a", "step 2")
	b.inSight(".drawer .why mark", "secret.env")
	b.sees(".drawer section", "Mend the secrets.")
	b.fits("step")
}

func aScriptsFigures(b *tab) {
	id := b.stopped(b.post("", object{"script": `export const meta = { name: 'survey', description: 'Asks a lot' }
phase('Work')
await parallel([...Array(10).keys()].map(i => () => agent('item ' + i, { label: 'item ' + i })))
phase('Ask')
return await parallel([...Array(23).keys()].map(i => () => ask('Question ' + i + '?')))`}).ID, schemas.Waiting).ID
	b.show(id)
	b.counts(".answer", 23)
	b.sees(".stats", "$0.136")
	b.until(visible("a.line", "$0.0136")+".length", 10)
	b.sees(".overview", "Cost, up to $0.136")

	b.post("/"+id+"/steps/11/cancel", nil)
	b.counts(".answer", 22)
	b.press("f")
	b.sees(".modal", "runs again (1 cancelled, 22 unfinished)")
	b.counts("[name=maxRounds]", 0)
	b.fits("fork")
	b.press(kb.Escape)
	b.post("/"+id+"/cancel", nil)
	b.counts(".answer", 0)
	b.fits("script")
}

func aLiveThreadKeepsItsPage(b *tab) {
	const loop = "name: review\nroles: {coder: {}}\nroutes: {START: coder, coder: [{if: round < 99, to: coder}, {to: END}]}\n"
	id := b.stopped(b.post("", object{"file": loop, "prompt": "again", "limits": object{"maxRounds": 48}}).ID, schemas.Paused).ID
	if r := b.send("POST", "/api/threads/"+id+"/resume", object{"limits": object{"maxRounds": 47}}); r.status != 400 {
		b.t.Errorf("a limit below the round gave %d %s", r.status, r.body)
	}
	b.show(id)
	b.sees("h1 .badge", "paused · round limit")
	b.rendered()
	b.eval("document.querySelector('[data-message=\"30\"]').scrollIntoView({block: 'center'})")
	b.post("/"+id+"/resume", object{"limits": object{"maxRounds": 52}})
	b.sees(".newer", "3 newer messages")
	b.inSight("[data-message='30']", "again")
	b.click(".newer", "")
	b.counts("[data-message]", 3)
}

func rightsAndAuthors(b *tab) {
	b.reloadAfter()
	id := b.waiting("whose")
	signIn := func(name string, can client.Right) {
		b.visit(fmt.Sprintf("/threads/%s?token=%s", id, must(b.client.AddToken(b.t.Context(), name, can))))
		b.sees(".me", name)
		b.sees(".answer", "ready")
	}
	const acts = "[...document.querySelectorAll('main button')].map(e => e.textContent).filter(text => !/Raw|now/.test(text))"
	signIn("reader", client.CanRead)
	b.press("nf")
	b.until(acts, "")
	b.counts(".modal", 0)

	signIn("approver", client.CanAnswer)
	b.until(acts, "Send answer")
	b.click(".answer label", "No")
	b.click("button", "Send answer")
	b.sees("[data-message='2']", "by approver")

	signIn("operator", client.CanOperate)
	b.fill("[name=note]", "Keep it <b>small</b>.")
	b.click("button", "Tell")
	b.sees(".message", "Note from operator")
	b.sees(".message", "Keep it <b>small</b>.")
	b.holds("[name=note]", "")
	b.click(".title button", "Cancel")
	b.click(".modal button", "Cancel thread")
	b.sees(".notice", "Cancelled by operator")
	b.counts(".modal", 0)
	b.press("3")
	b.until("[...document.querySelectorAll('.act > :first-child')].map(e => e.textContent.trim())",
		"Started by web,Answered by approver step 2,Note added by operator,Cancelled by operator")
	b.fits("log")
}

func importAThread(b *tab) {
	id := b.waiting("from a file")
	b.post("/"+id+"/cancel", nil)
	export := b.send("GET", "/api/threads/"+id+"/export", nil).body
	b.call(nil, b.client.Remove(b.t.Context(), id))
	upload := func(text string) {
		path := filepath.Join(b.t.TempDir(), "thread.jsonl")
		b.call(nil, os.WriteFile(path, []byte(text), 0o600))
		b.do(chromedp.SetUploadFiles("[name=export]", []string{path}))
		b.click(".modal button", "Import")
	}
	b.goTo("/")
	b.click("button", "Import")
	upload("not an export")
	b.sees(".modal [role=alert]", "line 1")
	b.fits("import")
	upload(export)
	b.sees(".title", id)
	b.sees(".message", "from a file")
}
