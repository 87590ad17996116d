package thread_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

type opens schemas.Call

func (o opens) Decide(tx *thread.Tx) error {
	tx.Open(schemas.Call(o))
	return nil
}

func TestASlowSchemaCheckIsNoMismatchAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	tx := thread.New("id").Begin(0)
	tx.Create(schemas.Start{Workflow: "w", Kind: schemas.KindGo}, "", schemas.Limits{}, schemas.Route{})
	if _, err := tx.Advance(opens{Role: "a", Schema: schemas.Inline(`{"properties":{"s":{"pattern":"^(?!tmp)(a+)+$"}}}`)}); err != nil {
		t.Fatal(err)
	}
	result := &schemas.Result{Meta: schemas.Inline(`{"s":"` + strings.Repeat("a", 80) + `!"}`), Attempt: schemas.Attempt{Outcome: schemas.OutcomeDone}}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	tx = tx.Begin(0)
	if err := tx.Report(cancelled, 1, result); !errors.Is(err, context.Canceled) || len(tx.Events()) > 0 {
		t.Fatalf("a cancelled check gave %v and the events %+v", err, tx.Events())
	}
	err := tx.Report(t.Context(), 1, result)
	if err == nil {
		_, err = tx.Advance(thread.Moderated(obedient{}))
	}
	if err != nil || tx.Status != schemas.Failed || !strings.Contains(tx.Error, "limit of 2s") || strings.Contains(tx.Error, "not fit") {
		t.Errorf("got %v and a thread that is %s: %s", err, tx.Status, tx.Error)
	}
}
