package main

import (
	"math"
	"slices"
	"testing"
)

func TestQuantile(t *testing.T) {
	var countdown []float64
	for n := 100; n >= 0; n-- {
		countdown = append(countdown, float64(n))
	}
	for _, c := range []struct {
		values  []float64
		q, want float64
	}{
		{nil, 0.5, 0},
		{[]float64{7}, 0.99, 7},
		{[]float64{9, 1, 2}, 0.5, 2},
		{[]float64{4, 1, 2, 100}, 0.5, 3},
		{countdown, 0.99, 99},
		{countdown, 1, 100},
	} {
		before := slices.Clone(c.values)
		if got := quantile(c.values, c.q); math.Abs(got-c.want) > 1e-9 || !slices.Equal(before, c.values) {
			t.Errorf("quantile(%v, %v) = %v and left %v; want %v, and no change", before, c.q, got, c.values, c.want)
		}
	}
}

func TestSpread(t *testing.T) {
	for want, values := range map[string][]float64{
		"2345 (0.0123 to 99999)": {99999.4, 0.01234, 2345.2},
		"1.50":                   {1.5, 1.5},
		"0 (-12.3 to 1.00)":      {1, 0, -12.34},
	} {
		if got := spreadOf(values...).String(); got != want {
			t.Errorf("the spread of %v is %q, want %q", values, got, want)
		}
	}
}
