package conformance

import (
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// firstExchange checks what every other check relies on, in the order of the rules.
func firstExchange(s *sandbox) {
	config := s.consumer().Config
	config.Name, config.Description, config.Metadata, config.Replicas = "", "", nil, 0
	got, _ := json.Marshal(config)
	want, _ := json.Marshal(jetstream.ConsumerConfig{
		Durable: consumerName, FilterSubject: prefix.Subject("signal", queueToken, roleToken, ">"),
		AckWait: schemas.AckWait, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 1 << 16,
	})
	s.expect(string(got) == string(want), "its consumer is %s, not %s", got, want)
	t := s.offer("hello").pulled()
	s.rule = "reply"
	t.ended(schemas.OutcomeDone)
	s.rule = "envelope"
	t.echoed()
}

func checkEnvelope(s *sandbox) {
	s.thread("hello").say("é 🎻 \x00\r\n\"", `{"z":[1.5,null,true],"é":{"🎻":"\"\n"}}`).open().send(nil).echoed()
	// An envelope leaves out a content or meta that is empty.
	s.thread("hello").say("", "").open().send(nil).echoed()
	s.offer(strings.Repeat("x", schemas.MaxInline)).echoed()
	s.thread("unknown fields").open().send(fields{"later": fields{"a": []any{1, nil}}}).echoed()
}

// checkAck has the queue refuse a result with the same error code as a duplicate.
func checkAck(s *sandbox) {
	s.limitQueue(1, -1)
	t := s.offer("hello")
	t.await("it published no result", answered)
	if s.pause(quiet); !t.did(claimed) {
		t.never(`a signal although the queue had refused its result (10077, "maximum messages exceeded")`, acked, terminated)
	}
}

func checkDuplicate(s *sandbox) {
	t := s.thread("hello").open()
	s.publish(t.signal.Reply, s.encode(&schemas.Result{Content: schemas.Inline("from another worker")}, nil))
	t.send(nil).await("it did not ack a signal whose result subject already had a message", acked)
	s.offer("hello").echoed()
}

func checkFailure(s *sandbox) {
	a := s.offer("fail").ended(schemas.OutcomeFailed).Attempt
	s.expect(strings.Contains(a.Error, "told to fail"), `the attempt's error is %.200q, which lacks the role's "told to fail"`, a.Error)
	s.offer("hello").echoed()
}

// checkKeepAlive allows any rhythm that keeps the step, so that a slow machine
// fails only a worker that would really have lost it.
func checkKeepAlive(s *sandbox) {
	t := s.offer(forEver).pulled()
	for range 2 {
		alive := s.within(schemas.AckWait, func() bool { return t.did(keptAlive, renewed, answered) })
		t.never("a role that should have slept for minutes", answered)
		s.expect(alive, "it was silent for %s while the role ran, so another worker would be given the step", schemas.AckWait)
		t.forget()
	}
}
