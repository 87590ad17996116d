package httpapi

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// newBrowser starts Chromium until the test ends.
func newBrowser(t testing.TB) context.Context {
	t.Helper()
	program := "chromium"
	for _, other := range []string{"chromium-browser", "google-chrome"} {
		if _, err := exec.LookPath(program); err != nil {
			program = other
		}
	}
	if _, err := exec.LookPath(program); err != nil {
		testenv.Missing(t, "chromium")
	}
	opts := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), opts...)
	t.Cleanup(release)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// A tab fails its test on any exception, and on anything that the page's policy had to block.
type tab struct {
	*site
	ctx    context.Context
	screen screen
}

func newTab(t testing.TB) *tab {
	t.Helper()
	s := newSite(t)
	ctx, closeTab := chromedp.NewContext(newBrowser(t))
	console := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				t.Errorf("the browser's console: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() { closeTab(); reading.Wait() })
	return &tab{site: s, ctx: ctx}
}

// in returns the tab for a part of its test. The parts share it, since a new one costs more than most of them.
func (b *tab) in(t testing.TB) *tab {
	part := &tab{site: new(*b.site), ctx: b.ctx}
	part.t = t
	part.resize(desktop)
	return part
}

// reloadAfter undoes, when the test ends, what it did to the page's globals and its sign-in.
func (b *tab) reloadAfter() { b.t.Cleanup(b.signIn) }

func (b *tab) signIn() {
	b.t.Helper()
	b.visit("/workflows?token=" + token)
	b.sees(".top", "")
}

type screen struct {
	name          string
	width, height int64
}

var desktop, laptop, phone = screen{"desktop", 1400, 1000}, screen{"laptop", 1366, 650}, screen{"phone", 390, 720}

func (b *tab) resize(to screen) {
	b.t.Helper()
	b.screen = to
	b.call(chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: to.width, Height: to.height, DeviceScaleFactor: 1}))
}

func (b *tab) call(_ any, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

var shots = flag.String("shots", "", "save a picture of each screen, in each size and theme, in this `folder`")

// fits checks, at the size of a desktop and of a phone, that what is shown needs no scrolling sideways.
func (b *tab) fits(name string) {
	b.t.Helper()
	defer b.resize(b.screen)
	for _, size := range []screen{desktop, phone} {
		b.resize(size)
		b.rendered()
		b.until(`[document.documentElement, ...document.querySelectorAll('dialog, .table, .review > aside')].
			filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + '.' + e.className)`, "")
		if *shots == "" {
			continue
		}
		for _, theme := range []string{"dark", "light"} {
			b.eval("document.documentElement.dataset.theme = " + strconv.Quote(theme))
			picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
			b.call(nil, os.MkdirAll(*shots, 0o700))
			b.call(nil, os.WriteFile(filepath.Join(*shots, name+"-"+size.name+"-"+theme+".png"), picture, 0o600))
		}
	}
}

// inSight waits until the middle of an element is on the screen, with nothing over it.
func (b *tab) inSight(selector, text string) {
	b.t.Helper()
	b.until(visible(selector, text)+`.some(e => { const r = e.getBoundingClientRect()
		return e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)) })`, true)
}

func (b *tab) holds(selector, want string) {
	b.t.Helper()
	b.until(visible(selector, "")+"[0]?.value", want)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.URL + path))
}

// goTo shows a path as a link in the page would, which is quicker than loading the page again.
func (b *tab) goTo(path string) {
	b.t.Helper()
	if b.eval("document.querySelector('.top') === null") == "true" {
		b.signIn()
	}
	b.eval("import('/static/core/route.js').then(({ go }) => go(" + strconv.Quote(path) + "))")
	b.until("location.pathname + location.search", path)
}

// press sends each character with its key, as a keyboard does. Package chromedp sends
// it apart, and then it is typed even if the page has taken the key.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		if len(events) == 3 {
			down.Text = events[1].Text
		}
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			b.call(chromedp.Call(b.ctx, input.DispatchKeyEvent, *event))
		}
	}
}

// eval returns the value of a JavaScript expression as text.
func (b *tab) eval(expression string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

// until waits for a JavaScript expression to have a value.
func (b *tab) until(expression string, want any) {
	b.t.Helper()
	if !testenv.Comes(func() bool { return b.eval(expression) == fmt.Sprint(want) }) {
		b.t.Fatalf("%s is %.300s, want %v; the page says:\n%.1500q", expression, b.eval(expression), want, b.eval("document.body.innerText"))
	}
}

// visible is an expression for the elements that match, can be seen, and hold the text.
func visible(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter(e => e.checkVisibility() && e.textContent.includes(%s))",
		strconv.Quote(selector), strconv.Quote(text))
}

func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(visible(selector, text)+".length > 0", true)
}

func (b *tab) counts(selector string, want int) {
	b.t.Helper()
	b.until(visible(selector, "")+".length", want)
}

// rendered waits for all data and Markdown.
func (b *tab) rendered() {
	b.t.Helper()
	b.until("document.querySelectorAll('[aria-busy]').length", 0)
}

// click uses the mouse, once nothing covers the element. It waits for the Markdown,
// which moves what is under it.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.until(`!document.querySelector('[aria-busy]') && `+visible(selector, text)+`.slice(0, 1).some(e => {
		e.scrollIntoView({block: 'center'})
		const r = e.getBoundingClientRect()
		window.at = [r.x + r.width / 2, r.y + r.height / 2]
		return e.contains(document.elementFromPoint(...at)) })`, true)
	at := b.eval("at")
	x, y, _ := strings.Cut(at, ",")
	b.do(chromedp.MouseClickXY(must(strconv.ParseFloat(x, 64)), must(strconv.ParseFloat(y, 64))))
}

// fill replaces what a field holds, and presses Enter if the text ends with that.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	b.eval("document.activeElement.select()")
	text, enter := strings.CutSuffix(text, kb.Enter)
	b.call(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))
	if enter {
		b.press(kb.Enter)
	}
}

// thread returns the ID of the thread that the page shows.
func (b *tab) thread() string { return strings.TrimPrefix(b.eval("location.pathname"), "/threads/") }
