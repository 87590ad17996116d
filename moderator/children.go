package moderator

import (
	"context"

	"github.com/rondo/rondo/internal/family"
	"github.com/rondo/rondo/schemas"
)

// recheckSweeps is after how many quiet sweeps a thread reads its children, in case the
// queue has lost word of one.
const recheckSweeps = 4

// news is what a caller must hear of its child.
type news struct {
	status schemas.Status
	spent  schemas.Spending
}

// readChildren reads the thread's children that are new to this moderator, or have sent word.
func (t *threadRunner) readChildren(ctx context.Context, w *work) error {
	if !t.state.Calls {
		return nil
	}
	var changed []int
	for _, r := range w.reports {
		if r.child != 0 {
			changed = append(changed, r.child)
		}
	}
	if w.recheck {
		changed = append(changed, t.state.Children()...)
	}
	return t.family().Read(ctx, t.state, changed)
}

func (t *threadRunner) family() *family.Children {
	if t.children == nil {
		t.children = family.New(t.m.bus, t.m.store, t.m.queue)
	}
	return t.children
}

// tellCaller has the moderator of a child's caller read it, if it has stopped, gone on or spent.
func (t *threadRunner) tellCaller(ctx context.Context) error {
	now := news{t.state.Status, t.state.Spending()}
	if t.state.CalledBy == "" || now == t.told || t.state.Stopped == nil && now.spent == (schemas.Spending{}) {
		return nil
	}
	err := t.m.queue.TellCaller(ctx, t.state)
	if err == nil {
		t.told = now
	}
	return err
}
