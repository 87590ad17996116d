package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/schemas"
)

// Stats sum up threads, by workflow.
type Stats struct {
	Threads int `json:"threads"`
	// Workflows are in the order of their names.
	Workflows []*WorkflowStats `json:"workflows"`
}

// WorkflowStats sum up the threads of one workflow.
type WorkflowStats struct {
	Workflow string                 `json:"workflow"`
	Threads  int                    `json:"threads"`
	Statuses map[schemas.Status]int `json:"statuses"`
	// Usage includes that of the threads' children.
	Usage schemas.Usage `json:"usage"`
	// Roles and Routes are in the order in which the newest threads came to them.
	Roles  []*RoleStats  `json:"roles"`
	Routes []*RouteStats `json:"routes"`

	roles  map[string]*RoleStats
	routes map[RouteStats]*RouteStats
}

// RoleStats sum up the steps of one role. An each counts by its items, and a script's calls by their phase.
type RoleStats struct {
	Role    string `json:"role"`
	Results int    `json:"results"`
	// Failures counts failed attempts, whether or not a later one gave a result.
	Failures int `json:"failures"`
	// TimeMs is that of all attempts together, or where no worker plays the role, of its waits.
	TimeMs int64         `json:"timeMs"`
	Usage  schemas.Usage `json:"usage"`
}

// RouteStats say how often one route was taken.
type RouteStats struct {
	schemas.Edge
	// Route counts from 1 among the routes of From. It is 0 for a moderator function.
	Route int `json:"route"`
	Count int `json:"count"`
}

// Stats sums up the threads that f selects, whatever its Limit. It leaves out threads with
// stubs, and the rounds that a fork has from its parent.
func (c *Client) Stats(ctx context.Context, f Filter) (*Stats, error) {
	all, byName := &Stats{Workflows: []*WorkflowStats{}}, map[string]*WorkflowStats{}
	err := scan(ctx, c, f, func(log *export.Log) *export.Log { return log }, func(s Summary, log *export.Log) bool {
		if s.Stubbed {
			return true
		}
		w := byName[s.Workflow]
		if w == nil {
			w = newWorkflowStats(s.Workflow)
			byName[s.Workflow], all.Workflows = w, append(all.Workflows, w)
		}
		all.Threads++
		w.Threads++
		w.Statuses[s.Status]++
		w.Usage = w.Usage.Plus(s.Usage)
		w.add(log)
		return true
	})
	slices.SortFunc(all.Workflows, func(a, b *WorkflowStats) int { return cmp.Compare(a.Workflow, b.Workflow) })
	return all, err
}

func newWorkflowStats(name string) *WorkflowStats {
	return &WorkflowStats{
		Workflow: name, Statuses: map[schemas.Status]int{}, Roles: []*RoleStats{}, Routes: []*RouteStats{},
		roles: map[string]*RoleStats{}, routes: map[RouteStats]*RouteStats{},
	}
}

func (w *WorkflowStats) add(log *export.Log) {
	type opened struct {
		call *schemas.Call
		at   int64
	}
	var (
		start       = log.Start()
		steps       = map[int]opened{}
		round, from = 0, schemas.START
		decided     *RouteStats // in this round, which a resume may ask about again
	)
	for _, rec := range log.Records {
		for i := range rec.Events {
			e := &rec.Events[i]
			own := round >= start.ParentRound || !start.Kind.Moderated()
			switch st, ok := steps[e.Step]; {
			case !own:
			case e.Type == schemas.StepOpened:
				steps[e.Step] = opened{e.Call, rec.Time}
			case e.Type == schemas.Decided:
				if decided != nil {
					decided.Count--
				}
				decided = w.route(from, e.Decision)
				decided.Count++
			case ok && st.call.Each == nil && e.Type != schemas.NoteAdded:
				w.role(cmp.Or(st.call.Phase, st.call.Role)).add(e, st.call.Kind.Dispatched(), rec.Time-st.at)
			}
			if e.Message != nil && e.Start == nil {
				round, from, decided = round+1, e.Message.Role, nil
			}
		}
	}
}

func (r *RoleStats) add(e *schemas.Event, played bool, open int64) {
	finished := e.Type == schemas.StepFinished || e.Type == schemas.MemberFinished
	if finished && (e.Attempt != nil || !played) { // Any other is a result that a fork kept.
		r.Results++
	}
	if !played && (finished || e.Type == schemas.StepFailed) {
		r.TimeMs += max(open, 0)
	}
	if e.Child != nil {
		r.Usage = r.Usage.Plus(e.Child.Added)
	}
	if a := e.Attempt; a != nil {
		if r.Usage = r.Usage.Plus(a.Usage); a.StartedAt > 0 && played {
			r.TimeMs += max(a.EndedAt-a.StartedAt, 0)
		}
		if e.Type == schemas.StepFailed || e.Type == schemas.StepRequeued && a.Outcome.UsesAttempt() {
			r.Failures++
		}
	}
}

func (w *WorkflowStats) role(name string) *RoleStats {
	if w.roles[name] == nil {
		w.roles[name] = &RoleStats{Role: name}
		w.Roles = append(w.Roles, w.roles[name])
	}
	return w.roles[name]
}

func (w *WorkflowStats) route(from string, d *schemas.Decision) *RouteStats {
	key := RouteStats{Edge: schemas.Edge{From: from, To: d.To, Fail: d.Fail, Condition: d.Condition}, Route: d.Route}
	if w.routes[key] == nil {
		w.routes[key] = new(key)
		w.Routes = append(w.Routes, w.routes[key])
	}
	return w.routes[key]
}

// Weigh returns, for each of a workflow's edges, how often its threads took it. A route of an
// earlier version counts for the edge with the same ends and condition, if there is one.
func (s *Stats) Weigh(workflow string, edges []schemas.Edge) []int {
	counts, numbers, seen := make([]int, len(edges)), make([]int, len(edges)), map[string]int{}
	for i, e := range edges {
		if e.Link == "" {
			seen[e.From]++
			numbers[i] = seen[e.From]
		}
	}
	for _, w := range s.Workflows {
		for _, r := range w.Routes {
			best := -1
			for i, e := range edges {
				same := e.Link == "" && e.From == r.From && e.To == r.To && e.Condition == r.Condition
				if same && (best < 0 || numbers[i] == r.Route) {
					best = i
				}
			}
			if best >= 0 && w.Workflow == workflow {
				counts[best] += r.Count
			}
		}
	}
	return counts
}
