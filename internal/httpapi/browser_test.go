package httpapi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// newBrowser starts Chromium until the test ends.
func newBrowser(t *testing.T) context.Context {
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
	ctx context.Context
}

func newTab(browser context.Context, t *testing.T) *tab {
	t.Helper()
	s := newSite(t)
	ctx, closeTab := chromedp.NewContext(browser)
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
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event); err != nil {
				b.t.Fatal(err)
			}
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
	for deadline := time.Now().Add(testenv.Patience); b.eval(expression) != fmt.Sprint(want); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s is %.300s, want %v; the page says:\n%.1500q", expression, b.eval(expression), want, b.eval("document.body.innerText"))
		}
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

// rendered waits for all Markdown. Until it comes its elements cannot be seen.
func (b *tab) rendered() {
	b.t.Helper()
	b.until("document.querySelectorAll('[aria-busy]').length", 0)
}

// click uses the mouse, so it fails to work on what is covered. It waits for the
// Markdown, which moves what is under it.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.sees(selector, text)
	b.rendered()
	at := b.eval("(e => { e.scrollIntoView({block: 'center'}); const r = e.getBoundingClientRect(); " +
		"return [r.x + r.width / 2, r.y + r.height / 2] })(" + visible(selector, text) + "[0])")
	x, y, _ := strings.Cut(at, ",")
	b.do(chromedp.MouseClickXY(must(strconv.ParseFloat(x, 64)), must(strconv.ParseFloat(y, 64))))
}

// fill replaces what a field holds, and presses Enter if the text ends with that.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	b.eval("document.activeElement.select()")
	text, enter := strings.CutSuffix(text, kb.Enter)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.t.Fatal(err)
	}
	if enter {
		b.press(kb.Enter)
	}
}

// thread returns the ID of the thread that the page shows.
func (b *tab) thread() string { return strings.TrimPrefix(b.eval("location.pathname"), "/threads/") }
