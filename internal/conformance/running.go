package conformance

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// This file checks how a worker runs roles, stops them, and accounts for them.

func (b *bench) presence(subject string) *schemas.Presence {
	presence := new(schemas.Presence)
	if !b.within(patience, func() bool { return b.ask("presence", subject, presence) }) {
		b.broke("presence", "for %s nothing answered on %s", patience, subject)
	}
	if presence.ID == "" || presence.Queue != queueToken || !slices.Contains(presence.Roles, Role) || presence.Concurrency < 1 {
		b.broke("presence", "it answered %+v, and should give its name, the queue %q, the role %q and its concurrency", *presence, queueToken, Role)
	}
	return presence
}

func checkPresence(b *bench) {
	b.serve()
	b.presence(prefix.Worker(queueToken, roleToken))
	b.await("it is not idle by its Presence, but has nothing to do", func() bool { return b.presence(prefix.RollCall()).Busy == 0 })
	b.offer(forEver)
	b.await("its Presence does not count a running step as busy", func() bool { return b.presence(prefix.RollCall()).Busy == 1 })
}

func checkAccount(b *bench) {
	b.serve()
	const nap, slack = 200, 50 // ms
	before := store.Now()
	a := b.offer(sleep(nap * time.Millisecond)).finished().Attempt
	switch {
	case a.Worker == "":
		b.broke(b.rule, "the attempt names no worker")
	case a.StartedAt < before-slack || a.EndedAt < a.StartedAt+nap-slack || a.EndedAt > store.Now()+slack:
		b.broke(b.rule, "a role that slept %d ms soon after %d has startedAt %d and endedAt %d", nap, before, a.StartedAt, a.EndedAt)
	case !strings.Contains(a.Output, "sleeping"):
		b.broke(b.rule, `the role wrote "sleeping" to its live output, but the attempt's output is %.80q`, a.Output)
	}
	if id := b.presence(prefix.RollCall()).ID; id != a.Worker {
		b.broke(b.rule, "the attempt's worker is %q, but its Presence says %q", a.Worker, id)
	}
}

func checkTimeout(b *bench) {
	b.serve()
	t := b.thread(sleep(3 * patience / 4)).open()
	t.signal.TimeoutMs = 300
	t.send().ended(schemas.OutcomeFailed, "a role that ran past its timeout")

	t = b.thread(sleep(300 * time.Millisecond)).open()
	t.signal.TimeoutMs = 1 << 32 // More than a JavaScript timer can hold.
	t.send().ended(schemas.OutcomeDone, "a role that was done long before its timeout of 2^32 ms")
}

func checkHoarding(b *bench) {
	b.serve()
	slots := uint64(b.presence(prefix.RollCall()).Concurrency)
	const most = 1000
	if slots > most {
		b.broke(b.rule, "its concurrency is %d; set it to %d or less for this check", slots, most)
	}
	before := b.delivered()
	// A pull shows its size only if the signals are all there at once.
	_, err := b.queue().PauseConsumer(b.ctx, consumerName, time.Now().Add(time.Hour))
	b.must(err)
	for range slots + 3 {
		b.offer(forEver)
	}
	_, err = b.queue().ResumeConsumer(b.ctx, consumerName)
	b.must(err)
	b.await("it took fewer signals than its concurrency", func() bool { return b.delivered()-before >= slots })
	if b.within(2*quiet, func() bool { return b.delivered()-before > slots }) {
		b.broke(b.rule, "it took %d signals with a concurrency of %d, while other workers might be idle", b.delivered()-before, slots)
	}
}

func checkHolder(b *bench) {
	b.serve()
	t := b.offer(forEver)
	if holder := t.running(); holder.Worker == "" || holder.StartedAt == 0 {
		b.broke(b.rule, "it answered %+v, which lacks its name or the role's start", *holder)
	}
	if b.ask(b.rule, prefix.Holder(t.signal.Thread, t.signal.Dispatch+1), new(schemas.Holder)) {
		b.broke(b.rule, "it answered for a dispatch that it was never given")
	}
}

// asleep starts a role, and lets the worker's first look at the log go by.
func (b *bench) asleep() *trial {
	t := b.offer(forEver)
	t.running()
	b.pause(quiet / 3)
	return t
}

func (t *trial) stopped() {
	t.b.await("the role went on after the log had closed its dispatch", func() bool { return t.did(actResult) })
	t.ended(schemas.OutcomeStopped, "a cancelled role")
}

func checkCancelByLog(b *bench) {
	b.serve()
	t := b.asleep()
	t.cancel()
	t.stopped()
}

// checkCancelByHint tells a hint from the next look at the log by its speed. A slow
// machine can spoil that, so one quick stop in a few is enough.
func checkCancelByHint(b *bench) {
	b.serve()
	const tries, quick = 4, schemas.KeepAlive / 2
	for range tries {
		t := b.asleep()
		b.must(b.nc.Publish(t.holderSubject(), nil))
		b.pause(quiet / 3)
		t.never("a running step on a hint alone, with the dispatch still open in the log", actResult, actAck, actTerm)
		t.cancel()
		b.must(b.nc.Publish(t.holderSubject(), nil))
		inTime := b.within(quick, func() bool { return t.did(actResult) })
		if t.stopped(); inTime {
			return
		}
	}
	b.broke(b.rule, "%d times it took more than %s from the hint to stop the role", tries, quick)
}

func checkDrain(b *bench) {
	if runtime.GOOS == "windows" {
		b.must(errors.ErrUnsupported)
	}
	b.serve()
	t := b.thread(sleep(3 * time.Second)).open().taken()
	b.must(b.process.Signal(syscall.SIGTERM))
	t.ended(schemas.OutcomeDone, "a role that was running at SIGTERM")

	// A pull that is still open may bring one more, which must not be left to wait.
	late := b.offer("hello")
	b.await("it did not exit after SIGTERM", b.gone)
	if b.exitErr != nil {
		b.broke(b.rule, "after SIGTERM %v", b.exitErr)
	}
	if info := b.consumer(); info == nil {
		b.broke("consumer", "it deleted the consumer, which all workers of the role share")
	} else if info.Delivered.Stream >= late.queued && late.stored() == nil {
		b.broke(b.rule, "after SIGTERM it took another signal, and exited without answering it")
	}
}
