// Package price tells what a model's tokens cost, from the user's RONDO_PRICES
// or else from a public table.
package price

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Tokens are what one model used. The four counts do not overlap.
type Tokens struct {
	Model string
	// Input leaves out what was read from or written to a cache, and Output
	// includes reasoning.
	Input, CacheRead, CacheWrite, Output int64
	// CostUSD is the cost that the provider reported, if any. Free is set if it
	// reported zero. Gateways also do that when they do not know, so a price comes first.
	CostUSD float64 `json:",omitempty"`
	Free    bool    `json:",omitempty"`
}

// A rate is a price in US dollars per million tokens.
type rate struct{ input, output, cacheRead, cacheWrite float64 }

// A Table holds a user's prices, which come before the public ones.
type Table map[string]rate

// Parse reads prices as RONDO_PRICES gives them.
func Parse(prices string) (Table, error) {
	table := Table{}
	for entry := range strings.SplitSeq(prices, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, list, _ := strings.Cut(entry, "=")
		var dollars []float64
		valid := name != ""
		for figure := range strings.SplitSeq(list, "/") {
			n, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
			dollars, valid = append(dollars, n), valid && err == nil && n >= 0 && !math.IsInf(n, 0)
		}
		if !valid || len(dollars) < 2 || len(dollars) > 4 {
			return nil, fmt.Errorf("RONDO_PRICES: %q is not a price; write MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHE_READ/CACHE_WRITE, "+
				"in US dollars per million tokens, with commas between models, as in my-model=2.5/10", entry)
		}
		dollars = append(dollars, dollars[0], dollars[0])
		table[spellings(name)[0]] = rate{dollars[0], dollars[1], dollars[2], dollars[3]}
	}
	return table, nil
}

// Cost returns what the tokens cost in US dollars, and whether that is known.
func (t Table) Cost(used Tokens) (dollars float64, known bool) {
	if used.CostUSD > 0 {
		return used.CostUSD, true
	}
	r, known := t.find(used.Model)
	if !known {
		r, known = public().find(used.Model)
	}
	return (float64(used.Input)*r.input + float64(used.Output)*r.output +
		float64(used.CacheRead)*r.cacheRead + float64(used.CacheWrite)*r.cacheWrite) / 1e6, known || used.Free
}

// Has reports whether a model has a price.
func (t Table) Has(model string) bool {
	_, known := t.Cost(Tokens{Model: model})
	return known
}

func (t Table) find(model string) (rate, bool) {
	for _, name := range spellings(model) {
		if r, ok := t[name]; ok {
			return r, true
		}
	}
	return rate{}, false
}

var (
	// As in openai/gpt-4o, us.anthropic.claude-opus-4-6-v1 and claude-opus-5[1m].
	providerAffix = regexp.MustCompile(`^.*/(?:[a-z]+\.)*|^(?:[a-z]+\.)+|-v\d+:\d+$|-v1$|\[.*\]$`)
	// As in gpt-4o-2024-08-06 and claude-haiku-4-5@20251001.
	dateSuffix = regexp.MustCompile(`[-@](20\d\d-?\d\d-?\d\d|latest)$`)
)

// spellings returns a model's name whole, without what a provider adds, and then
// without its date too. Providers write 4.5 and 4-5 for the same version.
func spellings(model string) []string {
	whole := strings.ToLower(strings.TrimSpace(model))
	bare := strings.ReplaceAll(providerAffix.ReplaceAllString(whole, ""), ".", "-")
	return []string{strings.ReplaceAll(whole, ".", "-"), bare, dateSuffix.ReplaceAllString(bare, "")}
}
