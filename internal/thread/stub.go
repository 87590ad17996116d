package thread

import (
	"fmt"

	"github.com/rondo/rondo/schemas"
)

// countStub notes which of its stub's results a new step is to get. Those that a fork keeps are counted in Used.
func (s *State) countStub(st *step) {
	if stub := s.Start.Stub(st.call); stub != nil && s.Round >= s.Start.ParentRound {
		calls := s.stubCalls[st.call.Role]
		st.stubCall = len(stub.Used) + calls
		put(&s.stubCalls, st.call.Role, calls+1)
	}
}

// serveStubs finishes the open steps of stubbed roles, before a worker or a person hears of them.
// A stub that has no result to give fails the thread and not the step, so that no route catches it.
func (tx *Tx) serveStubs() {
	if len(tx.Start.Stubs) == 0 {
		return
	}
	for _, st := range inOrder(tx.open) {
		stub := tx.Start.Stub(st.call)
		if stub == nil || st.failure != nil || st.stale || tx.frozen(st) {
			continue
		}
		content, meta, err := tx.stubResult(st, stub)
		if err != nil {
			tx.Stop(schemas.Stop{Status: schemas.Failed, Error: st.failureText("is stubbed", &schemas.Attempt{Error: err.Error()})})
			return
		}
		tx.finish(st, content, meta)
	}
}

func (s *State) stubResult(st *step, stub *schemas.Stub) (content, meta schemas.Blob, err error) {
	n, call := st.stubCall, *st.call
	if stub.Repeat {
		n = 0
	}
	if n >= len(stub.Results) {
		return content, meta, fmt.Errorf("this is call %d, and its list has only %d; add a result, or give one object for every call", n+1, len(stub.Results))
	}
	if call.Schema.Text == "" { // It is stored apart. The result was checked at the start.
		call.Schema = schemas.Blob{}
	}
	return s.Check(&call, stub.Results[n].Content, stub.Results[n].Meta)
}

// tryRound takes the place of nextRound in a backtest's thread. It runs one role, whatever the
// routes say, and then only records where they would go.
func (m moderated) tryRound(tx *Tx) {
	if tx.Round == tx.Start.ParentRound {
		m.open(tx, schemas.Call{Role: tx.Start.Only})
		return
	}
	decision, err := Ask(m.Moderator, m.facts(tx))
	if err != nil {
		tx.Stop(schemas.Stop{Status: schemas.Failed, Error: err.Error()})
		return
	}
	tx.emit(schemas.Event{Type: schemas.Decided, Decision: &decision})
	tx.Stop(schemas.Stop{Status: schemas.Completed})
}
