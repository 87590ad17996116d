package load

import (
	"context"
	"testing"
)

func TestRunChecksResults(t *testing.T) {
	order := Order{AtOnce: 3, Threads: 7, Rounds: 4, Size: 256}
	for steps, right := range map[int]bool{3: false, 4: true, 5: false} {
		out, err := Run(t.Context(), order, func(_ context.Context, text string, _ Order) (string, error) {
			for range steps {
				text = Step(text)
			}
			return text, nil
		})
		if (err == nil) != right || right && (out.Steps != 28 || len(out.Gaps) != 28) {
			t.Errorf("%d steps in each thread of 4 rounds: got %d steps, %d gaps and the error %v", steps, out.Steps, len(out.Gaps), err)
		}
	}
}
