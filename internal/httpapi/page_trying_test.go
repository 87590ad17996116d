package httpapi

import (
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func searchAndFilter(b *tab) {
	id := b.waiting("Find the Größe of the <b>needle</b> here")
	b.waiting("hay")
	b.goTo("/")
	b.sees("tbody", id)
	b.press("s")
	b.until("document.activeElement.name", "search")
	b.fill("[name=search]", "NEEDLE größe\r")
	b.counts("tbody tr", 1)
	b.sees("tbody .note", "<b>needle</b>")
	b.fits("search")
	b.fill("[name=where]", "usage.costUsd >")
	b.click(".segments a", "waiting")
	b.sees("[role=alert]", "the condition")
	b.until("new URLSearchParams(location.search).get('status')", "waiting")
	b.fill("[name=where]", "usage.costUsd > 1\r")
	b.sees(".empty", "No thread matches")
	b.fill("[name=where]", "usage.costUsd > 0.2\r")
	b.click("tbody a", "review")
	b.sees(".title", id)
}

func aBacktestsReport(b *tab) {
	id := b.waiting("It was **fine** then.")
	with := must(client.Parse("new.yaml", strings.Replace(review, "coder: owner", "coder: [{if: round > 5, to: owner}, {to: END}]", 1)))
	plan := must(b.client.PlanBacktest(b.t.Context(), client.BacktestOptions{Role: "coder", With: with, Threads: []string{id}}))
	must(plan.Run(b.t.Context(), nil))
	b.goTo("/workflows")
	b.sees("[aria-label=Backtests] tr", "1 of 1 differ")
	b.fits("backtests")
	b.click("[aria-label=Backtests] a", "review · coder")
	b.sees(".trial h3", "Then → owner")
	b.sees(".trial h3", "Now → END")
	b.counts(".trial strong", 2)
	b.sees(".stats", "Cost now$0.25")
	b.fits("backtest")
	b.press("j\r")
	b.sees(".drawer h2", "coder")
	b.sees(".title", id)
}

func aForkWarnsOfEffects(b *tab) {
	const hook = "name: review\nroles: {coder: {http: {url: 'https://rondo.test/deploy'}}}\nroutes: {START: coder, coder: END}"
	b.show(b.stopped(b.post("", object{"file": hook}).ID, schemas.Completed).ID) // The test's own worker plays the role.
	b.click("[data-message='0'] button", "Fork")
	b.sees(".modal .notice", "coder sends an HTTP request (1 finished step)")
	b.fits("effects")
}
