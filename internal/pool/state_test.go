package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

// A world is one pool and its workers' visits, without the bus.
type world struct {
	state
	now     int64
	limit   int
	workers [3][]visit
	visits  int
	began   []string // the threads of admitted steps, in order
}

func newWorld(limit int) *world {
	return &world{state: state{Places: map[string]place{}, Line: map[string]ticket{}}, now: 1, limit: limit}
}

func (w *world) enter(worker int, st Step) {
	w.visits++
	w.workers[worker] = append(w.workers[worker], visit{Step: st, id: fmt.Sprint(w.visits)})
	w.look(worker)
}

// look settles one worker. A step that is called enters again at the next worker.
func (w *world) look(worker int) {
	w.now++
	before := slices.Clone(w.workers[worker])
	w.expire(w.now, true)
	w.settle(w.now, w.limit, w.workers[worker])
	var again []Step
	for i, v := range w.workers[worker] {
		if v.stage == Admitted && before[i].stage == asking {
			w.began = append(w.began, v.Thread)
		} else if v.stage == called {
			again = append(again, v.Step)
		}
	}
	w.workers[worker] = slices.DeleteFunc(w.workers[worker], func(v visit) bool { return v.left || v.stage == called || v.stage == Refused })
	for _, st := range again {
		w.enter((worker+1)%len(w.workers), st)
	}
}

func (w *world) lookAll() {
	for range 2 * max(w.limit, 1) {
		for worker := range w.workers {
			w.look(worker)
		}
	}
}

func (w *world) at(stage Stage) (found []*visit) {
	for _, visits := range w.workers {
		for i := range visits {
			if visits[i].stage == stage {
				found = append(found, &visits[i])
			}
		}
	}
	return found
}

func (w *world) finish(v *visit, hold *Hold) {
	v.left, v.hold = true, hold
	w.lookAll()
}

func (w *world) expect(t *testing.T, began string) {
	t.Helper()
	if got := strings.Join(w.began, ""); got != began {
		t.Fatalf("steps began in the order %q, want %q", got, began)
	}
}

func TestALimitIsNeverPassedAndNoPlaceIsLeftIdle(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(1 + random.IntN(4))
		for range 60 {
			if running := w.at(Admitted); len(running) > 0 && random.IntN(5) < 2 {
				w.finish(running[random.IntN(len(running))], nil)
			} else {
				w.enter(random.IntN(len(w.workers)), Step{Thread: fmt.Sprint(random.IntN(5))})
				w.lookAll()
			}
			if running, waiting := len(w.at(Admitted)), len(w.at(Waiting)); running > w.limit || running < w.limit && waiting > 0 {
				t.Fatalf("seed %d: %d run and %d wait under a limit of %d", seed, running, waiting, w.limit)
			}
		}
	}
}

func TestThreadsTakeTurns(t *testing.T) {
	w := newWorld(1)
	for _, thread := range "aaaabbc" {
		w.enter(0, Step{Thread: string(thread)})
	}
	for len(w.at(Admitted)) > 0 {
		w.finish(w.at(Admitted)[0], nil)
	}
	w.expect(t, "abcabaa")
}

func TestADeadWorkersPlaceAndTicketExpire(t *testing.T) {
	w := newWorld(1)
	w.enter(0, Step{Thread: "a"})
	w.enter(0, Step{Thread: "b"})
	w.enter(1, Step{Thread: "c"})
	for range 3 { // While it lives, it renews them.
		w.now += placeTTL / 3
		w.lookAll()
	}
	w.expect(t, "a")
	w.workers[0] = nil
	w.now += placeTTL
	w.lookAll()
	w.expect(t, "ac")
}

func TestRunningStepsCountAgainstANewLimit(t *testing.T) {
	w := newWorld(0)
	w.enter(0, Step{Thread: "a"})
	w.enter(1, Step{Thread: "b"})
	w.limit = 2
	w.lookAll()
	w.enter(2, Step{Thread: "c"})
	w.expect(t, "ab")
	w.limit = 0
	w.lookAll()
	w.expect(t, "abc")
}

func TestHolds(t *testing.T) {
	busy := schemas.Attempt{Outcome: schemas.OutcomeBusy, RetryAfterMs: 5000}
	reset, empty := schemas.Attempt{Outcome: schemas.OutcomeQuota, RetryAfterMs: 5000}, schemas.Attempt{Outcome: schemas.OutcomeQuota}
	for name, c := range map[string]struct {
		attempt schemas.Attempt
		step    Step
		want    Stage
	}{
		"a failure holds nothing":         {schemas.Attempt{Outcome: schemas.OutcomeFailed}, Step{}, Admitted},
		"busy":                            {busy, Step{}, Waiting},
		"busy, with a fallback":           {busy, Step{HasFallback: true, Foreground: true}, Waiting},
		"busy for long, with a fallback":  {schemas.Attempt{Outcome: schemas.OutcomeBusy, RetryAfterMs: 600_000}, Step{HasFallback: true}, Refused},
		"busy for hours is a quota":       {schemas.Attempt{Outcome: schemas.OutcomeBusy, RetryAfterMs: 2 * schemas.MaxBusyMs}, Step{Foreground: true}, Refused},
		"quota":                           {reset, Step{}, Waiting},
		"quota, in the foreground":        {reset, Step{Foreground: true}, Refused},
		"quota, with a fallback":          {empty, Step{HasFallback: true}, Refused},
		"an empty account":                {empty, Step{}, Waiting},
		"an empty account, in foreground": {empty, Step{Foreground: true}, Admitted},
		"resumed before":                  {reset, Step{ResumedAt: 5}, Waiting},
		"resumed since":                   {reset, Step{ResumedAt: 11}, Admitted},
	} {
		w := newWorld(0)
		w.now, c.attempt.EndedAt = 10, 10
		w.enter(0, Step{Thread: "a"})
		w.finish(w.at(Admitted)[0], HoldAfter("a", &c.attempt))
		visits := []visit{{Step: c.step, id: "b"}}
		if w.settle(w.now, 0, visits); visits[0].stage != c.want {
			t.Errorf("%s: the stage is %d, want %d", name, visits[0].stage, c.want)
		} else if c.want == Waiting {
			w.now = w.Hold.Until
			w.expire(w.now, true)
			if w.settle(w.now, 0, visits); visits[0].stage != called {
				t.Errorf("%s: the step is not called at the end of the hold", name)
			}
		}
	}
}
