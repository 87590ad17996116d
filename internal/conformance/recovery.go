package conformance

import (
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// This file checks that no step is paid for twice when workers, signals, results
// or the bus itself are lost.

// redeliver takes the queued signals and gives them back, as the death of a worker
// would in time. Only then does it start the worker.
func (b *bench) redeliver(signals int, meanwhile func()) {
	b.must(b.host.Declare(b.ctx, bus.Consumer{Name: consumerName, Filter: consumerFilter}))
	consumer, err := b.queue().Consumer(b.ctx, consumerName)
	b.must(err)
	batch, err := consumer.Fetch(signals)
	b.must(err)
	var naks []string
	for msg := range batch.Messages() {
		naks = append(naks, msg.Reply())
	}
	b.must(batch.Error())
	for _, subject := range naks {
		_, err := b.nc.Request(subject, []byte("-NAK"), patience)
		b.must(err)
	}
	meanwhile()
	b.start(func() bool { return b.delivered() > uint64(signals) })
}

// heldElsewhere answers for the dispatch as another worker, though not to the first
// few who ask, and counts its answers.
func (t *trial) heldElsewhere(deaf int) *atomic.Int32 {
	answers, holder := new(atomic.Int32), t.b.encode(&schemas.Holder{Worker: "another"})
	_, err := t.b.nc.Subscribe(t.holderSubject(), func(msg *nats.Msg) {
		if deaf--; deaf < 0 && msg.Respond(holder) == nil {
			answers.Add(1)
		}
	})
	t.b.must(err)
	t.b.must(t.b.nc.FlushTimeout(patience))
	return answers
}

// leftAlone checks that the worker gives way to the dispatch's holder.
func (t *trial) leftAlone(signal string, answers *atomic.Int32) {
	t.b.await("it did not find the holder of "+signal, func() bool { return answers.Load() > 0 || t.did(actResult, actAck, actTerm) })
	t.b.pause(quiet)
	t.never(signal+" that another worker holds", actResult, actAck, actTerm)
}

// settled checks that the worker acks a signal that needs nothing more.
func (t *trial) settled(signal string) {
	t.b.await("it did not ack "+signal, func() bool { return t.did(actAck, actResult) })
	t.never(signal, actResult)
}

func (t *trial) again() *trial {
	return t
}

func checkRepeat(b *bench) {
	fresh := func() *trial { return b.thread("hello").open() }
	queued, logged, held := fresh().answer().send(), fresh().send().close("done"), fresh().send()
	var answers *atomic.Int32
	b.redeliver(3, func() { answers = held.heldElsewhere(0) })
	queued.settled("a redelivered signal whose result is in the queue")
	logged.settled("a redelivered signal whose result is in the log")
	held.leftAlone("a redelivered signal", answers)

	fresh().again().answer().send().settled("a republished signal whose result is in the queue")
	t := fresh().again()
	data := b.encode(&t.signal)
	t.close("done").sendBytes(data).settled("a republished signal whose result is in the log")
	t = fresh().again()
	answers = t.heldElsewhere(0)
	t.send().leftAlone("a republished signal", answers)
	fresh().again().send().ended(schemas.OutcomeDone, "a republished signal that nobody has run")

	// The queue loses the signal of a running step, and a sweep publishes it again.
	t = b.offer(sleep(2 * time.Second))
	b.within(quiet, func() bool { return b.ask("holder", t.holderSubject(), new(schemas.Holder)) })
	b.must(b.host.Purge(b.ctx, prefix.QueueStream(), t.subject(), 0))
	t.queued = b.publish(t.subject(), b.encode(&t.again().signal))
	b.await("it did not ack the new signal of a step that it was running", func() bool { return t.did(actAck) })
	b.pause(quiet)
	results := t.acts(actResult)
	for _, later := range results {
		if t.decode(later.data).Attempt.StartedAt != t.decode(results[0].data).Attempt.StartedAt {
			b.broke(b.rule, "it ran a step twice, as its signal was published again while it ran")
		}
	}
}

func checkLost(b *bench) {
	dead, slow := b.offer("hello"), b.offer("hello")
	var answers *atomic.Int32
	b.redeliver(2, func() { answers = slow.heldElsewhere(1) })
	dead.ended(schemas.OutcomeLost, "a redelivered signal that nothing accounts for")
	slow.leftAlone("a redelivered signal, after one unanswered request,", answers)
}

func checkHold(b *bench) {
	t := unstorable(b)
	b.limitQueue(-1)
	b.await("it gave up on a result that the queue had refused for a moment", func() bool { return t.stored() != nil || b.delivered() > 1 })
	if b.delivered() > 1 {
		b.broke(b.rule, "it let the signal come round again when the queue had refused its result for a moment")
	}
	first := t.result()

	b.must(b.host.Purge(b.ctx, prefix.QueueStream(), t.signal.Reply, 0))
	b.await("it did not publish a result again that the queue had lost", func() bool { return t.stored() != nil })
	if again := t.decode(t.stored()); again.Content != first.Content || again.Attempt.StartedAt != first.Attempt.StartedAt {
		b.broke(b.rule, "the result that it published again is not the same")
	}
	holds := func() bool { return b.ask("holder", t.holderSubject(), new(schemas.Holder)) }
	b.await("it does not answer as the holder of a result that is not yet in the log", holds)

	t.close("hello")
	receipt := &schemas.Receipt{Thread: t.signal.Thread, Dispatches: []int{t.signal.Dispatch}}
	b.must(b.nc.Publish(prefix.Receipt(first.Attempt.Worker), b.encode(receipt)))
	b.await("it still holds a result that is in the log", func() bool { return !holds() })
}

// checkReconnect ends a role during an outage that also loses the queue.
func checkReconnect(b *bench) {
	b.serve()
	t := b.offer(sleep(1500 * time.Millisecond))
	b.await("it did not pull a signal", func() bool { return b.consumer().Delivered.Stream >= t.queued })
	b.pause(quiet / 3)
	b.must(b.js.DeleteStream(b.ctx, prefix.QueueStream()))
	b.outage(2 * time.Second)
	b.await("the result of a role that ended during an outage never came", func() bool { return t.stored() != nil })
	t.expect(t.decode(t.stored()), schemas.OutcomeDone, "a role that ran through an outage")
	b.await("it did not create its consumer again after the queue was lost", func() bool { return b.consumer() != nil })
	b.offer("hello").finished()
}
