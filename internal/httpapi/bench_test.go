package httpapi

import (
	"testing"

	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
)

// BenchmarkPage opens the largest views. Beside the whole wait, it reports the CPU time of the page's own thread.
func BenchmarkPage(b *testing.B) {
	shared := newTab(b)
	long, diff := shared.longThread(10_000), shared.longDiff()
	for _, c := range []struct{ name, path, selector string }{
		{"messages of 10,000 steps", "/threads/" + long, ".message"},
		{"timeline of 10,000 steps", "/threads/" + long + "?tab=timeline", "a.line"},
		{"diff of 50,000 lines", "/inbox/" + diff, ".diff-line"},
	} {
		b.Run(c.name, func(b *testing.B) {
			page := shared.in(b)
			page.goTo("/workflows")
			page.call(chromedp.Call(page.ctx, performance.Disable, struct{}{})) // The count begins afresh.
			page.call(chromedp.Call(page.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"}))
			for b.Loop() {
				page.goTo(c.path)
				page.until("document.querySelector('"+c.selector+"') && !document.querySelector('[aria-busy]')", true)
				page.goTo("/workflows")
			}
			for _, m := range must(chromedp.Call(page.ctx, performance.GetMetrics, struct{}{})).Metrics {
				if m.Name == "TaskDuration" {
					b.ReportMetric(1000*m.Value/float64(b.N), "page-ms/op")
				}
			}
		})
	}
}
