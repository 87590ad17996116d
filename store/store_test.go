package store_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

type fixture struct {
	*testing.T
	bus   *bus.Bus
	store *store.Store
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	b := testbus.New(t)
	return &fixture{t, b, store.New(b)}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) change(state *thread.State, edit func(*thread.Tx)) *thread.State {
	f.Helper()
	tx := state.Begin(time.Now().UnixMilli())
	edit(tx)
	_, err := f.store.Append(f.Context(), tx)
	f.must(err)
	return state
}

func (f *fixture) create(prompt string) *thread.State {
	return f.change(thread.New(store.NewID()), func(tx *thread.Tx) {
		tx.Create(schemas.Start{Workflow: "w", Kind: schemas.KindGo}, prompt, schemas.Limits{}, schemas.SharedRoute(schemas.KindGo, "w"))
	})
}

// list returns the threads as a new process would see them.
func (f *fixture) list(before uint64) (all []thread.Summary) {
	err := store.New(f.bus).List(f.Context(), before, func(sum *thread.Summary) (bool, error) {
		all = append(all, *sum)
		return true, nil
	})
	if err != nil {
		f.Error(err)
	}
	return all
}

func TestOfTwoWritersOneWins(t *testing.T) {
	f := newFixture(t)
	mine := f.create("")
	theirs, err := f.store.Load(t.Context(), mine.ID)
	f.must(err)
	f.change(theirs, (*thread.Tx).Cancel)
	tx := mine.Begin(time.Now().UnixMilli())
	tx.Log("late")
	if _, err := f.store.Append(t.Context(), tx); !errors.Is(err, bus.ErrConflict) {
		t.Fatalf("got %v", err)
	}
}

func TestContentOfEverySize(t *testing.T) {
	f := newFixture(t)
	for _, size := range []int{0, schemas.MaxInline, schemas.MaxInline + 1, schemas.ChunkSize, schemas.ChunkSize + 1, 3 * schemas.ChunkSize} {
		prompt := strings.Repeat("é", size/2) + strings.Repeat("x", size%2)
		state, err := f.store.Load(t.Context(), f.create(prompt).ID)
		f.must(err)
		got, err := f.store.Fetch(t.Context(), state.ID, state.Last.Content)
		if err != nil || got != prompt || state.Last.Content.Stored() != (size > schemas.MaxInline) {
			t.Fatalf("%d bytes came back as %d, %v", size, len(got), err)
		}
	}
}

func TestDamagedContentIsAnError(t *testing.T) {
	f := newFixture(t)
	state := f.create(strings.Repeat("x", 2*schemas.ChunkSize))
	piece := f.bus.Prefix().Content(state.ID, state.Last.Content.SHA256, 1)
	f.must(f.bus.Purge(t.Context(), f.bus.Prefix().ContentStream(), piece, 0))
	f.must(f.bus.Put(t.Context(), piece, []byte(strings.Repeat("y", schemas.ChunkSize))))
	if _, err := f.store.Fetch(t.Context(), state.ID, state.Last.Content); !errors.Is(err, store.ErrContent) {
		t.Fatalf("got %v", err)
	}
}

func TestTheIndexEqualsTheLog(t *testing.T) {
	f := newFixture(t)
	var states []*thread.State
	var readers sync.WaitGroup
	for i := range 600 { // Over several pages, while others catch the index up.
		states = append(states, f.create(""))
		if i%3 == 0 {
			f.change(states[i/3], func(tx *thread.Tx) {
				tx.Stop(schemas.Stop{Status: schemas.Failed, Error: strings.Repeat("\x01", i*5)})
			})
		}
		if i%50 == 0 {
			readers.Go(func() { f.list(0) })
			readers.Go(func() { f.list(0) })
		}
	}
	readers.Wait()
	slices.Reverse(states)
	check := func(when string, got []thread.Summary, want []*thread.State) {
		t.Helper()
		if !slices.EqualFunc(got, want, func(a thread.Summary, b *thread.State) bool {
			return a.ID == b.ID && a.Status == b.Status && a.Error == b.Error && a.Seq == b.Seq
		}) {
			t.Fatalf("%s, the %d threads listed are not the %d written", when, len(got), len(want))
		}
	}
	check("at first", f.list(0), states)
	check("from a cursor", f.list(states[299].First), states[300:])
	index := f.bus.Prefix().IndexStream()
	f.must(f.bus.Purge(t.Context(), index, "", 0))
	check("after a purge", f.list(0), states)
	f.must(f.bus.Put(t.Context(), f.bus.Prefix().Subject("index", "2", "checkpoint"), []byte("garbage")))
	check("after damage", f.list(0), states)

	census, err := f.store.Census(t.Context())
	if err != nil || census.Counts[schemas.Failed] != 200 || len(census.Unfinished) != 400 {
		t.Fatalf("got %v and %d unfinished, %v", census.Counts, len(census.Unfinished), err)
	}
	f.must(f.store.Prune(t.Context(), time.Now(), func(string) {}))
	check("after a prune", f.list(0), states[:400])
}

func TestOldThreadsAreListedAcrossALongGap(t *testing.T) {
	f := newFixture(t)
	old := f.create("")
	for range 40 * 256 {
		f.must(f.bus.Conn().Publish(f.bus.Prefix().Log(old.ID), []byte("garbage")))
	}
	recent := f.create("")
	if got := f.list(0); len(got) != 2 || got[0].ID != recent.ID || got[1].ID != old.ID {
		t.Fatalf("got %+v", got)
	}
	state, err := f.store.Load(t.Context(), old.ID)
	f.must(err)
	f.change(state, (*thread.Tx).Cancel)
}

func TestARemovalThatWasCutShortIsFinished(t *testing.T) {
	f := newFixture(t)
	state := f.change(f.create(strings.Repeat("x", schemas.ChunkSize)), (*thread.Tx).Cancel)
	f.change(state, (*thread.Tx).Delete)
	census, err := f.store.Census(t.Context())
	if err != nil || len(census.Unfinished) != 1 || len(f.list(0)) != 0 {
		t.Fatalf("got %+v, %v", census, err)
	}
	f.must(f.store.Finish(t.Context(), census.Unfinished[0]))
	for _, stream := range []string{f.bus.Prefix().LogStream(), f.bus.Prefix().ContentStream()} {
		if left, err := f.bus.Subjects(t.Context(), stream, ">"); len(left) > 0 || err != nil {
			t.Fatalf("left in %s: %v, %v", stream, left, err)
		}
	}
	if census, err = f.store.Census(t.Context()); err != nil || len(census.Unfinished) != 0 {
		t.Fatalf("got %+v, %v", census, err)
	}
}

func TestACorruptThreadCanBeRemoved(t *testing.T) {
	f := newFixture(t)
	state, other := f.create(strings.Repeat("x", 2*schemas.MaxInline)), f.create("go")
	_, err := f.store.Write(f.Context(), &state.Summary, schemas.Record{Events: []schemas.Event{{Type: schemas.StepFinished, Step: 7}}})
	f.must(err)
	if _, err := f.store.Load(f.Context(), state.ID); !errors.Is(err, thread.ErrCorrupt) {
		t.Fatalf("got %v, want a corrupt log", err)
	}
	f.must(f.store.Remove(f.Context(), state.ID))
	content, err := f.bus.Subjects(f.Context(), f.bus.Prefix().ContentStream(), ">")
	f.must(err)
	_, err = f.store.Load(f.Context(), state.ID)
	if list := f.list(0); !errors.Is(err, store.ErrNotFound) || len(content) > 0 || len(list) != 1 || list[0].ID != other.ID {
		t.Errorf("it loads with %v, and left the content %v and the list %v", err, content, list)
	}
}

func TestAMissingOrUnreadableRecordMakesAThreadDamaged(t *testing.T) {
	f := newFixture(t)
	log := f.bus.Prefix().LogStream()
	logged := func(state *thread.State) *thread.State { return f.change(state, func(tx *thread.Tx) { tx.Log("x") }) }
	noStart, gap, unreadable, whole := logged(f.create("")), logged(f.create("")), f.create(""), logged(f.create(""))
	f.must(f.bus.Delete(t.Context(), log, noStart.First))
	middle := gap.Seq
	logged(gap)
	f.must(f.bus.Delete(t.Context(), log, middle))
	_, err := f.bus.Swap(t.Context(), log, f.bus.Prefix().Log(unreadable.ID), unreadable.Seq, []byte("no record"))
	f.must(err)

	list := f.list(0)
	for _, sum := range list {
		state, err := f.store.Load(t.Context(), sum.ID)
		f.must(err)
		if damaged := sum.ID != whole.ID; (sum.Reason == schemas.ReasonDamaged) != damaged || state.Reason != sum.Reason {
			t.Errorf("it is listed as %+v, and loads as %+v", sum, state.Summary)
		} else if damaged {
			f.must(f.store.Remove(t.Context(), sum.ID))
		}
	}
	if left := f.list(0); len(list) != 4 || len(left) != 1 {
		t.Errorf("%d threads were listed, and %d are left", len(list), len(left))
	}
}

func TestRemovalsDoNotRaceWithTheIndex(t *testing.T) {
	f := newFixture(t)
	var kept []string
	var all sync.WaitGroup
	for i := range 60 {
		state := f.change(f.create(""), (*thread.Tx).Cancel)
		if i%3 == 0 {
			kept = append(kept, state.ID)
			continue
		}
		all.Go(func() {
			if err := store.New(f.bus).Remove(t.Context(), state.ID); err != nil {
				t.Error(err)
			}
		})
		all.Go(func() { f.list(0) })
		if i%4 == 0 {
			f.must(f.bus.Purge(t.Context(), f.bus.Prefix().IndexStream(), "", 0))
		}
	}
	all.Wait()
	var listed []string
	for _, sum := range slices.Backward(f.list(0)) {
		listed = append(listed, sum.ID)
	}
	if !slices.Equal(listed, kept) {
		t.Errorf("%d threads are listed, and %d were kept", len(listed), len(kept))
	}
}
