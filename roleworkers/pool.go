package roleworkers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/pool"
	"github.com/rondo/rondo/schemas"
)

type pooled struct {
	Handler
	pools []string
}

// InPool makes h's steps count against a pool, whose limit "rondo limit" sets. A role with
// several agents names a pool for each, in their order. Give the result to the Worker as it
// is: a Handler that wraps it is in no pool.
func InPool(h Handler, pools ...string) Handler {
	if len(pools) == 0 {
		return h
	}
	return pooled{h, pools}
}

// PoolsOf returns the pools that InPool gave h.
func PoolsOf(h Handler) []string {
	p, _ := h.(pooled)
	return p.pools
}

// pools returns the job's pool, followed by those of the agents that may answer after it.
func (j *job) pools() []string {
	all := PoolsOf(j.handler)
	return all[min(max(j.signal.Fallback, 0), max(len(all)-1, 0)):]
}

// enterPool reports whether the job goes on here, with a place in its pool or with a
// refusal. Otherwise it has freed the slot and handed the signal back.
//
// A step that must wait is not claimed and takes no slot, so it is no loss if this worker
// dies, and holds up no other role.
func (j *job) enterPool(d bus.Delivery, free func()) bool {
	w, all := j.w, PoolsOf(j.handler)
	if len(all) == 0 || j.merges() {
		return true
	}
	w.awaitGrace()
	name := j.pools()[0]
	visit, stage, hold := w.gate.Enter(w.roles, name, pool.Step{
		Thread: j.id.thread, ResumedAt: j.signal.ResumedAt, Foreground: w.opts.Route.Private(),
		HasFallback: slices.ContainsFunc(all, func(other string) bool { return other != name }),
	})
	if stage == pool.Admitted || stage == pool.Refused {
		j.visit, j.refusal = visit, hold
		return true
	}
	if visit == nil {
		free()
	} else {
		j.awaitTurn(d, visit, hold != nil, free)
		visit.Leave(nil)
	}
	_ = d.Nak() // It goes to the first worker with a free slot.
	return false
}

func (j *job) awaitTurn(d bus.Delivery, visit *pool.Visit, held bool, free func()) {
	w := j.w
	ctx, recall := context.WithCancel(w.pulling)
	defer recall()
	if held { // Another worker may answer a script with an agent of another pool.
		defer time.AfterFunc(schemas.AckWait, recall).Stop()
	}
	// This fails only on a closed connection.
	_ = w.queue.Listen(ctx, w.bus.Prefix().Holder(j.id.thread, j.id.dispatch), func(msg *nats.Msg) {
		if msg.Reply == "" {
			recall()
		} else {
			w.queue.Respond(msg, &schemas.Holder{Worker: w.name, Pool: j.pools()[0]})
		}
	})
	free()
	for ticker := time.Tick(schemas.KeepAlive); ; {
		if queued, err := w.queue.Signalled(ctx, d.Subject); !queued && err == nil { // A recall can be missed.
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-visit.Called():
			return
		case <-ticker:
			_ = d.InProgress()
		}
	}
}

// leavePool gives the job's place back. If its attempt met a provider's limit, it has other
// steps hold back, unless the role's next agent is in the same pool.
func (j *job) leavePool(result *schemas.Result) {
	if j.visit == nil || j.refusal != nil {
		return
	}
	var hold *pool.Hold
	if pools := j.pools(); result != nil && (!result.Attempt.Fallback || !slices.Contains(pools[1:], pools[0])) {
		hold = pool.HoldAfter(j.id.thread, &result.Attempt)
	}
	j.visit.Leave(hold)
}

// refused is the result of a step that a hold keeps from running.
func (j *job) refused() *schemas.Result {
	now, pools := j.w.bus.Now().UnixMilli(), j.pools()
	a := schemas.Attempt{
		Outcome: j.refusal.Outcome, Worker: j.w.name, StartedAt: now, EndedAt: now, Fallback: len(pools) > 1,
		Error: fmt.Sprintf("pool %s is %s, as thread %s found: %s", pools[0], j.refusal.Cause(), j.refusal.Thread, j.refusal.Error),
	}
	if j.refusal.Reset {
		a.RetryAfterMs = max(j.refusal.Until-now, 1)
	}
	return &schemas.Result{Attempt: a}
}
