package thread_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// scenarioLogs returns the events of every thread in the scenarios.
func scenarioLogs(t testing.TB) (all [][]schemas.Event) {
	for _, path := range scenarioFiles(t) {
		_, logs := play(t, readScenario(t, path))
		for _, log := range logs {
			var events []schemas.Event
			for seq := range log.end() {
				events = append(events, log.record(seq+1).Events...)
			}
			all = append(all, events)
		}
	}
	return all
}

// FuzzApply checks that a log from anywhere, such as an import, is either
// refused or safe to go on with. The moves say what is done to it next.
func FuzzApply(f *testing.F) {
	for _, events := range scenarioLogs(f) {
		data, err := json.Marshal(events[:len(events)*2/3])
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, []byte{0, 1, 2, 3, 4, 5, 6, 7, 8})
	}
	f.Fuzz(func(t *testing.T, data, moves []byte) {
		var events []schemas.Event
		if json.Unmarshal(data, &events) == nil {
			goOn(t, events, moves[:min(len(moves), 32)])
		}
	})
}

// Changing bytes seldom gives a log that is wrong but well formed, so this
// changes events.
func TestGarbledLogsAreRefusedOrSafe(t *testing.T) {
	logs := scenarioLogs(t)
	pool := slices.Concat(logs...)
	r := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		log := logs[r.IntN(len(logs))]
		events := slices.Clone(log[:1+r.IntN(len(log))])
		for range 1 + r.IntN(2) {
			e, other := &events[len(events)-1-r.IntN(min(len(events), 4))], pool[r.IntN(len(pool))]
			switch r.IntN(4) {
			case 0:
				e.Type = other.Type
			case 1:
				e.Step, e.Dispatch = r.IntN(5)-1, r.IntN(5)-1
			case 2:
				other.Type, other.Step, other.Dispatch = e.Type, e.Step, e.Dispatch
				*e = other
			default:
				other.Step, other.Dispatch = r.IntN(4), r.IntN(2)*r.IntN(4)
				events = append(events, other)
			}
		}
		moves := make([]byte, 5)
		for i := range moves {
			moves[i] = byte(r.Uint32())
		}
		goOn(t, events, moves)
	}
}

func goOn(t *testing.T, events []schemas.Event, moves []byte) {
	s := thread.New(threadID)
	if err := s.Apply(&schemas.Record{Seq: 1, Events: events}); err != nil {
		if !errors.Is(err, thread.ErrCorrupt) {
			t.Fatalf("got %v, want ErrCorrupt", err)
		}
		return
	}
	for _, move := range moves {
		tx, n := s.Begin(s.Due()), int(move/9%5)
		switch move % 9 {
		case 0:
			tx.Resume(schemas.Limits{}, schemas.Route{Queue: "other"})
		case 1:
			tx.Cancel()
		case 2:
			tx.Interrupt()
		case 3:
			_ = tx.CancelStep(n) // A refusal is as good as success here.
		case 4:
			_ = tx.Answer(n, "", `{"ok":true}`)
		case 5:
			_ = tx.Report(context.Background(), n, &schemas.Result{})
		case 6, 7:
			for _, dispatch := range tx.InFlight() {
				outcome := []schemas.Outcome{"", "failed", "busy", "quota", "lost"}[n]
				_ = tx.Report(context.Background(), dispatch, &schemas.Result{Attempt: schemas.Attempt{Outcome: outcome}})
			}
		}
		if _, err := tx.Advance(thread.Moderated(obedient{})); err != nil {
			t.Fatal(err)
		}
		s.Stamp(&schemas.Record{Seq: s.Seq + 1, Time: tx.Now(), Events: tx.Events()})
		s.Needs()
		for _, dispatch := range s.InFlight() {
			s.Signal(schemas.DefaultPrefix, dispatch)
		}
	}
}

func TestApplySaysWhatIsWrong(t *testing.T) {
	type event = schemas.Event
	start := begin(schemas.KindScript).Events()[0]
	agent := event{Type: schemas.StepOpened, Step: 1, Call: new(agentCall("a"))}
	person := event{Type: schemas.StepOpened, Step: 1, Call: new(personCall("a"))}
	dispatched := event{Type: schemas.StepDispatched, Step: 1, Dispatch: 1}
	finished := event{Type: schemas.StepFinished, Step: 1, Dispatch: 1, Message: &schemas.Message{}}
	for want, events := range map[string][]event{
		`"step_opened" of record 7: a log has one start`:    {agent},
		`"thread_started" of record 7: a log has one start`: {start, start},
		"no such event":                    {start, {Type: "party"}},
		"a field is missing":               {start, {Type: schemas.ThreadStopped}},
		"step 1 follows step 1":            {start, agent, agent},
		"cannot take dispatch 1":           {start, agent, dispatched, dispatched},
		"dispatch 1 of step 1 is not open": {start, agent, finished},
		": step 1 is not open":             {start, agent, dispatched, finished, finished},
		"step 1 waits for a person":        {start, person, {Type: schemas.StepSkipped, Step: 1}},
		`cannot stop as "running"`:         {start, {Type: schemas.ThreadStopping, Stop: &schemas.Stop{Status: schemas.Running}}},
		"does not belong":                  {start, {Type: schemas.Logged, Message: &schemas.Message{}}},
	} {
		err := thread.New(threadID).Apply(&schemas.Record{Seq: 7, Events: events})
		if !errors.Is(err, thread.ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
