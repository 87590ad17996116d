package price

import (
	"math"
	"strings"
	"testing"
)

func TestCost(t *testing.T) {
	table, err := Parse(" My-Model=1/2, cached=1/2/0.1/4,\n qwen3:8b=0/0, gpt-4.1=7/7, acme/gpt-4o=9/9,")
	if err != nil {
		t.Fatal(err)
	}
	// Each kind of token has its own power of ten, so that no two can be swapped.
	perMillion := func(input, output, read, write float64) float64 { return input + 10*output + 100*read + 1000*write }
	haiku := perMillion(1, 5, 0.1, 1.25)
	for model, want := range map[string]float64{
		"my-model":                  perMillion(1, 2, 1, 1),
		"gateway/my-model-20260101": perMillion(1, 2, 1, 1),
		"cached":                    perMillion(1, 2, 0.1, 4),
		"qwen3:8b":                  0,
		"gpt-4.1-2025-04-14":        perMillion(7, 7, 7, 7),
		"acme/gpt-4o":               perMillion(9, 9, 9, 9),

		"gpt-4o":                     perMillion(2.5, 10, 1.25, 2.5),
		"azure/GPT-4o-2024-08-06":    perMillion(2.5, 10, 1.25, 2.5),
		"gpt-4o-2024-05-13":          perMillion(5, 15, 5, 5),
		"gpt-4o-mini":                perMillion(0.15, 0.6, 0.075, 0.15),
		"gpt-5.5":                    perMillion(5, 30, 0.5, 5),
		"models/gemini-2.5-pro":      perMillion(1.25, 10, 0.125, 1.25),
		"claude-sonnet-5-5[1m]":      perMillion(2, 10, 0.1, 2.5),
		"claude-haiku-4-5":           haiku,
		"claude-haiku-4-5@20251001":  haiku,
		"anthropic/claude-haiku-4.5": haiku,
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": haiku,
	} {
		got, known := table.Cost(Tokens{Model: model, Input: 1e6, Output: 1e7, CacheRead: 1e8, CacheWrite: 1e9})
		if !known || math.Abs(got-want) > 1e-6 {
			t.Errorf("%s: got %v, %v, want %v", model, got, known, want)
		}
	}
	for _, model := range []string{"", "m", "auto", "gpt-4o-tuned", "llama3.2:1b"} {
		if got, known := table.Cost(Tokens{Model: model, Input: 1}); known || got != 0 {
			t.Errorf("%q costs %v", model, got)
		}
	}
	for _, used := range []Tokens{{Model: "gpt-4o", Input: 1e6, CostUSD: 0.5}, {Model: "m", Input: 1e6, Free: true}} {
		if got, known := table.Cost(used); !known || got != used.CostUSD {
			t.Errorf("%+v: got %v, %v", used, got, known)
		}
	}
}

func TestABadPriceIsNamed(t *testing.T) {
	for _, entry := range []string{"m", "m=1", "=1/2", "m=1/x", "m=-1/2", "m=NaN/1", "m=Inf/1", "m=1/2/3/4/5", "a=1/2 b=1/2"} {
		if _, err := Parse("good=1/2, " + entry); err == nil || !strings.Contains(err.Error(), `RONDO_PRICES: "`+entry+`"`) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
