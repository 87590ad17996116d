package client_test

import (
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

type opensOneAgent struct{}

func (opensOneAgent) Decide(tx *thread.Tx) error {
	tx.Open(schemas.Call{Role: schemas.AgentRole, Kind: schemas.RoleAgent})
	return nil
}

// A follower may have read, from the worker, entries that came while the first part was being stored.
func TestAFollowerIsNotGivenAnEntryTwice(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	s, tx := store.New(l.bus), thread.New(store.NewID()).Begin(0)
	tx.Create(schemas.Start{Workflow: "w", Kind: schemas.KindGo}, "", schemas.Limits{}, schemas.PrivateRoute("0"))
	_, err := tx.Advance(opensOneAgent{})
	l.check(err)
	result := &schemas.Result{Attempt: schemas.Attempt{Worker: "w", Outcome: schemas.OutcomePermanent}}
	for _, lines := range []string{`{"text":"a"}`, `{"text":"b"}`, `{"text":"c"}` + "\n" + `{"text":"d"}`} {
		part, err := s.PutTranscript(l.ctx, tx.ID, []byte(lines))
		l.check(err)
		result.Attempt.Transcript = append(result.Attempt.Transcript, part)
	}
	l.check(tx.Report(l.ctx, 1, result))
	_, err = s.Append(l.ctx, tx)
	l.check(err)

	for from, want := range map[string]string{"": "abcd", "0.0.1": "bcd", "0.0.3": "d"} {
		page, err := l.Transcript(l.ctx, tx.ID, 1, from)
		l.check(err)
		got := ""
		for _, e := range page.Entries {
			got += e.Text
		}
		l.wantSame("what follows "+from, got, want)
	}
}
