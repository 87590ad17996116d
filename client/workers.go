package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// Services is who is on the bus, and what waits for them.
type Services struct {
	Moderators []schemas.Presence `json:"moderators"`
	Workers    []schemas.Presence `json:"workers"`
	Queues     []Queue            `json:"queues"`
	Pools      []Pool             `json:"pools"`
}

// A Queue is the steps of one role of one workflow.
type Queue struct {
	// Workflow is empty for the agent() calls of scripts. A name that is too long
	// for a subject shows as its token.
	Workflow string `json:"workflow"`
	Role     string `json:"role"`
	// Waiting counts the steps that no worker has taken, and Running those that a live worker has in hand.
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	// OldestMs is how long the first of the waiting steps has waited.
	OldestMs int64 `json:"oldestMs"`
	// Workers are the IDs of those that serve the role and answer roll calls.
	Workers []string `json:"workers"`
}

// Services calls the roll, and measures the queues. It leaves out processes that
// run only their own threads.
func (c *Client) Services(ctx context.Context) (*Services, error) {
	answers, err := c.queue.RollCall(ctx, c.bus.Prefix().RollCall())
	if err != nil {
		return nil, err
	}
	s := &Services{Moderators: []schemas.Presence{}, Workers: []schemas.Presence{}}
	for _, p := range answers {
		switch {
		case (schemas.Route{Queue: cmp.Or(p.Inbox, p.Queue)}).Private():
		case p.Inbox != "":
			s.Moderators = append(s.Moderators, p)
		default:
			s.Workers = append(s.Workers, p)
		}
	}
	for _, list := range [][]schemas.Presence{s.Moderators, s.Workers} {
		slices.SortFunc(list, func(a, b schemas.Presence) int { return cmp.Compare(a.ID+a.Queue, b.ID+b.Queue) })
	}
	if s.Queues, err = c.queues(ctx, s.Workers, answers); err != nil {
		return nil, err
	}
	s.Pools, err = c.pools(ctx, answers)
	return s, err
}

// Counts returns how many threads the log has in each status. One that was
// interrupted by a kill counts as running.
func (c *Client) Counts(ctx context.Context) (map[schemas.Status]int, error) {
	census, err := c.store.Census(ctx)
	return census.Counts, err
}

func (c *Client) queues(ctx context.Context, workers, all []schemas.Presence) ([]Queue, error) {
	prefix, found := c.bus.Prefix(), map[[2]string]*Queue{}
	queue := func(name, role string) *Queue {
		key := [2]string{name, role}
		if found[key] == nil {
			found[key] = &Queue{Role: schemas.Unescape(role), Workers: []string{}}
			if name != schemas.ScriptQueue {
				found[key].Workflow = schemas.Unescape(name)
			}
		}
		return found[key]
	}
	leaves := map[*Queue]bool{}
	for _, w := range workers {
		for _, role := range w.Roles {
			q := queue(w.Queue, schemas.Escape(role))
			leaves[q] = leaves[q] || w.Runs[role] != "" || len(w.Pools) > 0
			q.Workers, q.Running = append(q.Workers, w.ID), q.Running+w.Running[role]
		}
	}
	subjects, err := c.bus.Subjects(ctx, prefix.QueueStream(), prefix.Subject("signal", "*", "*", "*", "*"))
	if err != nil {
		return nil, err
	}
	for subject := range subjects {
		if tokens := strings.Split(subject, "."); !(schemas.Route{Queue: tokens[2]}).Private() {
			queue(tokens[2], tokens[3]).Waiting++
		}
	}
	consumers, err := c.bus.Consumers(ctx)
	if err != nil {
		return nil, err
	}
	for _, consumer := range consumers { // So that an empty queue is there to be seen.
		if role, name, ok := schemas.ParseRoleConsumer(consumer); ok && !(schemas.Route{Queue: name}).Private() {
			queue(name, role)
		}
	}
	queues := []Queue{}
	for _, key := range slices.SortedFunc(maps.Keys(found), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if err := c.measure(ctx, key[0], key[1], found[key], leaves[found[key]]); err != nil {
			return nil, err
		}
		q := found[key]
		for _, moderator := range all {
			unsent := moderator.Unsent[key[0]+"."+key[1]]
			q.Waiting, q.OldestMs = q.Waiting+unsent.Count, max(q.OldestMs, unsent.OldestMs)
		}
		queues = append(queues, *q)
	}
	return queues, nil
}

// measure finds how long a queue's signals have waited. Those that a minimal worker keeps
// alive are in hand. The consumer looks the same when a worker leaves steps, because they
// pinned another file or their pool is full, but those still wait.
func (c *Client) measure(ctx context.Context, queue, role string, q *Queue, leaves bool) error {
	if q.Waiting == 0 {
		return nil
	}
	info, err := c.bus.ConsumerInfo(ctx, schemas.RoleConsumer(queue, role))
	if err != nil {
		return err
	}
	var delivered uint64
	if info != nil && !leaves && keptAlive(info) {
		held := min(info.NumAckPending, q.Waiting)
		delivered, q.Running, q.Waiting = info.Delivered.Stream, q.Running+held, q.Waiting-held
	}
	oldest, err := c.bus.Next(ctx, c.bus.Prefix().QueueStream(), c.bus.Prefix().Subject("signal", queue, role, ">"), delivered)
	if oldest != nil {
		q.OldestMs = max(c.bus.Now().Sub(oldest.Time).Milliseconds(), 0)
	}
	return err
}

func keptAlive(info *jetstream.ConsumerInfo) bool {
	return info.NumAckPending > 0 && info.Delivered.Last != nil && info.TimeStamp.Sub(*info.Delivered.Last) < schemas.AckWait
}
