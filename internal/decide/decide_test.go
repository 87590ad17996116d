package decide_test

import (
	"errors"
	"testing"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const pinned = "name: w\nroles: {a: {}}\nroutes: {START: a, a: END}\n"

func started(kind schemas.Kind, source string) *thread.Tx {
	tx := thread.New("id").Begin(0)
	start := schemas.Start{Workflow: "w", Kind: kind, Source: schemas.Source{Path: "w.yaml", Text: schemas.Inline(source)}}
	tx.Create(start, "", schemas.Limits{}, schemas.SharedRoute(kind, "w"))
	return tx.Begin(0)
}

func TestWhatOnlyANewerVersionCanDecideIsLeftAlone(t *testing.T) {
	deciders := decide.New(nil, nil)
	defer deciders.Close()
	for name, tx := range map[string]*thread.Tx{
		"a new key":      started(schemas.KindFile, pinned+"schedule: daily\n"),
		"a new role key": started(schemas.KindFile, "name: w\nroles: {a: {teleport: true}}\nroutes: {START: a, a: END}\n"),
		"a new function": started(schemas.KindFile, "name: w\nroles: {a: {}}\nroutes: {START: a, a: [{if: novel(), to: a}, {to: END}]}\n"),
		"a new kind":     started("wasm", pinned),
	} {
		if err := deciders.For("id").Decide(t.Context(), tx); !errors.Is(err, schemas.ErrNewer) || len(tx.Events()) > 0 {
			t.Errorf("%s: got %v and %d events, want ErrNewer and none", name, err, len(tx.Events()))
		}
	}
	for _, source := range []string{"", "[a, b]"} {
		tx := started(schemas.KindFile, source)
		if err := deciders.For("id").Decide(t.Context(), tx); err != nil || tx.Status != schemas.Failed {
			t.Errorf("%q: got %v and a thread that is %s, want it failed", source, err, tx.Status)
		}
	}
}

func TestEachDecisionReadsThePinnedFileFromTheState(t *testing.T) {
	deciders := decide.New(nil, nil)
	defer deciders.Close()
	decider := deciders.For("id")
	for role, source := range map[string]string{"a": pinned, "b": "name: w\nroles: {b: {}}\nroutes: {START: b, b: END}\n"} {
		tx := started(schemas.KindFile, source)
		if err := decider.Decide(t.Context(), tx); err != nil || tx.Events()[0].Decision.To != role {
			t.Errorf("got %v and %+v, want a decision for %s", err, tx.Events(), role)
		}
	}
}
