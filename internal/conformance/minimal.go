package conformance

import (
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// firstExchange checks what every other check relies on, and passes each rule as
// it goes.
func firstExchange(b *bench, pass func(rule string)) {
	b.start(func() bool { return b.consumer() != nil })
	pass("connect")

	b.rule = "consumer"
	config := b.consumer().Config
	for _, setting := range []struct {
		name      string
		got, want any
	}{
		{"durable_name", config.Durable, consumerName},
		{"filter_subject", config.FilterSubject, consumerFilter},
		{"deliver_subject", config.DeliverSubject, ""},
		{"ack_policy", config.AckPolicy, jetstream.AckExplicitPolicy},
		{"ack_wait", config.AckWait, schemas.AckWait},
		{"max_deliver", config.MaxDeliver, -1},
		{"max_ack_pending", config.MaxAckPending, -1},
		{"max_waiting", config.MaxWaiting, 1 << 16},
		{"inactive_threshold", config.InactiveThreshold, time.Duration(0)},
		{"mem_storage", config.MemoryStorage, false},
	} {
		if setting.got != setting.want {
			b.broke("consumer", "its consumer has %s %v, not %v", setting.name, setting.got, setting.want)
		}
	}
	t := b.thread("hello").open().taken()
	pass("consumer")

	b.rule = "reply"
	t.result()
	pass("reply")

	b.rule = "envelope"
	t.finished()
}

func checkEnvelope(b *bench) {
	b.serve()
	const meta = `{"z":[1.5,null,true],"é":{"🎻":"\"\n"}}`
	b.thread("hello").say("é 🎻 \x00\r\n\"", meta).open().send().finished()
	// An envelope leaves out a content or meta that is empty.
	b.thread("hello").say("", "").open().send().finished()
	b.offer(strings.Repeat("x", schemas.MaxInline)).finished()
	b.thread("unknown fields").open().sendWith(map[string]any{"later": map[string]any{"a": []any{1, nil}}}).finished()
}

// unstorable has the worker publish a result that the queue refuses, with the same
// error code as a duplicate.
func unstorable(b *bench) *trial {
	b.start(func() bool { return b.consumer() != nil })
	b.limitQueue(1)
	t := b.offer("hello")
	b.await("it published no result", func() bool { return t.did(actResult) })
	return t
}

func checkAck(b *bench) {
	t := unstorable(b)
	b.pause(quiet)
	t.never(`a signal although the queue had refused its result (10077, "maximum messages exceeded")`, actAck, actTerm)
}

func checkDuplicate(b *bench) {
	b.serve()
	t := b.thread("hello").open().answer().send()
	b.await("it did not ack a signal whose result subject already had a message", func() bool { return t.did(actAck) })
	b.offer("hello").finished()
}

func checkFailure(b *bench) {
	b.serve()
	result := b.offer("fail").ended(schemas.OutcomeFailed, "a role that fails")
	if !strings.Contains(result.Attempt.Error, "told to fail") {
		b.broke(b.rule, `the attempt's error is %.200q, which lacks the role's "told to fail"`, result.Attempt.Error)
	}
	b.offer("hello").finished()
}

// checkKeepAlive allows any rhythm that keeps the signal, so that a slow machine
// fails only a worker that would really have lost it.
func checkKeepAlive(b *bench) {
	b.serve()
	t := b.thread(forEver).open().taken()
	for began, beats := time.Now(), 0; beats < 2 || time.Since(began) < 3*schemas.KeepAlive/2; beats = len(t.acts(actProgress)) {
		alive := b.within(schemas.AckWait, func() bool { return len(t.acts(actProgress)) > beats || t.did(actResult, actAck) })
		if t.did(actResult) {
			b.broke(b.rule, "it answered the message %q at once, and should have slept", forEver)
		}
		if t.did(actAck) {
			b.broke("ack", "it acked the signal while the role was running")
		}
		if !alive {
			b.broke(b.rule, "it was silent for %s while the role ran, so another worker would be given the step", schemas.AckWait)
		}
	}
}
