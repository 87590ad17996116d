package unattended

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/registry"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/store"
)

// maxReason bounds each text that is kept of a firing or a notice.
const maxReason = 500

// fireSchedules deals with every time that is due, and returns when to look again.
func (s *Service) fireSchedules(ctx context.Context, heads []registry.Head) time.Time {
	next := s.now().Add(pollEvery)
	for _, h := range heads {
		if len(h.Schedules) == 0 {
			continue
		}
		w, fault := s.registry.Load(ctx, &h, h.Current)
		for _, state := range h.Schedules {
			if w.File == nil {
				break
			}
			trigger := w.File.Trigger(state.Trigger)
			if at := trigger.Schedule.Next(time.UnixMilli(state.Through)); state.Starting || !at.After(s.now()) {
				fault = errors.Join(fault, s.fire(ctx, &h, w, trigger))
			} else if at.Before(next) {
				next = at
			}
		}
		s.warn(ctx, "cannot fire a schedule", h.Name, fault)
	}
	return next
}

// fire records the decision on a time, with the ID of its thread, before it starts that.
// Whoever finds the decision repeats the start, in case its maker died first.
func (s *Service) fire(ctx context.Context, h *registry.Head, w client.Workflow, trigger *file.Trigger) error {
	var decided registry.Schedule
	err := s.changeSchedule(ctx, h.Name, trigger, func(latest *registry.Head, state *registry.Schedule) (err error) {
		if decided = (registry.Schedule{}); latest.Current.Version != h.Current.Version {
			return nil // The next pass has the new version.
		}
		if !state.Starting {
			err = s.decide(ctx, trigger, state)
		}
		decided = *state
		return err
	})
	if err != nil || !decided.Starting {
		return err
	}
	firing := *decided.Last
	prompt, args, err := trigger.AtTime(time.UnixMilli(firing.At))
	if err == nil {
		_, err = s.client.Start(client.As(ctx, client.BySchedule), w, prompt, client.StartOptions{ID: firing.Thread, Args: args, Limits: h.Limits})
		if err != nil && !errors.Is(err, client.ErrRefused) {
			return err
		}
	}
	if err != nil {
		firing.Thread, firing.Error = "", text.Head(err.Error(), maxReason)
		s.log.Warn("a schedule could not start its thread", "workflow", h.Name, "error", err)
	}
	return s.changeSchedule(ctx, h.Name, trigger, func(_ *registry.Head, state *registry.Schedule) error {
		if state.Starting && state.Through == decided.Through {
			state.Starting, state.Last = false, &firing
		}
		return nil
	})
}

// decide moves state on to the newest time that is due, if there is one.
func (s *Service) decide(ctx context.Context, trigger *file.Trigger, state *registry.Schedule) error {
	through := time.UnixMilli(state.Through)
	at, due := trigger.Schedule.Due(through, s.now())
	if !due {
		return nil
	}
	state.Through = at.UnixMilli()
	state.Last = &registry.Firing{At: state.Through, Missed: trigger.Schedule.Next(through).Before(at)}
	if state.Thread != "" && !trigger.Overlap {
		last, err := s.store.Load(ctx, state.Thread)
		if err == nil && !last.Absent() && !last.Status.Finished() {
			state.Last.Skipped = fmt.Sprintf("the last thread, %s, was still %s, and the trigger has no overlap: true", last.ID, last.Status)
			return nil
		} else if err != nil && !gone(err) {
			return err
		}
	}
	state.Thread, state.Starting = store.NewID(), true
	state.Last.Thread = state.Thread
	return nil
}

func (s *Service) changeSchedule(ctx context.Context, name string, trigger *file.Trigger, edit func(*registry.Head, *registry.Schedule) error) error {
	return s.registry.Change(ctx, name, func(h *registry.Head) error {
		if i := slices.IndexFunc(h.Schedules, func(s registry.Schedule) bool { return s.Trigger == trigger.ID }); i >= 0 {
			return edit(h, &h.Schedules[i])
		}
		return nil
	})
}
