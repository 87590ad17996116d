package conformance

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An action is a kind of message that the worker publishes, in the words of a finding.
type action string

const (
	claimed    action = "claimed"
	renewed    action = "renewed the claim on"
	answered   action = "published a result for"
	acked      action = "acked"
	keptAlive  action = "kept alive"
	terminated action = "terminated"
	naked      action = "naked"
	misused    action = "sent something else to the ack subject of"
)

var ackWords = map[string]action{"": acked, "+ACK": acked, "+OK": acked, "+NXT": acked, "+WPI": keptAlive, "+TERM": terminated, "-NAK": naked}

// listen taps what the worker publishes, whether or not a stream takes it.
func (s *sandbox) listen() {
	var err error
	s.nc, err = nats.Connect(s.url, nats.NoEcho(), nats.MaxReconnects(-1), nats.ReconnectWait(poll), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	s.must(err)
	s.js, err = jetstream.New(s.nc, jetstream.WithDefaultTimeout(patience))
	s.must(err)
	s.tap = make(chan *nats.Msg, 1<<14) // One channel keeps the order across subjects.
	for _, subject := range []string{"*.result.>", "*.claim.>", "$JS.ACK.>"} {
		_, err := s.nc.ChanSubscribe(subject, s.tap)
		s.must(err)
	}
	s.must(s.nc.FlushTimeout(patience))
}

func (s *sandbox) allHeard() []*nats.Msg {
	for len(s.tap) > 0 {
		s.heard = append(s.heard, <-s.tap)
	}
	return s.heard
}

// actionOf returns what a message does about the thread's newest signal, if anything.
func (t *thread) actionOf(msg *nats.Msg) action {
	delivery, err := (&nats.Msg{Reply: msg.Subject, Sub: msg.Sub}).Metadata()
	switch {
	case err == nil && delivery.Sequence.Stream == t.queued:
		word, _, _ := bytes.Cut(msg.Data, []byte(" "))
		return cmp.Or(ackWords[string(word)], misused)
	case !strings.Contains(msg.Subject, t.signal.Thread):
		return ""
	case strings.Contains(msg.Subject, ".result."):
		return answered
	case msg.Header.Get(jetstream.ExpectedLastSubjSeqHeader) == "0":
		return claimed
	}
	return renewed
}

// first returns the first message of one of these kinds since the thread's newest signal, or nil.
func (t *thread) first(kinds ...action) *nats.Msg {
	for _, msg := range t.s.allHeard()[t.since:] {
		if slices.Contains(kinds, t.actionOf(msg)) {
			return msg
		}
	}
	return nil
}

func (t *thread) did(kinds ...action) bool { return t.first(kinds...) != nil }

// await blames the rule under test unless the worker does one of these.
func (t *thread) await(otherwise string, kinds ...action) *nats.Msg {
	t.s.await(otherwise, func() bool { return t.did(kinds...) })
	return t.first(kinds...)
}

// never blames the rule under test if the worker has done any of these to the signal.
func (t *thread) never(signal string, kinds ...action) {
	if msg := t.first(kinds...); msg != nil {
		t.s.broke(t.s.rule, "it %s %s", t.actionOf(msg), signal)
	}
}

// forget has later questions pass over all that was heard so far.
func (t *thread) forget() { t.since = len(t.s.allHeard()) }
