package thread_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func TestChildrenNestToALimit(t *testing.T) {
	calls := thread.Moderated(line{turns: []string{"self"}, calls: map[string]schemas.Call{"self": {Kind: schemas.RoleWorkflow, Workflow: "self"}}})
	tx := begin(schemas.KindGo)
	tx.Pin(schemas.Pinned{Key: "self", Start: schemas.Start{Workflow: "self", Kind: schemas.KindGo}})
	depth := 0
	for ; depth <= schemas.MaxNesting; depth++ {
		for again := true; again; {
			again, _ = tx.Advance(calls)
		}
		if !tx.Active() {
			break
		}
		child := thread.New(thread.ChildID(tx.ID, 1)).Begin(0)
		tx.Steer(1, child)
		tx = child
	}
	if depth != schemas.MaxNesting || !strings.Contains(tx.Error, "limit of 32") {
		t.Errorf("the child at depth %d is %s: %s", depth, tx.Status, tx.Error)
	}
}
