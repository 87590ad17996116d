package client_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func (l *lab) load(data []byte) (string, error) { return l.Import(l.ctx, bytes.NewReader(data)) }

func TestImportIsTheSameThreadHoweverOftenItIsMade(t *testing.T) {
	t.Parallel()
	here, there := newLab(t), newLab(t)
	original := here.run(here.file(), strings.Repeat("né\u0085", 200_000), client.StartOptions{Key: "job"})
	data := here.export(original.ID)

	var imports sync.WaitGroup
	for range 3 {
		imports.Go(func() {
			if _, err := there.load(data); err != nil {
				t.Error(err)
			}
		})
	}
	imports.Wait()
	there.wantSame("the import", there.wait(there.load(data)), original)
	there.wantSame("an import where it came from", here.wait(here.load(data)), original)
	if !bytes.Equal(there.export(original.ID), data) {
		t.Error("the export of the import differs")
	}
	there.wantSame("the key's thread", there.run(there.file(), "", client.StartOptions{Key: "job"}).ID, original.ID)

	there.check(there.Remove(there.ctx, original.ID))
	there.wantSame("an import after a removal", there.wait(there.load(data)), original)
	there.wantBill()
}

func TestImportStartsNothing(t *testing.T) {
	t.Parallel()
	there := newLab(t)
	idle := client.New(testbus.New(t))
	id, err := idle.Start(t.Context(), *there.file(), "a flag", client.StartOptions{})
	there.check(err)
	var early bytes.Buffer
	there.check(idle.Export(t.Context(), id, &early))

	there.wantSame("the reason", there.wait(there.load(early.Bytes())).Reason, schemas.ReasonInterrupted)
	there.check(queue.New(there.bus).Nudge(there.ctx, &thread.Summary{ID: id, Seq: 1, Route: schemas.SharedRoute(schemas.KindFile, "review")}))
	there.run(there.script("return 1"), "", client.StartOptions{}) // The moderator has been past the nudge.
	there.wantBill()

	done := there.wait(id, there.Resume(there.ctx, id, client.ResumeOptions{}))
	there.wantResult(done, "read")
	there.wantSame("an import after it has gone on", there.wait(there.load(early.Bytes())), done)
	_, err = idle.Import(t.Context(), bytes.NewReader(there.export(id)))
	there.wantRefused(err, "is running here")
}

func TestImportOfAThreadThatWentOnElsewhere(t *testing.T) {
	t.Parallel()
	home, away, third := newLab(t), newLab(t), newLab(t)
	id := home.run(home.file(), "a flag", client.StartOptions{Limits: client.Limits{MaxRounds: 1}}).ID
	for i, l := range []*lab{away, third} {
		l.wait(l.load(home.export(id)))
		l.wait(id, l.Resume(l.ctx, id, client.ResumeOptions{Limits: client.Limits{MaxRounds: 8 + i}}))
		l.wantBill("coder 2", "reviewer 1", "reviewer 3")
	}
	home.wantResult(home.wait(home.load(away.export(id))), "read")
	_, err := home.load(third.export(id))
	home.wantRefused(err, "has gone another way")

	other, err := export.Read(bytes.NewReader(home.export(home.run(home.file(), "other", client.StartOptions{}).ID)))
	home.check(err)
	other.ID = id
	var renamed bytes.Buffer
	home.check(export.Write(home.ctx, &renamed, other))
	_, err = home.load(renamed.Bytes())
	home.wantRefused(err, "a different thread")
}

func TestADamagedExportImportsNothing(t *testing.T) {
	t.Parallel()
	here, there := newLab(t), newLab(t)
	id := here.run(here.file(), "a flag", client.StartOptions{}).ID
	data := here.export(id)
	_, err := there.load(data[:len(data)-5])
	there.wantRefused(err, "line 8 ")
	if _, err := there.Get(there.ctx, id); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("want no thread, got %v", err)
	}
}

// A crash is a prefix of the records that a whole copy wrote.
func TestAHalfWrittenCopyCannotRun(t *testing.T) {
	t.Parallel()
	here, whole := newLab(t), newLab(t)
	parent := here.run(here.file("meta.approved", "round >= 40"), strings.Repeat("x", 60_000), client.StartOptions{Limits: client.Limits{MaxRounds: 40}})
	fork := here.fork(parent, client.ForkOptions{})
	data := here.export(parent.ID)
	whole.wait(whole.load(data))

	crashed := newLab(t)
	for id, from := range map[string]*lab{parent.ID: whole, fork.ID: here} {
		records, err := from.Records(from.ctx, id)
		from.check(err)
		last := slices.IndexFunc(records, func(rec schemas.Record) bool { return !rec.Partial })
		if last < 1 {
			t.Fatal("the copy was written in one record")
		}
		sum := thread.Summary{ID: id}
		for _, rec := range records[:last] {
			_, err := store.New(crashed.bus).Write(crashed.ctx, &sum, rec)
			crashed.check(err)
			_, forkErr := crashed.Fork(crashed.ctx, id, client.ForkOptions{})
			for _, err := range []error{
				crashed.Resume(crashed.ctx, id, client.ResumeOptions{}), crashed.Cancel(crashed.ctx, id),
				crashed.Export(crashed.ctx, id, new(bytes.Buffer)), forkErr,
			} {
				crashed.wantRefused(err, "only part of a copy")
			}
		}
	}
	crashed.check(crashed.Remove(crashed.ctx, fork.ID))
	crashed.wantSame("the finished import", crashed.wait(crashed.load(data)), parent)
	crashed.wantBill()
}
