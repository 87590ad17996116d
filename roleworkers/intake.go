package roleworkers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// subjectBytes are all that Rondo's subjects are made of. A reply with any other
// might never be stored, and its step would take a slot for ever.
const subjectBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789~-_."

// take makes a job of a signal.
func (w *Worker) take(d bus.Delivery, free func()) {
	j, err := w.newJob(d)
	if err != nil {
		d.Reject(w.log, err)
		free()
		return
	}
	w.mu.Lock()
	holder := w.jobs[j.id]
	if holder == nil {
		w.jobs[j.id] = j
		w.busy++
		w.holding.Add(1)
	}
	w.mu.Unlock()
	if holder != nil {
		j.stop(nil)
		holder.adopt(d.Msg)
		free()
		return
	}
	w.running.Go(func() {
		j.run(d)
		w.mu.Lock()
		w.busy--
		w.mu.Unlock()
		free()
	})
}

func (w *Worker) newJob(d bus.Delivery) (*job, error) {
	j := &job{w: w, msg: d.Msg}
	sig := &j.signal
	if err := schemas.Decode(d.Data, sig); err != nil {
		return nil, err
	}
	// What a signal says must agree with its subject, or it could have this worker
	// publish anywhere.
	tokens := strings.Split(d.Subject, ".")
	thread, dispatch, _, _ := schemas.ParseResult(sig.Reply)
	if len(tokens) != 6 || !store.ValidID(sig.Thread) || thread != sig.Thread || dispatch != sig.Dispatch || dispatch < 1 || sig.Round < 0 ||
		d.Subject != w.bus.Prefix().Signal(tokens[2], schemas.Escape(sig.Role), thread, dispatch) ||
		!strings.HasPrefix(sig.Reply, w.bus.Prefix().Subject("result", "")) || strings.Trim(sig.Reply, subjectBytes) != "" {
		return nil, fmt.Errorf("%w: the signal does not match its subject", schemas.ErrMalformed)
	}
	j.id, j.handler = dispatchID{thread, dispatch}, w.handlers[post{tokens[2], tokens[3]}].Handler
	j.output.Limit = schemas.MaxOutput
	j.ctx, j.stop = context.WithCancelCause(w.roles)
	return j, nil
}

func (w *Worker) onReceipt(msg *nats.Msg) {
	var receipt schemas.Receipt
	if schemas.Decode(msg.Data, &receipt) != nil {
		return
	}
	for _, dispatch := range receipt.Dispatches {
		w.mu.Lock()
		j := w.jobs[dispatchID{receipt.Thread, dispatch}]
		w.mu.Unlock()
		if j != nil {
			j.recorded()
		}
	}
}

func (w *Worker) allJobs() []*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.jobs))
}

// announceAtReconnects has every job answer for its dispatch as soon as the bus
// is back, since that is when others ask.
func (w *Worker) announceAtReconnects() {
	for link := w.bus.Link(); ; {
		select {
		case <-w.work.Done():
			return
		case <-link.Replaced():
			link = w.bus.Link()
			for _, j := range w.allJobs() {
				j.reconnected()
			}
		}
	}
}

func (w *Worker) dropAll() {
	for _, j := range w.allJobs() {
		j.drop()
	}
}
