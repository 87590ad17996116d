package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/decide/replay"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// fileKind is for workflow files.
type fileKind struct{}

func (fileKind) decider(d *Deciders, fetch fetcher) Decider {
	return stateless(func(ctx context.Context, tx *thread.Tx) error {
		f, err := d.pinnedFile(ctx, tx.State, fetch)
		if errors.Is(err, file.ErrNotMapping) {
			tx.Stop(schemas.Stop{Status: schemas.Failed, Error: "cannot route this thread: " + err.Error()})
			return nil
		} else if err != nil {
			return err
		}
		return thread.Moderated(f).Decide(tx)
	})
}

func (fileKind) replay(ctx context.Context, d *Deciders, log *export.Log, with *Workflow) (*replay.Divergence, error) {
	if with != nil {
		return replay.Moderated(ctx, log, replay.Always(with.File))
	}
	return replay.Moderated(ctx, log, func(state *thread.State) (thread.Moderator, error) { return d.pinnedFile(ctx, state, log.Fetch) })
}

func (fileKind) graph(ctx context.Context, d *Deciders, log *export.Log, state *thread.State) ([]schemas.Edge, error) {
	f, err := d.pinnedFile(ctx, state, log.Fetch)
	if err != nil {
		return goKind{}.graph(ctx, d, log, state) // The routes that were taken are still known.
	}
	return f.Graph(), nil
}

// A pinnedKey stands for a file and its children, whose types it has.
type pinnedKey struct {
	schemas.Source
	children string
}

// pinnedFile returns the file that the thread has now. A file passed its check
// before it was pinned, so a mistake in it means that a newer version pinned it,
// unless the text could be a workflow in no version.
func (d *Deciders) pinnedFile(ctx context.Context, state *thread.State, fetch fetcher) (*file.File, error) {
	return d.fileAmong(ctx, state.Start.Source, state.Workflows(), fetch)
}

func (d *Deciders) fileAmong(ctx context.Context, own schemas.Source, pins []schemas.Pinned, fetch fetcher) (*file.File, error) {
	key := pinnedKey{Source: own}
	for _, pin := range pins {
		key.children += pin.Key + "\x00" + pin.Start.Source.Text.Hash()
	}
	if f, ok := d.files.Get(key); ok {
		return f, nil
	}
	source, unread := fetch(ctx, key.Text)
	if unread != nil {
		return nil, unread
	}
	w, err := fromPins(schemas.KindFile, key.Path, source, pins, func(blob schemas.Blob) (string, error) {
		child, err := fetch(ctx, blob)
		unread = cmp.Or(unread, err)
		return child, err
	})
	if unread != nil {
		return nil, unread
	}
	if errors.Is(err, file.ErrNotMapping) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("its pinned file was %w: %w", schemas.ErrNewer, err)
	}
	d.files.Add(key, w.File)
	return w.File, nil
}

// FileOf returns the file that a thread of that kind has now.
func FileOf(ctx context.Context, s *store.Store, state *thread.State) (*file.File, error) {
	d := New(s, nil)
	defer d.Close()
	return d.pinnedFile(ctx, state, d.fetcher(state.ID))
}
