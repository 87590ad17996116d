package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A Registration is a registered workflow as it stands. It holds no secret.
type Registration struct {
	Name        string       `json:"name"`
	Kind        schemas.Kind `json:"kind"`
	Description string       `json:"description"`
	// WorkflowVersion is the current one.
	WorkflowVersion
	// Inputs is their JSON Schema, or null.
	Inputs   json.RawMessage   `json:"inputs"`
	Limits   Limits            `json:"limits"`
	Edges    []schemas.Edge    `json:"edges"`
	Triggers []Trigger         `json:"triggers"`
	Notify   []NoticeTarget    `json:"notify"`
	Versions []WorkflowVersion `json:"versions"`
	// Error says why the current version cannot be read.
	Error string `json:"error,omitempty"`
}

// A WorkflowVersion is one content that a registered workflow has had.
type WorkflowVersion struct {
	Version      string `json:"version"`
	RegisteredAt int64  `json:"registeredAt"`
	By           string `json:"by"`
}

// A Trigger starts threads of a registered workflow.
type Trigger struct {
	// Kind is "cron" or "webhook".
	Kind     string `json:"kind"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	Overlap  bool   `json:"overlap,omitempty"`
	// Next is the next time. It is in the past while no moderator runs.
	Next    int64  `json:"next,omitempty"`
	Webhook string `json:"webhook,omitempty"`
	// Path is where rondo serve takes the webhook's deliveries.
	Path string  `json:"path,omitempty"`
	If   string  `json:"if,omitempty"`
	Last *Firing `json:"last,omitempty"`
}

// A Firing is what came of one time of a schedule, or of one signed delivery to a webhook.
type Firing = registry.Firing

// A NoticeTarget is where a registered workflow's notices go.
type NoticeTarget struct {
	// When is empty for a target that only older versions have.
	When []schemas.Status `json:"when"`
	// To is the variable that holds the URL, or the URL's host.
	To string `json:"to"`
	// Pending counts the notices that are being tried, and Error says why the last try failed.
	Pending int    `json:"pending"`
	Error   string `json:"error,omitempty"`
	SentAt  int64  `json:"sentAt,omitempty"`
}

// Workflows returns the registered workflows, in the order of their names.
func (c *Client) Workflows(ctx context.Context) ([]Registration, error) {
	heads, err := c.registry.All(ctx)
	all := make([]Registration, len(heads))
	for i := 0; i < len(heads) && err == nil; i++ {
		all[i], err = c.registration(ctx, &heads[i])
	}
	return all, err
}

// Workflow returns one registered workflow.
func (c *Client) Workflow(ctx context.Context, name string) (Registration, error) {
	h, err := c.registry.Get(ctx, name)
	if h == nil {
		return Registration{}, cmp.Or(err, notRegistered(name))
	}
	return c.registration(ctx, h)
}

func shownVersion(v registry.Version) WorkflowVersion {
	return WorkflowVersion{v.Version, v.RegisteredAt, v.By}
}

func (c *Client) registration(ctx context.Context, h *registry.Head) (Registration, error) {
	r := Registration{
		Name: h.Name, WorkflowVersion: shownVersion(h.Current), Limits: h.Limits, Inputs: json.RawMessage("null"),
		Edges: []schemas.Edge{}, Triggers: []Trigger{}, Notify: []NoticeTarget{},
	}
	versions, err := c.registry.Versions(ctx, h)
	if err != nil {
		return r, err
	}
	for _, v := range versions {
		r.Versions = append(r.Versions, shownVersion(v))
	}
	w, err := c.registry.Load(ctx, h, h.Current)
	if errors.Is(err, store.ErrContent) || errors.Is(err, schemas.ErrNewer) {
		r.Error = err.Error()
		return r, nil
	}
	if r.Kind, r.Description = w.Kind(), w.Description(); w.File == nil {
		return r, err
	}
	r.Inputs, r.Edges = json.RawMessage(cmp.Or(w.File.InputSchema, "null")), w.File.Graph()
	deliveries, err := c.registry.Deliveries(h).All(ctx)
	if err != nil {
		return r, err
	}
	for _, t := range w.File.Triggers {
		r.Triggers = append(r.Triggers, shownTrigger(h, t, deliveries))
	}
	outboxes, err := c.registry.Outboxes(h).All(ctx)
	for _, target := range h.Targets {
		o := outboxes[target.ID()]
		shown := NoticeTarget{When: []schemas.Status{}, To: target.Shown(), Pending: len(o.Pending), Error: o.Error, SentAt: o.SentAt}
		for _, n := range w.File.Notify {
			if n.Target == target.Target {
				shown.When = append(shown.When, n.When...)
			}
		}
		if len(shown.When)+shown.Pending > 0 {
			r.Notify = append(r.Notify, shown)
		}
	}
	return r, err
}

func shownTrigger(h *registry.Head, t *file.Trigger, deliveries map[string]Firing) Trigger {
	if i := slices.IndexFunc(h.Schedules, func(s registry.Schedule) bool { return s.Trigger == t.ID }); i >= 0 {
		s := h.Schedules[i]
		return Trigger{
			Kind: "cron", Cron: t.Cron, Timezone: t.Timezone, Overlap: t.Overlap,
			Next: t.Schedule.Next(time.UnixMilli(s.Through)).UnixMilli(), Last: s.Last,
		}
	}
	shown := Trigger{Kind: "webhook", Webhook: t.Webhook, Path: "/hooks/" + url.PathEscape(h.Name), If: t.If}
	if last, ok := deliveries[t.ID]; ok {
		shown.Last = &last
	}
	return shown
}
