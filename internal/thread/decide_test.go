package thread_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

type wordy struct{ obedient }

func (wordy) Call(string) (schemas.Call, bool) { return schemas.Call{}, false }

func (wordy) Decide(*schemas.Facts) (schemas.Decision, error) {
	long := strings.Repeat("x", 1<<20)
	return schemas.Decision{
		Fail: long, Condition: long, Values: long, Rejected: slices.Repeat([]string{long}, 2000), Graph: []schemas.Edge{{Fail: long}},
	}, nil
}

func TestAnyDecisionFitsARecord(t *testing.T) {
	tx := thread.New("t").Begin(1)
	tx.Create(schemas.Start{Workflow: "w", Kind: schemas.KindGo}, "", schemas.Limits{}, schemas.Route{})
	if _, err := tx.Advance(thread.Moderated(wordy{})); err != nil {
		t.Fatal(err)
	}
	data, err := schemas.Encode(&schemas.Record{Events: tx.Events()})
	if err != nil || len(data) > schemas.ChunkSize || tx.Status != schemas.Failed {
		t.Fatalf("the thread is %s, in %d bytes: %v", tx.Status, len(data), err)
	}
}
