package conformance

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// This file checks how a full worker claims, runs, stops and holds its steps.

// claimOf returns the body of a claim or a renewal, which must expire after ttl.
func (t *thread) claimOf(msg *nats.Msg, ttls ...time.Duration) (holder schemas.Holder) {
	header := msg.Header.Get(jetstream.MsgTTLHeader)
	got, _ := time.ParseDuration(header)
	t.s.expect(slices.Contains(ttls, got), "it %s a dispatch with the Nats-TTL %q, not %s", t.actionOf(msg), header, ttls[0])
	t.s.expect(schemas.Decode(msg.Data, &holder) == nil && holder.Worker != "", "its claim is %.80q, which is not a Holder with its name", msg.Data)
	return holder
}

func checkClaim(s *sandbox) {
	claimedBy := func(worker string) *thread {
		t := s.thread("hello").open()
		s.publish(prefix.Claim(t.signal.Thread, t.signal.Dispatch), s.encode(&schemas.Holder{Worker: worker}, nil))
		return t.send(nil)
	}
	theirs := claimedBy("another")
	theirs.await("it did not ack a signal that another worker had claimed", acked)
	s.pause(quiet)
	theirs.never("a dispatch that another worker had claimed", answered, renewed)

	t := s.offer(forEver)
	name := t.claimOf(t.await("it did not claim a dispatch", claimed), schemas.ClaimTTL, schemas.LocalClaimTTL).Worker
	t.await("it did not ack a signal that it had claimed", acked)
	if s.presence(prefix.RollCall()).Concurrency == 1 {
		t.cancel() // It has no slot for another signal.
	} else {
		s.must(s.host.Purge(s.ctx, prefix.QueueStream(), prefix.Subject("signal", ">"), 0))
		t.send(nil).await("it did not ack a second signal of a dispatch that it holds", acked)
		s.await("it runs a dispatch twice whose signal came twice", func() bool { return s.presence(prefix.RollCall()).Busy == 1 })
	}
	claimedBy(name).await("it did not run a dispatch whose claim was its own, as after a lost answer", answered)
}

func checkOpen(s *sandbox) {
	t := s.thread("hello").open()
	t.record(fields{"v": 99}, t.event("of_a_later_version", nil))
	t.send(nil).await("it did not ack a signal whose dispatch was closed", acked)
	s.pause(quiet)
	t.never("a dispatch that the log had closed", answered)
	t = s.thread("a later record that closes nothing").open()
	t.record(nil, schemas.Event{Type: schemas.StepSkipped, Dispatch: t.signal.Dispatch + 1})
	t.send(nil).echoed()
}

func checkRenew(s *sandbox) {
	t := s.offer(forEver)
	s.pause(quiet)
	t.forget()
	holder := t.claimOf(t.await("it did not renew its claim", renewed), schemas.ClaimTTL)
	s.expect(holder.RanMs > 0 && holder.RanMs < time.Hour.Milliseconds(), "a few seconds into the role, its claim has ranMs %d", holder.RanMs)
}

func checkHolder(s *sandbox) {
	t := s.offer(forEver)
	t.asleep()
	s.pause(poll)
	holder := t.asleep()
	s.expect(holder.Worker != "" && holder.StartedAt > 0 && holder.RanMs > 0, "it answered %+v, which lacks worker, startedAt or ranMs", holder)
	s.expect(!s.ask(prefix.Holder(t.signal.Thread, t.signal.Dispatch+1), &holder), "it answered for a dispatch that it was never given")
}

func checkCancel(s *sandbox) {
	t := s.offer(forEver)
	t.asleep()
	s.must(s.nc.Publish(t.holderSubject(), nil))
	s.pause(quiet / 3)
	t.never("a running step on a hint alone, with the dispatch still open in the log", answered)
	t.cancel()
	t.await("the role went on after the log had closed its dispatch", answered)
	t.ended(schemas.OutcomeStopped)

	for range 3 { // Only the hint can stop a role before a renewal, but a slow machine can spoil a try.
		t = s.offer(forEver)
		t.asleep()
		s.pause(quiet / 3)
		t.cancel()
		s.must(s.nc.Publish(t.holderSubject(), nil))
		if t.ended(schemas.OutcomeStopped); !t.did(renewed) {
			return
		}
	}
	s.broke(s.rule, "a hint did not make it stop the role before its next renewal")
}

func checkHold(s *sandbox) {
	t := s.offer("sleep 1000")
	s.limitQueue(-1, 1)
	t.await("it published no result", answered)
	s.limitQueue(-1, -1)
	s.await("it gave up on a result that the queue had refused for a moment", t.stored)
	first := t.ended(schemas.OutcomeDone)
	s.must(s.host.Purge(s.ctx, prefix.QueueStream(), t.signal.Reply, 0))
	s.await("it did not publish a result again that the queue had lost", t.stored)
	holds := func() bool { return s.ask(t.holderSubject(), new(schemas.Holder)) }
	s.await("it does not answer as the holder of a result that is not yet in the log", holds)

	t.say("recorded", "")
	s.must(s.nc.Publish(prefix.Receipt(first.Attempt.Worker), s.encode(&schemas.Receipt{Thread: t.signal.Thread, Dispatches: []int{t.signal.Dispatch}}, nil)))
	s.await("it still holds a result that is in the log", func() bool { return !holds() })
}

// checkReconnect ends a role during an outage that also loses the queue.
func checkReconnect(s *sandbox) {
	t, address := s.offer("sleep 2000").pulled(), s.nc.ConnectedAddr()
	s.pause(quiet)
	s.must(s.js.DeleteStream(s.ctx, prefix.QueueStream()))
	s.host.Close()
	s.pause(2 * time.Second)
	back := time.Now()
	s.openBus(address)
	s.within(patience, s.nc.IsConnected)
	s.await("it took no signal after an outage that lost its consumer", s.offer("hello").stored)
	s.expect(time.Since(back) > 3*time.Second, "it ran a new step %s after the bus came back", time.Since(back))
	s.await("the result of a role that ended during an outage never came", t.stored)
}

func checkDrain(s *sandbox) {
	if runtime.GOOS == "windows" { // It has no SIGTERM, so the rule stays skipped.
		runtime.Goexit()
	}
	s.offer("hello").echoed() // After this its start is over.
	t := s.offer("sleep 3000").pulled()
	s.must(s.process.Signal(syscall.SIGTERM))
	t.echoed()

	// A pull that is still open may bring one more, which must not be left to wait.
	late := s.offer("hello")
	s.await("it did not exit after SIGTERM", func() bool { return s.exited.Err() != nil })
	s.expect(s.exitErr == nil, "after SIGTERM %v", s.exitErr)
	s.expect(s.consumer().Delivered.Stream < late.queued || late.stored(), "after SIGTERM it took another signal, and exited without answering it")
}

func checkHoarding(s *sandbox) {
	slots := uint64(s.presence(prefix.RollCall()).Concurrency)
	s.expect(slots <= 1000, "its concurrency is %d; set it to 1000 or less for this check", slots)
	// A pull shows its size only if the signals are all there at once.
	_, err := s.queue().PauseConsumer(s.ctx, consumerName, time.Now().Add(time.Hour))
	s.must(err)
	for range slots + 3 {
		s.offer(forEver)
	}
	_, err = s.queue().ResumeConsumer(s.ctx, consumerName)
	s.must(err)
	s.await("it took fewer signals than its concurrency", func() bool { return s.consumer().Delivered.Consumer >= slots })
	s.pause(2 * quiet)
	taken := s.consumer().Delivered.Consumer
	s.expect(taken == slots, "it took %d signals with a concurrency of %d, while other workers might be idle", taken, slots)
}

func checkTimeout(s *sandbox) {
	s.thread("sleep 15000").open().send(fields{"timeoutMs": 300}).ended(schemas.OutcomeFailed)
	s.thread("sleep 300").open().send(fields{"timeoutMs": int64(1) << 32}).echoed() // More than a JavaScript timer can hold.
}

func checkAccount(s *sandbox) {
	a := s.offer("sleep 200").echoed().Attempt
	s.expect(a.Worker != "", "the attempt names no worker")
	s.expect(a.StartedAt > 0 && a.EndedAt-a.StartedAt >= 150, "a role that slept 200 ms has startedAt %d and endedAt %d", a.StartedAt, a.EndedAt)
	s.expect(strings.Contains(a.Output, "sleeping"), `the role wrote "sleeping" to its live output, but the attempt's output is %.80q`, a.Output)
	id := s.presence(prefix.RollCall()).ID
	s.expect(id == a.Worker, "the attempt's worker is %q, but its Presence says %q", a.Worker, id)
}

func (s *sandbox) presence(subject string) (p schemas.Presence) {
	if !s.within(patience, func() bool { return s.ask(subject, &p) }) {
		s.broke("presence", "for %s nothing answered on %s", patience, subject)
	}
	if p.ID == "" || p.Queue != queueToken || !slices.Contains(p.Roles, Role) || p.Concurrency < 1 {
		s.broke("presence", "it answered %+v, and should give its name, the queue %q, the role %q and its concurrency", p, queueToken, Role)
	}
	return p
}

func checkPresence(s *sandbox) {
	s.expect(s.presence(prefix.Worker(queueToken, roleToken)).Busy == 0, "its Presence says that it is busy, but it has nothing to do")
	s.offer(forEver)
	s.await("its Presence does not count a running step in busy and running", func() bool {
		p := s.presence(prefix.RollCall())
		return p.Busy == 1 && p.Running[Role] == 1
	})
}
