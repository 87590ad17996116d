package httpapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func TestPage(t *testing.T) {
	shared := newTab(t)
	for _, c := range []struct {
		name string
		run  func(*tab)
	}{
		{"sign in and use the keyboard", signInAndUseTheKeyboard}, // First, while there is no cookie and no thread.
		{"follow, answer, go back and fork", followAnswerGoBackAndFork},
		{"cancel, resume and reconnect", cancelResumeAndReconnect},
		{"a form from a schema", aFormFromASchema},
		{"an answer goes to one question", anAnswerGoesToOneQuestion},
		{"a lost reply makes no second thread", aLostReplyMakesNoSecondThread},
		{"the list keeps its place", theListKeepsItsPlace},
		{"a draft is kept, and its error is in sight", aDraftIsKept},
		{"a thread with no worker", aThreadWithNoWorker},
		{"a step says what it was given and why", aStepSaysWhy},
		{"a script's costs, questions and fork", aScriptsFigures},
		{"a live thread keeps its page", aLiveThreadKeepsItsPage},
		{"rights and authors", rightsAndAuthors},
		{"import", importAThread},
		{"a registered workflow, with groups, children and files", aRelease},
		{"a child's question, and a caught failure", aChildsQuestion},
		{"search", searchAndFilter},
		{"a backtest's report", aBacktestsReport},
		{"a fork warns of effects", aForkWarnsOfEffects},
		{"a live transcript", aLiveTranscript},
		{"pools", limitAPool},
		{"a diff of 50,000 lines", aLongDiff},
		{"hostile HTML", hostileHTML},
		{"3,000 steps and 2 MB", largeThreads},
		{"a long wait leaves room", aLongWaitLeavesRoom},
		{"graphs do not overlap", graphsDoNotOverlap},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(shared.in(t)) })
	}
}

func (b *tab) show(id string) { b.goTo("/threads/" + id) }

func followAnswerGoBackAndFork(b *tab) {
	id := b.post("", object{"file": review, "prompt": "slow"}).ID
	b.show(id)
	b.sees(".message .output", "reading the code")
	b.sees(".node[data-status=running]", "coder")
	b.replies <- "# Done\n\nIt is **small**."
	b.sees(".message strong", "small")
	b.click("[data-message='1'] button", "Raw")
	b.sees(".message pre", "It is **small**.")
	b.sees(".stats", "$0.25")

	b.sees(".answer strong", "ready")
	b.click(".answer label", "No")
	b.fill(".answer [name=content]", "name it better")
	b.click("button", "Send answer")
	b.sees(".why", "meta.approveddid not holdmeta.approvedfalse")
	b.replies <- "renamed"
	b.sees(".answer", "step 4")
	b.click(".answer label", "Yes")
	b.click("button", "Send answer")
	b.sees("h1 .badge", "completed")
	b.counts(".edge.untaken", 0)

	b.click(".message a", "step 3")
	b.sees(".drawer .why", "owner → coder")
	b.sees(".drawer .attempt", "reading the code")
	b.press(kb.Escape)
	b.until("location.search", "")

	b.eval("document.querySelector('input[type=range]').focus()")
	b.press(kb.ArrowLeft + kb.ArrowLeft)
	b.until("location.search", "?at=2")
	b.do(chromedp.Reload())
	b.counts("[data-message]", 3)
	b.counts(".edge.untaken", 1)

	b.click("button", "Fork from here")
	b.fill(".modal [name=meta]", `{"approved": "yes"}`)
	b.click(".modal button", "Fork")
	b.sees(".modal [role=alert]", "approved")
	b.fill(".modal [name=meta]", `{"approved": true, "n": 12345678901234567890}`)
	b.click(".modal button", "Fork")
	b.sees(".title", "fork of")
	b.sees(".chip", "12345678901234567890")
	if fork := b.stopped(b.thread(), schemas.Completed); fork.Parent != id || fork.Result.Text != "name it better" {
		b.t.Errorf("the fork is %+v", fork)
	}
	b.eval("history.back()")
	b.until("location.pathname + location.search", "/threads/"+id+"?at=2")
	b.click("button", "Back to now")
	b.counts("[data-message]", 5)
	b.eval("fetch(document.querySelector('a[download]').href).then(r => r.text()).then(text => { window.exported = text })")
	b.until("window.exported", b.send("GET", "/api/threads/"+id+"/export", nil).body)
}

func signInAndUseTheKeyboard(b *tab) {
	b.visit("/")
	b.sees("h1", "needs its token")
	b.until("document.querySelector('[role=alert]').textContent", "")
	b.fill("[name=token]", "mistyped\r")
	b.sees("[role=alert]", "token is wrong")
	b.until("location.search", "")
	b.visit("/?status=failed&token=stale")
	b.sees("[role=alert]", "token is wrong")
	b.until("location.search", "?status=failed")
	b.fill("[name=token]", token+"\r")
	b.sees(".empty", "No threads yet")
	b.until("location.search + document.cookie", "")

	b.press("n")
	b.fill(".modal [name=source]", review)
	b.press("\ttyped")
	b.click(".modal button", "Start")
	b.sees(".answer", "owner")
	first := b.thread()

	b.press("t")
	b.counts("tbody tr", 1)
	b.post("", object{"workflow": "compiled"})
	b.counts("tbody tr", 2)
	b.press("/VIE\r")
	b.until("location.search", "?workflow=VIE")
	b.counts("tbody tr", 1)
	b.goTo("/?limit=1")
	b.click("a", "Older")
	b.sees("tbody", first)
	b.press("j\r")
	b.sees(".message", "typed")
	b.rendered()
	b.press("jj\r")
	b.sees(".drawer h2", "step 1")
	b.press(kb.Escape)
	b.until("location.search", "")
	b.press("2")
	b.sees(".line[data-status=done]", "$0.25")
	b.press("j\r")
	b.until("location.search", "?tab=timeline&step=1")
	b.press(kb.Escape)
	b.until("location.search", "?tab=timeline")
	b.press("[")
	b.until("location.search", "?tab=timeline&at=0")
	b.press("w")
	b.sees("tbody tr", "coder")
	b.press("i")
	b.sees(".entry", "typed")
	b.press("j\r")
	b.sees(".answer", "ready")
	b.press("a ")
	b.press("\r")
	b.sees(".empty", "Your answer is recorded")
	b.stopped(first, schemas.Completed)
	b.press("?")
	b.fits("shortcuts")
}

func cancelResumeAndReconnect(b *tab) {
	id := b.post("", object{"file": review, "prompt": "slow", "limits": object{"maxRounds": 1}}).ID
	b.show(id)
	b.sees(".output", "reading the code")
	b.click(".title button", "Cancel")
	b.click(".modal button", "Cancel thread")
	b.sees("h1 .badge", "cancelled")
	b.click(".title button", "Resume")
	b.click(".modal button", "Resume")
	b.sees(".message .badge", "running")

	b.CloseClientConnections()
	b.replies <- "said while the page was away"
	b.sees(".message", "said while the page was away")
	b.sees(".notice", "limit of rounds")
	b.until("document.getElementById('connection').textContent", "")
	b.click(".title button", "Resume")
	b.fill(".modal [name=maxRounds]", "1\r")
	b.sees(".modal [role=alert]", "Rounds must be above 1")
	b.fits("resume")
	b.fill(".modal [name=maxRounds]", "7\r")
	b.sees(".stats", "1 / 7")

	b.fill(".answer [name=content]", "half typed")
	b.CloseClientConnections()
	b.sees("#connection", "Reconnecting")
	b.until("document.getElementById('connection').textContent", "")
	b.until("document.activeElement.value", "half typed")

	id = b.private()
	b.show(id)
	b.click(".answer label", "No")
	b.click("button", "Send answer")
	b.sees(".notice code", "rondo resume "+id)
	b.press("f")
	b.click(".modal button", "Fork")
	b.sees(".title", "fork of")
	b.sees(".notice code", "rondo resume "+b.thread())
}

func aFormFromASchema(b *tab) {
	id := b.post("", object{"script": `export const meta = { name: 'form', description: 'Asks' }
return await ask('Plan?', { schema: { type: 'object', required: ['size', 'count', 'files', 'owner', 'any'], properties: {
  size: { enum: ['small', 'large'] }, count: { type: 'integer' }, files: { type: 'array', items: { type: 'string' } },
  owner: { type: 'object', required: ['name'], properties: { name: { type: 'string', minLength: 2 } } }, any: true,
  urgent: { type: 'boolean' }, note: { type: 'string', default: 'none' }, tags: { type: 'array', items: { enum: ['ui', 'api'] } },
  deploy: { type: 'object', required: ['host'], properties: { host: { type: 'string' }, port: { type: 'integer', default: 80 } } } } } })`}).ID
	b.resize(phone)
	b.goTo("/inbox/" + id)
	b.fill("[name='meta.count']", "3.5")
	b.fill("[name='meta.files']", "a.go\nb.go\r")
	b.fill("[name='meta.owner.name']", "x")
	b.fill("[name='meta.any']", "[1")
	b.click("button", "Send answer")
	b.sees("[role=alert]", "Check size, count, owner.name, and any.")
	b.inSight(".problem", "Choose one.")
	b.sees(".problem", "Write a whole number")
	b.sees(".problem", "Write at least 2 characters.")
	b.sees(".problem", "This is not JSON.")
	b.fits("form")

	b.do(chromedp.Reload())
	b.holds("[name='meta.any']", "[1")
	b.click(".answer label", "large")
	b.fill("[name='meta.count']", "3")
	b.fill("[name='meta.any']", "[1]")
	b.fill("[name='meta.owner.name']", "ops")
	b.click(".answer label", "Yes")
	b.click(".answer button", "Clear")
	b.fill("[name='meta.note']", "")
	b.click(".answer label", "api")
	b.click("button", "Send answer")
	b.sees("h1 .badge", "completed")
	const want = `{"size":"large","count":3,"files":["a.go","b.go"],"owner":{"name":"ops"},"any":[1],"tags":["api"]}`
	if got := b.stopped(id, schemas.Completed).Result.Text; got != want {
		b.t.Errorf("the script was given %s", got)
	}
}

func anAnswerGoesToOneQuestion(b *tab) {
	b.reloadAfter()
	id := b.post("", object{"script": `export const meta = { name: 'four', description: 'Asks' }
return [await ask('First?'), await ask('Second?'), await ask('Third?'), await ask('Fourth?')]`}).ID
	b.show(id)
	b.fill(".answer [name=content]", "one")
	// The second click of a double click lands on the next form, as soon as that has the first one's place.
	// The page's clock stands still until then, so that a slow machine does not part the clicks.
	b.eval(`(now => { performance.now = () => now })(performance.now())`)
	b.eval(`new MutationObserver((_, observer) => {
		if (!document.querySelector('.answer')?.textContent.includes('step 2')) return
		observer.disconnect()
		document.querySelector('.answer [type=submit]').click()
	}).observe(document.querySelector('.answers'), { childList: true })`)
	b.click("button", "Send answer")
	b.sees(".answer [role=alert]", "nothing was sent")
	b.eval(`delete performance.now`)

	// Somebody else answers while this tab is typing, and then while its answer is on the way.
	b.fill(".answer [name=content]", "too slow")
	b.post("/"+id+"/answer", object{"step": 2, "content": "two"})
	b.sees(".answer [role=alert]", "Step 2 has already been answered by web. Your answer was not used")
	b.until("document.activeElement.value", "too slow")
	b.click("button", "Dismiss")
	b.sees(".answer:only-child", "Third?")
	b.fill(".answer [name=content]", "too late")
	b.eval(`(real => { window.fetch = async (url, options) => {
		if (url.includes('/answer')) await new Promise((resolve) => { window.release = resolve })
		return real(url, options)
	} })(fetch)`)
	b.click("button", "Send answer")
	b.post("/"+id+"/answer", object{"step": 3, "content": "three"})
	b.sees(".answer", "Fourth?")
	b.eval("release()")
	b.sees(".answer [role=alert]", "Step 3 has already been answered by web. Your answer was not used")

	b.post("/"+id+"/answer", object{"content": "four"})
	if got := b.stopped(id, schemas.Completed).Result.Text; got != `["one","two","three","four"]` {
		b.t.Errorf("the script was given %s", got)
	}
}

func aLostReplyMakesNoSecondThread(b *tab) {
	before := len(must(b.client.List(b.t.Context(), client.Filter{})))
	sendTwice := func(label string, threads int) {
		b.t.Helper()
		b.eval(`(real => { window.fetch = async (url, options) => {
			const response = await real(url, options)
			if (options.method !== 'POST' || !url.includes('/threads')) return response
			window.fetch = real
			throw new TypeError('the reply was lost')
		} })(fetch)`)
		b.click(".modal button", label)
		b.sees(".modal [role=alert]", "cannot be reached")
		b.click(".modal button", label)
		b.counts(".modal", 0)
		if all := must(b.client.List(b.t.Context(), client.Filter{})); len(all) != before+threads || all[0].ID != b.thread() {
			b.t.Fatalf("after %s the page shows %s, and the threads are %+v", label, b.thread(), all)
		}
	}
	b.goTo("/")
	for threads := 1; threads <= 2; threads++ { // Once a start has succeeded, the same one again is a new thread.
		b.press("tn")
		b.fill(".modal [name=source]", review)
		sendTwice("Start", threads)
	}
	b.sees(".answer", "owner")
	b.press("f")
	sendTwice("Fork", 3)
}

func hostileHTML(b *tab) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { b.t.Errorf("the page fetched %s", r.URL) }))
	defer other.Close()
	hostile := strings.ReplaceAll(`<img src="URL/img" onerror="window.ran=1"><script>window.ran=1</script><svg onload="window.ran=1">`+
		"\n\n![a](URL/markdown) [b](javascript:window.ran=1) <iframe src=URL/frame></iframe>\n\n<style>@import 'URL/css'</style>", "URL", other.URL)
	script := b.post("", object{"args": hostile, "script": fmt.Sprintf(`export const meta = { name: %q, description: 'Hostile' }
phase(args); log(args)
await agent(args, { label: args, extra: args })
await ask(args, { schema: { type: 'object', properties: { [args]: { enum: [args], description: args } } } })
throw new Error(args)`, hostile)}).ID
	b.stopped(script, schemas.Waiting)
	file := b.stopped(b.post("", object{"prompt": hostile, "file": strings.ReplaceAll(review, "owner", `"<img src=x>"`)}).ID, schemas.Waiting).ID

	harmless := func(path, selector string) {
		b.t.Helper()
		b.goTo(path)
		b.sees(selector, "<img src=")
		b.rendered()
		b.until("document.querySelectorAll('main :is(img, script, iframe, style, [onerror], [onload], [href^=java])').length", 0)
		b.until("window.ran", "undefined")
	}
	harmless("/", "tbody")
	harmless("/inbox", ".entry")
	harmless("/threads/"+file, ".graph")
	harmless("/threads/"+file+"?step=1", ".drawer .markdown")
	harmless("/threads/"+script, ".answer .markdown")
	harmless("/threads/"+script+"?step=1", ".drawer .code")
	b.post("/"+script+"/answer", object{"content": hostile, "meta": object{hostile: hostile}})
	b.stopped(script, schemas.Failed)
	harmless("/threads/"+script+"?tab=log", ".log")
	harmless("/threads/"+script+"?tab=messages", ".notice")
	b.sees(".markdown a", "[image] a")
}

// longThread stores a thread of that many steps, as a fork stores those that it keeps.
func (s *site) longThread(steps int) string {
	w := must(client.Parse("review.yaml", review))
	call, _ := w.File.Call("coder")
	tx := thread.New(store.NewID()).Begin(s.bus.Now().UnixMilli())
	tx.Create(w.Pin(), "long", schemas.Limits{MaxRounds: 2 * steps}, schemas.SharedRoute(schemas.KindFile, w.Name))
	for i := range steps {
		tx.Inherit(call, schemas.Inline(fmt.Sprint("result ", i+1)), schemas.Blob{})
	}
	tx.Cancel()
	must(store.New(s.bus).Append(s.t.Context(), tx))
	return tx.ID
}

func largeThreads(b *tab) {
	const small = "document.querySelectorAll('*').length < 6000"
	many := b.longThread(3000)
	b.goTo("/threads/" + many + "?tab=timeline")
	b.sees(".tabs a", "3,000")
	b.until(small, true)
	b.eval("scrollTo(0, document.documentElement.scrollHeight)")
	b.inSight("a.line", "3000")
	b.until(small, true)
	b.goTo("/threads/" + many + "?tab=messages&message=500")
	b.until("document.activeElement.dataset.message", 500)
	b.inSight(".message", "result 500")
	b.counts("[data-message]", 50)

	b.show(b.waiting(strings.Repeat("ten bytes\n", 200_000) + "the very end"))
	b.click("[data-message='1'] button", "Show all 2.0 MB")
	b.click(".long button", "Last")
	b.sees(".long", "the very end")
	b.until("document.body.textContent.length < 200000", true)
}

func aLongWaitLeavesRoom(b *tab) {
	b.goTo("/workflows")
	b.eval(`import('/static/thread/axis.js').then(({ timeAxis }) => {
		const day = 86400e3, axis = timeAxis([{ from: 0, to: 5000 }, { from: day, to: day + 5000 }], 0, day + 5000)
		window.places = [5000, day, day + 5000].map((time) => Math.round(axis.place(time) * 11)).concat(axis.since(1) - day)
	})`)
	b.until("window.places", "5,6,11,5000")
}

// graphsDoNotOverlap lays out seeded random graphs, with their cycles, self loops and twin edges.
func graphsDoNotOverlap(b *tab) {
	b.goTo("/workflows")
	b.eval(`import('/static/graph/layout.js').then(({ layout }) => {
		let seed = 1
		const random = (n) => { seed = (seed * 48271) % 2147483647; return seed % n }
		for (let round = 0; round < 100; round++) {
			const nodes = Array.from({ length: 2 + random(8) }, () => ({ width: 70 + random(90), height: 36 + 18 * random(4) }))
			const edge = (from, to) => ({ from, to, width: random(2) * (30 + random(120)) })
			const edges = nodes.slice(1).map((to, i) => edge(nodes[random(i + 1)], to))
			for (let i = random(10); i > 0; i--) edges.push(edge(nodes[random(nodes.length)], nodes[random(nodes.length)]))
			const size = layout(nodes, edges)
			const boxes = [...nodes, ...edges.filter((e) => e.width).map((e) => ({ x: e.at.x, y: e.at.y, width: e.width, height: 18 }))]
			const inside = (a) => a.x >= a.width / 2 && a.x + a.width / 2 <= size.width && a.y + a.height / 2 <= size.height
			const apart = (a, c) => a === c || 2 * Math.abs(a.x - c.x) >= a.width + c.width || 2 * Math.abs(a.y - c.y) >= a.height + c.height
			if (!boxes.every((a) => inside(a) && boxes.every((c) => apart(a, c))) || edges.some((e) => /NaN/.test(e.path))) return 'graph ' + round
		}
		return 'none'
	}).then((bad) => { window.bad = bad })`)
	b.until("window.bad", "none")
}
