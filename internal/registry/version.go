package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// partSize leaves room for base64 within an entry.
const partSize = store.MaxEntry / 2

// A Version is one content that a workflow has had.
type Version struct {
	// Version is what decide.Workflow.Version gives.
	Version      string `json:"version"`
	RegisteredAt int64  `json:"registeredAt"`
	By           string `json:"by"`
	// Stored is the SHA-256 of the decide.Bundle as JSON, which is kept in so many Parts.
	Stored string `json:"stored"`
	Parts  int    `json:"parts"`
}

func (v Version) part(n int) string { return fmt.Sprintf("%s-%d", v.Stored, n) }

func (r *Registry) versions(h *Head) store.Table[Version] { return tableOf[Version](r, h, "version") }
func (r *Registry) parts(h *Head) store.Table[[]byte]     { return tableOf[[]byte](r, h, "part") }

// save stores w, and completes h.Current.
func (r *Registry) save(ctx context.Context, h *Head, w decide.Workflow) error {
	data, err := json.Marshal(w.Bundle())
	if err != nil {
		return err
	}
	v := &h.Current
	v.Version, v.Stored = w.Version(), schemas.Inline(string(data)).Hash()
	for part := range slices.Chunk(data, partSize) {
		if err := r.parts(h).Put(ctx, v.part(v.Parts), part); err != nil {
			return err
		}
		v.Parts++
	}
	return r.versions(h).Put(ctx, v.Version, *v)
}

// Versions returns those of a workflow, newest first.
func (r *Registry) Versions(ctx context.Context, h *Head) ([]Version, error) {
	all, err := r.versions(h).All(ctx)
	return slices.SortedFunc(maps.Values(all), func(a, b Version) int { return cmp.Compare(b.RegisteredAt, a.RegisteredAt) }), err
}

// Version returns one version of a workflow, or nil.
func (r *Registry) Version(ctx context.Context, h *Head, version string) (*Version, error) {
	if version == h.Current.Version {
		return &h.Current, nil
	}
	return r.versions(h).Get(ctx, version)
}

// Load returns a version as something to start. It reads no file.
func (r *Registry) Load(ctx context.Context, h *Head, v Version) (decide.Workflow, error) {
	w, ok := r.parsed.Get(v.Stored)
	if ok {
		return w, nil
	}
	var data []byte
	for n := range v.Parts {
		part, err := r.parts(h).Get(ctx, v.part(n))
		if err != nil {
			return w, err
		} else if part != nil {
			data = append(data, *part...)
		}
	}
	var bundle decide.Bundle
	if schemas.Inline(string(data)).Hash() != v.Stored || json.Unmarshal(data, &bundle) != nil {
		return w, fmt.Errorf("version %s of the workflow %q: %w; unregister it, and register its file again", v.Version, h.Name, store.ErrContent)
	}
	w, err := bundle.Workflow()
	if err != nil { // It passed its check when it was registered.
		return w, fmt.Errorf("version %s of the workflow %q was %w: %w", v.Version, h.Name, schemas.ErrNewer, err)
	}
	r.parsed.Add(v.Stored, w)
	return w, nil
}
