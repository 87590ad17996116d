package conformance

import (
	"bytes"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An act is something that the worker published.
type act struct {
	kind    actKind
	subject string
	data    []byte
	signal  uint64 // for an answer to a delivery, the signal's place in the queue
}

type actKind string

const (
	actResult   actKind = "published a result for"
	actAck      actKind = "acked"
	actProgress actKind = "kept alive"
	actTerm     actKind = "terminated"
	actNak      actKind = "naked"
	actStray    actKind = "sent something else to the ack subject of"
	actConsumer actKind = "asked for a consumer"
)

// A tap lists what the worker publishes, in order, whether or not a stream takes it.
// It leaves other subjects alone, where a listener would hide that nobody answers.
type tap struct {
	messages chan *nats.Msg
	acts     []act
}

const consumerAPI = jetstream.DefaultAPIPrefix + "CONSUMER."

func (b *bench) listen() {
	var err error
	b.nc, err = nats.Connect(b.url, nats.NoEcho(), nats.MaxReconnects(-1), nats.ReconnectWait(poll), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	b.must(err)
	b.js, err = jetstream.New(b.nc, jetstream.WithDefaultTimeout(patience))
	b.must(err)
	b.tap.messages = make(chan *nats.Msg, 1<<14) // One channel keeps the order across subjects.
	for _, subject := range []string{"*.result.>", "$JS.ACK.>", consumerAPI + "CREATE.>", consumerAPI + "DURABLE.CREATE.>"} {
		_, err := b.nc.ChanSubscribe(subject, b.tap.messages)
		b.must(err)
	}
	b.must(b.nc.FlushTimeout(patience))
}

func (t *tap) all() []act {
	for len(t.messages) > 0 {
		t.acts = append(t.acts, actOf(<-t.messages))
	}
	return t.acts
}

func actOf(msg *nats.Msg) act {
	a := act{kind: actResult, subject: msg.Subject, data: msg.Data}
	if strings.HasPrefix(msg.Subject, consumerAPI) {
		a.kind = actConsumer
	} else if meta, err := (&nats.Msg{Reply: msg.Subject, Sub: msg.Sub}).Metadata(); err == nil {
		a.signal = meta.Sequence.Stream
		word, _, _ := bytes.Cut(msg.Data, []byte(" "))
		switch string(word) {
		case "", "+ACK", "+OK", "+NXT":
			a.kind = actAck
		case "+WPI":
			a.kind = actProgress
		case "+TERM":
			a.kind = actTerm
		case "-NAK":
			a.kind = actNak
		default:
			a.kind = actStray
		}
	}
	return a
}

// strayConsumer returns STREAM.NAME of a consumer that the worker asked for in place
// of its role's. One on another of the trial's streams may be for reading it.
func (t *tap) strayConsumer() string {
	for _, a := range t.all() {
		if _, rest, _ := strings.Cut(a.subject, ".CREATE."); a.kind == actConsumer {
			stream, rest, _ := strings.Cut(rest, ".")
			name, _, _ := strings.Cut(rest, ".")
			if strings.HasSuffix(strings.ToUpper(stream), "_QUEUE") && (stream != prefix.QueueStream() || name != consumerName) {
				return stream + "." + name
			}
		}
	}
	return ""
}

// acts returns what the worker did about the thread's open dispatch: everything of
// the given kinds, in order.
func (t *trial) acts(kinds ...actKind) []act {
	var found []act
	for _, a := range t.b.tap.all()[t.since:] {
		ours := a.signal == t.queued || a.kind == actResult && strings.Contains(a.subject, t.signal.Thread)
		if ours && slices.Contains(kinds, a.kind) {
			found = append(found, a)
		}
	}
	return found
}

func (t *trial) did(kinds ...actKind) bool { return len(t.acts(kinds...)) > 0 }

// never blames the rule under test if the worker has done any of these to the signal.
func (t *trial) never(signal string, kinds ...actKind) {
	if acts := t.acts(kinds...); len(acts) > 0 {
		t.b.broke(t.b.rule, "it %s %s", acts[0].kind, signal)
	}
}
