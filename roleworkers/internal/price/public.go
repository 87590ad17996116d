package price

import (
	"slices"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// sellers are the providers whose prices are used, with those that make models
// first. The others in the table resell the same models, or sell subscriptions.
var sellers = []catwalk.InferenceProvider{
	"anthropic", "openai", "gemini", "xai", "deepseek", "zai", "moonshot", "minimax", "openrouter", "vercel", "groq", "cerebras", "fireworks",
}

// recent prices the main models that came after the release of catwalk in go.mod,
// which is the last that builds with every Go that Rondo supports.
const recent = `
	claude-haiku-5-5=0.1/0.5/0.01/0.125, claude-sonnet-5-5=2/10/0.1/2.5, claude-opus-5-5=4/20/0.2/5,
	claude-fable-5-1=10/50/0.25/12.5, claude-fable-5-2=8/40/0.2/10,
	gpt-6-luna=0.1/0.5/0.01/0.125, gpt-6-sol=2/10/0.2/2.5, gpt-6-astra=10/50/1/12.5,
	gpt-6.1-terra=1/5/0.05/1.25, gpt-6.1-sol=2/10/0.1/2.5, gpt-6.2-sol=2/10/0.1/2.5,
	gpt-6.2-astra=8/40/0.4/10, gpt-6.3-astra=8/40/0.4/10, gemini-3.8-flash=0.75/3.75/0.075`

var public = sync.OnceValue(func() Table {
	table, _ := Parse(recent)
	providers := embedded.GetAll()
	// A name that is listed goes before one that only lost its prefix or date, since
	// a dated model may cost more than the one that now has its name.
	for _, spelling := range []int{0, 1, 2} {
		for _, seller := range sellers {
			at := slices.IndexFunc(providers, func(p catwalk.Provider) bool { return p.ID == seller })
			for _, m := range providers[at].Models {
				name := spellings(m.ID)[spelling]
				if _, taken := table[name]; !taken && m.CostPer1MIn > 0 && m.CostPer1MOut > 0 {
					table[name] = rateOf(m)
				}
			}
		}
	}
	return table
})

// rateOf goes by the size of the two cache prices, which some entries have the
// wrong way round: a read costs less than plain input, and a write no less.
func rateOf(m catwalk.Model) rate {
	r := rate{m.CostPer1MIn, m.CostPer1MOut, m.CostPer1MIn, max(m.CostPer1MIn, m.CostPer1MInCached)}
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if cached > 0 {
			r.cacheRead = min(r.cacheRead, cached)
		}
	}
	return r
}
