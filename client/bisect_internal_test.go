package client

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestBisectNeedsFewTestsAndNeverBlamesTheWrongStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n := 1 + random.IntN(200)
		firstBad, skips, tests := random.IntN(n+1), map[int]bool{}, 0
		for range random.IntN(2) * random.IntN(n) {
			skips[random.IntN(n-1)] = true
		}
		from, to, err := bisect(n, func(i, _ int) (Verdict, error) {
			if tests++; skips[i] {
				return Skip, nil
			} else if i >= firstBad {
				return Bad, nil
			}
			return Good, nil
		})
		want := firstBad
		for want < n && skips[want] {
			want++
		}
		if err != nil || to != min(want+1, n) || from > firstBad || from > 0 && skips[from-1] {
			t.Fatalf("of %d, with %d bad and %v skipped: got %d to %d, %v", n, firstBad, skips, from, to, err)
		}
		if len(skips) == 0 && (from != firstBad || tests > 2+bits.Len(uint(n))) {
			t.Fatalf("of %d, with %d bad: got %d in %d tests", n, firstBad, from, tests)
		}
	}
}
