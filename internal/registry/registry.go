// Package registry keeps registered workflows: their versions, and how far their
// triggers and notices have come.
package registry

import (
	"context"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A Registry is safe for concurrent use, and any number may share a bus.
type Registry struct {
	bus    *bus.Bus
	store  *store.Store
	heads  store.Table[Head]
	parsed *lru.Cache[string, decide.Workflow] // by Version.Stored
}

// New returns the registry on b.
func New(b *bus.Bus) *Registry {
	s := store.New(b)
	parsed, _ := lru.New[string, decide.Workflow](1024) // Only a size below 1 fails.
	return &Registry{bus: b, store: s, heads: store.NewTable[Head](s, "workflow"), parsed: parsed}
}

// A Head is one registered workflow. Its schedules are part of it, so that one
// compare-and-set orders each firing against each register and unregister.
type Head struct {
	Name string `json:"name"`
	// ID is new each time that the name is registered afresh. All else that is kept of the
	// workflow is under it, so an unregister cannot delete what a later register wrote.
	ID      string         `json:"id"`
	Current Version        `json:"current"`
	Limits  schemas.Limits `json:"limits"`
	// Schedules has an entry for each cron trigger of the current version, in their order.
	Schedules []Schedule `json:"schedules,omitempty"`
	// Targets has those of all versions, since a thread keeps its version.
	Targets []Target `json:"targets,omitempty"`
}

// A Schedule is how far a cron trigger has come.
type Schedule struct {
	// Trigger is the ID of a file.Trigger.
	Trigger string `json:"trigger"`
	// Through is the last time that was dealt with, or when the trigger was registered.
	Through int64   `json:"through"`
	Last    *Firing `json:"last,omitempty"`
	// Thread is the newest thread that the trigger started.
	Thread string `json:"thread,omitempty"`
	// Starting says that Last is decided, but its thread may not be in the log yet.
	Starting bool `json:"starting,omitempty"`
}

// A Firing is what came of one time of a schedule, or of one delivery to a webhook.
// It has one of Thread, Skipped and Error.
type Firing struct {
	At     int64  `json:"at"`
	Thread string `json:"thread,omitempty"`
	// Skipped says why no thread was wanted, and Error why none could be started.
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
	// Missed says that earlier times passed while no moderator ran.
	Missed bool `json:"missed,omitempty"`
}

// A Target is where notices go.
type Target struct {
	file.Target
	// From is where the log ended when the target was first registered.
	From uint64 `json:"from"`
}

func tableOf[T any](r *Registry, h *Head, kind string) store.Table[T] {
	return store.NewTable[T](r.store, "of."+h.ID+"."+kind)
}

// Deliveries has the last Firing of each webhook trigger, by its ID.
func (r *Registry) Deliveries(h *Head) store.Table[Firing] { return tableOf[Firing](r, h, "delivery") }

// Get returns the workflow of that name, or nil.
func (r *Registry) Get(ctx context.Context, name string) (*Head, error) {
	return r.heads.Get(ctx, name)
}

// All returns every workflow, in the order of their names.
func (r *Registry) All(ctx context.Context) ([]Head, error) {
	all, err := r.heads.All(ctx)
	return slices.SortedFunc(maps.Values(all), func(a, b Head) int { return strings.Compare(a.Name, b.Name) }), err
}

// Change edits a workflow by compare-and-set, unless it has been unregistered.
func (r *Registry) Change(ctx context.Context, name string, edit func(*Head) error) error {
	return r.heads.Update(ctx, name, func(h *Head) (*Head, error) {
		if h == nil {
			return nil, nil
		}
		return h, edit(h)
	})
}

// Register makes w the current version of its name, and reports whether it was another.
func (r *Registry) Register(ctx context.Context, w decide.Workflow, by string, limits func(old schemas.Limits) schemas.Limits) (changed bool, err error) {
	end, err := r.store.End(ctx)
	if err != nil {
		return false, err
	}
	fresh, now := store.NewID(), r.bus.Now().UnixMilli()
	err = r.heads.Update(ctx, w.Name, func(h *Head) (*Head, error) {
		if h == nil {
			h = &Head{Name: w.Name, ID: fresh}
		}
		if h.Limits = limits(h.Limits); h.Current.Version == w.Version() {
			return h, nil
		}
		changed, h.Current = true, Version{RegisteredAt: now, By: by}
		h.follow(w, now, end)
		return h, r.save(ctx, h, w)
	})
	_ = r.bus.Conn().Publish(r.bus.Prefix().Registered(), nil) // Moderators also look by themselves, more slowly.
	return changed, err
}

// follow gives h the schedules and targets of w. A schedule that is unchanged goes on
// where it was. A changed one begins now, but knows the last thread of the one that it replaces.
func (h *Head) follow(w decide.Workflow, now int64, end uint64) {
	old := h.Schedules
	if h.Schedules = nil; w.File == nil {
		return
	}
	for _, t := range w.File.Triggers {
		if t.Schedule == nil {
			continue
		}
		s := Schedule{Trigger: t.ID, Through: now}
		if i := slices.IndexFunc(old, func(s Schedule) bool { return s.Trigger == t.ID }); i >= 0 {
			s = old[i]
		} else if place := len(h.Schedules); place < len(old) && w.File.Trigger(old[place].Trigger) == nil {
			s.Thread = old[place].Thread
		}
		h.Schedules = append(h.Schedules, s)
	}
	for _, n := range w.File.Notify {
		if !slices.ContainsFunc(h.Targets, func(t Target) bool { return t.Target == n.Target }) {
			h.Targets = append(h.Targets, Target{n.Target, end})
		}
	}
}

// Unregister deletes a workflow with its versions and the notices that are not sent yet,
// and reports whether there was one.
func (r *Registry) Unregister(ctx context.Context, name string) (found bool, err error) {
	var id string
	err = r.heads.Update(ctx, name, func(h *Head) (*Head, error) {
		if h != nil && id != "" && h.ID != id { // It has been registered again meanwhile.
			return h, nil
		} else if h != nil {
			id = h.ID
		}
		return nil, nil
	})
	if err != nil || id == "" {
		return false, err
	}
	return true, store.NewTable[struct{}](r.store, "of."+id).Clear(ctx)
}

// An Outbox has the notices that one Target has not taken yet. They are in one entry with
// the place in the log that they come from, so no notice is entered twice or passed over.
type Outbox struct {
	// Through is how far the log has been searched.
	Through uint64   `json:"through"`
	Pending []Notice `json:"pending,omitempty"`
	// Error says why the last try failed, until one succeeds.
	Error  string `json:"error,omitempty"`
	SentAt int64  `json:"sentAt,omitempty"`
}

// A Notice tells of one record of a thread.
type Notice struct {
	Thread string         `json:"thread"`
	Seq    uint64         `json:"seq"`
	Status schemas.Status `json:"status"`
	Reason string         `json:"reason,omitempty"`
	// Asker is the thread that asks a person, if one does: Thread, or a child of it.
	Asker string `json:"asker,omitempty"`
	// Detail is the question or the error, as a role or the file wrote it.
	Detail string `json:"detail,omitempty"`

	Tries int `json:"tries,omitempty"`
	// Due is when to try next. While a try is under way, it is when that counts as lost.
	Due int64 `json:"due,omitempty"`
	// Sender names that try.
	Sender string `json:"sender,omitempty"`
}

// Outboxes has those of a workflow, by the ID of their Target.
func (r *Registry) Outboxes(h *Head) store.Table[Outbox] { return tableOf[Outbox](r, h, "outbox") }
