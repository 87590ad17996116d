package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// claimGrace is how long after its claim a worker may still not answer for a step.
const claimGrace = 2 * time.Second

// hints says what a running thread lacks. Its holders were asked at the given time.
func (c *Client) hints(ctx context.Context, h *history, t *Thread, askedAt time.Time) (hints []string, err error) {
	if !t.Route.Private() {
		if hints, err = c.silentWorkers(ctx, h, t, askedAt); err != nil {
			return nil, err
		}
		if moderated, err := c.queue.Moderated(ctx, t.Route.Inbox); err != nil {
			return nil, err
		} else if !moderated && t.Kind == schemas.KindGo {
			hints = append(hints, fmt.Sprintf("no moderator hosts the Go workflow %q; start the program that calls moderator.Serve for it", t.Workflow))
		} else if !moderated {
			hints = append(hints, "no moderator is running; start one with: rondo serve, or rondo moderator")
		}
	}
	asked := map[string]bool{}
	for _, dispatch := range h.state.InFlight() {
		st, queue := h.flights[dispatch], h.state.Queue(dispatch)
		if asked[st.Role] || t.Steps[st.Number-1].Status != StepQueued || (schemas.Route{Queue: queue}).Private() {
			continue
		}
		asked[st.Role] = true
		call := h.state.Pinned(*st.call)
		_, signal := h.state.Signal(c.bus.Prefix(), dispatch)
		if st.Merging {
			call.Role, call.Runs = signal.Role, ""
		}
		if hint, err := c.unserved(ctx, h.state, queue, &call, signal.Files != nil && !signal.Files.Optional); err != nil {
			return nil, err
		} else if hint != "" {
			hints = append(hints, hint)
		}
	}
	slices.Sort(hints)
	return hints, nil
}

// silentWorkers names the workers that have claimed a step, and did not answer for it.
func (c *Client) silentWorkers(ctx context.Context, h *history, t *Thread, askedAt time.Time) ([]string, error) {
	silent := map[int]string{}
	for dispatch, st := range h.flights {
		if t.Steps[st.Number-1].Status != StepQueued {
			continue
		}
		if claim, err := c.queue.Claimed(ctx, t.ID, dispatch); err != nil {
			return nil, err
		} else if claim != nil && askedAt.Sub(claim.Time) > claimGrace {
			silent[dispatch] = fmt.Sprintf("worker %.200s has stopped answering for step %d; another worker gets the step if it stays silent", claim.Worker, st.Number)
		}
	}
	if len(silent) == 0 {
		return nil, nil
	}
	// A worker that has finished is silent too. Its result is in the queue, or by now in the log.
	finished, err := c.queue.Results(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(silent, func(dispatch int, _ string) bool { return finished[dispatch] })
	err = c.store.Read(ctx, t.ID, h.state.Seq, func(rec *schemas.Record) error {
		for _, e := range rec.Events {
			delete(silent, e.Dispatch)
		}
		return nil
	})
	return slices.Collect(maps.Values(silent)), err
}

func workerCommand(state *thread.State, call *schemas.Call) string {
	switch {
	case state.Kind == schemas.KindScript:
		return "rondo worker --agent SPEC"
	case state.Start.Source.Path != "" && call.Kind != schemas.RoleRemote:
		if path := pinnedPath(state.Start); path != "" {
			return shellquote.Join("rondo", "worker", path)
		}
		return fmt.Sprintf(`rondo worker FILE, where FILE has the text that "rondo show %s --source" prints`, state.ID)
	default:
		return shellquote.Join("rondo", "worker", "--workflow", state.Workflow, "--role", call.Role, "--", "PROGRAM") + ", or a worker of your own"
	}
}

// unserved says why no worker takes a call from a queue, or returns "" if one may.
func (c *Client) unserved(ctx context.Context, state *thread.State, queue string, call *schemas.Call, needsFiles bool) (string, error) {
	subject := c.bus.Prefix().Worker(queue, schemas.Escape(call.Role))
	answer, err := c.bus.Ask(ctx, subject, time.Second)
	if err != nil {
		return "", err
	}
	var first schemas.Presence
	if schemas.Decode(answer, &first) != nil { // A minimal worker does not answer, but it pulls, or has a step in hand.
		info, err := c.bus.ConsumerInfo(ctx, schemas.RoleConsumer(queue, schemas.Escape(call.Role)))
		if err != nil || info != nil && (info.NumWaiting > 0 || keptAlive(info)) {
			return "", err
		}
		command := workerCommand(state, call)
		if needsFiles {
			command = strings.Replace(command, "rondo worker ", "rondo worker --workspace git ", 1)
		}
		return fmt.Sprintf("no worker serves role %q; start one with: %s", call.Role, command), nil
	}
	differences := func(p schemas.Presence) []string { return call.Runs.Differences(p.Runs[call.Role]) }
	lacksFiles := func(p schemas.Presence) bool { return needsFiles && p.NoWorkspace }
	if differences(first) == nil && !lacksFiles(first) {
		return "", nil
	}
	workers, err := c.queue.RollCall(ctx, subject)
	var keys []string
	for _, w := range workers {
		if differences(w) == nil && !lacksFiles(w) {
			return "", nil
		}
		keys = append(keys, differences(w)...)
	}
	if slices.ContainsFunc(workers, func(p schemas.Presence) bool { return differences(p) == nil }) {
		return fmt.Sprintf("no worker of role %q uses workspaces, and this thread has files of its own; "+
			"to let one run code from the bus, start it with --workspace git", call.Role), err
	}
	if err != nil || keys == nil {
		return "", err
	}
	slices.Sort(keys)
	differ := "` differs"
	if keys = slices.Compact(keys); len(keys) > 1 {
		differ = "` differ"
	}
	return fmt.Sprintf("no worker serves role %q as this thread pinned it: their `%s; start one with the pinned file, "+
		"or move the thread to theirs with: rondo repin FILE %s", call.Role, strings.Join(keys, "` and `")+differ, state.ID), nil
}

// pinnedPath returns where this machine has a thread's pinned file, or "". The thread
// may have been started from text, or on another machine.
func pinnedPath(start *schemas.Start) string {
	path := start.Source.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(start.Cwd, path)
	}
	if !disk.IsFile(path) {
		return ""
	}
	pinned := func(text string) bool { return schemas.Inline(text).Hash() == start.Source.Text.Hash() }
	if found, err := textfile.Read(path, schemas.MaxSource); err == nil && pinned(found) {
		return path
	}
	if w, err := Load(path); err == nil && pinned(w.Source) { // It was pinned without its secrets.
		return path
	}
	return ""
}

// Hints returns the Hints of each of the threads, as Get gives them, but for those
// about a worker that has just gone silent. It reads only the logs of threads that
// have a step in a queue, or no moderator.
func (c *Client) Hints(ctx context.Context, threads []Summary) ([][]string, error) {
	suspect, err := c.suspects(ctx, threads)
	if err != nil {
		return nil, err
	}
	hints := make([][]string, len(threads))
	var group errgroup.Group
	group.SetLimit(8)
	for i, s := range threads {
		if s.Status != schemas.Running || !suspect[s.ID] {
			continue
		}
		group.Go(func() error {
			t, err := c.Get(ctx, s.ID)
			if err == nil {
				hints[i] = t.Hints
			} else if errors.Is(err, ErrNotFound) || errors.Is(err, schemas.ErrNewer) {
				return nil
			}
			return err
		})
	}
	return hints, group.Wait()
}

// suspects returns the IDs of threads that may lack a worker or a moderator.
func (c *Client) suspects(ctx context.Context, threads []Summary) (map[string]bool, error) {
	suspect, moderated := map[string]bool{}, map[string]bool{}
	for _, s := range threads {
		if s.Status != schemas.Running {
			continue
		}
		if _, asked := moderated[s.Route.Inbox]; !asked {
			var err error
			if moderated[s.Route.Inbox], err = c.queue.Moderated(ctx, s.Route.Inbox); err != nil {
				return nil, err
			}
		}
		suspect[s.ID] = !moderated[s.Route.Inbox]
	}
	if len(suspect) == 0 {
		return suspect, nil
	}
	prefix := c.bus.Prefix()
	signals, err := c.bus.Subjects(ctx, prefix.QueueStream(), prefix.Subject("signal", "*", "*", "*", "*"))
	for subject := range signals {
		suspect[strings.Split(subject, ".")[4]] = true
	}
	return suspect, err
}
