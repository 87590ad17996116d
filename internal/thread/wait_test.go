package thread_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func TestAThreadKeepsOnlySoManyEvents(t *testing.T) {
	tx := begin(schemas.KindGo)
	for range schemas.MaxKeptEvents {
		if err := tx.Send(schemas.Sent{Name: "early"}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := tx.Send(schemas.Sent{Name: "early"}, nil); !errors.Is(err, thread.ErrRefused) || !strings.Contains(err.Error(), "1,000 events") {
		t.Errorf("got %v", err)
	}
	tx.Open(schemas.Call{Role: "ci", Kind: schemas.RoleEvent, Event: "awaited"})
	if err := tx.Send(schemas.Sent{Name: "awaited"}, nil); err != nil {
		t.Errorf("the event that the thread waits for was refused: %v", err)
	}
}

func TestAKeptEventThatDoesNotFitIsDropped(t *testing.T) {
	tx := begin(schemas.KindGo)
	for _, meta := range []string{`{"ok":1}`, `{"ok":true}`} {
		if err := tx.Send(schemas.Sent{Name: "ci", Meta: schemas.Inline(meta)}, nil); err != nil {
			t.Fatal(err)
		}
	}
	tx.Open(schemas.Call{Role: "ci", Kind: schemas.RoleEvent, Event: "ci", Schema: schemas.Inline(verdictSchema)})
	if _, err := tx.Advance(thread.Moderated(obedient{})); err != nil || tx.Status != schemas.Completed || tx.Last.Meta.Text != `{"ok":true}` {
		t.Errorf("got %v and %v", err, showChange(tx))
	}
}
