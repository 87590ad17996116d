package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const (
	maxRounds = 1000
	startMeta = `{"maxRounds":1000}`
	// forEver is an instruction that outlasts every check.
	forEver = "sleep 600000"
)

// A trial is a thread whose log the bench writes, as a moderator would.
type trial struct {
	b      *bench
	inbox  string
	first  uint64
	chain  []string // ROLE=CONTENT
	said   [2]string
	signal schemas.Signal // of the open dispatch
	queued uint64         // that signal's place in the queue
	since  int            // how much the tap had heard before it
}

// thread starts a thread with the prompt.
func (b *bench) thread(prompt string) *trial {
	id := store.NewID()
	// An inbox that cannot be guessed has to be read from the signal.
	t := &trial{b: b, inbox: schemas.PrivateRoute(store.NewID()).Inbox}
	t.signal = schemas.Signal{Thread: id, Workflow: Workflow, Role: Role, Attempt: 1, MaxRounds: maxRounds}
	t.first = t.record(schemas.Event{
		Type: schemas.ThreadStarted, Start: &schemas.Start{Workflow: Workflow, Kind: schemas.KindGo},
		Limits: &schemas.Limits{MaxRounds: maxRounds}, Route: &schemas.Route{Queue: queueToken, Inbox: t.inbox},
		Message: t.message(schemas.START, prompt, startMeta),
	})
	return t
}

// offer starts a thread and signals its first step.
func (b *bench) offer(prompt string) *trial { return b.thread(prompt).open().send() }

func (t *trial) message(role, content, meta string) *schemas.Message {
	m := &schemas.Message{Role: role, Content: schemas.Inline(content), Meta: schemas.Inline(meta), Timestamp: store.Now()}
	for _, blob := range []*schemas.Blob{&m.Content, &m.Meta} {
		t.b.must(store.New(t.b.host).Put(t.b.ctx, t.signal.Thread, blob))
	}
	t.signal.Round, t.signal.Last = len(t.chain), m
	t.chain, t.said = append(t.chain, role+"="+content), [2]string{content, meta}
	return m
}

func (t *trial) record(events ...schemas.Event) (seq uint64) {
	return t.b.publish(prefix.Log(t.signal.Thread), t.b.encode(&schemas.Record{First: t.first, Time: store.Now(), Events: events}))
}

func (t *trial) opening(role string) []schemas.Event {
	s := &t.signal
	s.Step++
	s.Dispatch += 2 // So that a worker cannot take the one for the other.
	return []schemas.Event{
		{Type: schemas.Decided, Decision: &schemas.Decision{To: role}},
		{Type: schemas.StepOpened, Step: s.Step, Call: &schemas.Call{Role: role}},
		{Type: schemas.StepDispatched, Step: s.Step, Dispatch: s.Dispatch},
	}
}

func (t *trial) finishing(role, content, meta string) schemas.Event {
	return schemas.Event{Type: schemas.StepFinished, Step: t.signal.Step, Dispatch: t.signal.Dispatch, Message: t.message(role, content, meta)}
}

// say records a whole step of another role.
func (t *trial) say(content, meta string) *trial {
	t.record(append(t.opening("other"), t.finishing("other", content, meta))...)
	return t
}

// open records a dispatch to the worker's role.
func (t *trial) open() *trial {
	s := &t.signal
	s.Seq = t.record(t.opening(Role)...)
	s.Reply = prefix.Result(t.inbox, s.Thread, s.Dispatch)
	return t
}

// close records a result of the open dispatch.
func (t *trial) close(content string) *trial {
	t.record(t.finishing(Role, content, ""))
	return t
}

func (t *trial) cancel() {
	t.record(
		schemas.Event{Type: schemas.StepSkipped, Step: t.signal.Step, Dispatch: t.signal.Dispatch},
		schemas.Event{Type: schemas.ThreadStopped, Stop: &schemas.Stop{Status: schemas.Cancelled}},
	)
}

func (t *trial) subject() string {
	return prefix.Signal(queueToken, roleToken, t.signal.Thread, t.signal.Dispatch)
}

func (t *trial) holderSubject() string { return prefix.Holder(t.signal.Thread, t.signal.Dispatch) }

func (t *trial) send() *trial { return t.sendBytes(t.b.encode(&t.signal)) }

func (t *trial) sendBytes(data []byte) *trial {
	t.since = len(t.b.tap.all())
	t.queued = t.b.publish(t.subject(), data)
	return t
}

// sendWith sends the signal with some fields replaced, added or, if nil, removed.
func (t *trial) sendWith(changes map[string]any) *trial {
	var fields map[string]any
	t.b.must(msgpack.Unmarshal(t.b.encode(&t.signal), &fields))
	for name, value := range changes {
		if fields[name] = value; value == nil {
			delete(fields, name)
		}
	}
	data, err := msgpack.Marshal(fields)
	t.b.must(err)
	return t.sendBytes(data)
}

// answer puts another worker's result into the queue.
func (t *trial) answer() *trial {
	t.b.publish(t.signal.Reply, t.b.encode(&schemas.Result{Content: schemas.Inline("from another worker")}))
	return t
}

// stored returns the dispatch's result if it is in the queue.
func (t *trial) stored() []byte {
	msg, err := t.b.host.Last(t.b.ctx, prefix.QueueStream(), t.signal.Reply)
	t.b.must(err)
	if msg == nil {
		return nil
	}
	return msg.Data
}

// result waits for the worker's result, and then for its ack.
func (t *trial) result() *schemas.Result {
	b := t.b
	b.await(fmt.Sprintf("no result came for a signal whose newest message is %.40q", t.said[0]), func() bool {
		return t.did(actResult, actAck, actTerm, actNak, actStray)
	})
	if t.did(actStray) {
		b.broke("reply", "it answered on the NATS message's own reply subject, which is for acks")
	}
	if !t.did(actResult) {
		t.never("a sound signal", actTerm, actNak)
		if b.within(schemas.KeepAlive, func() bool { return t.did(actResult) }) {
			b.broke("ack", "it acked the signal before it published the result")
		}
		b.broke(b.rule, "it acked the signal, but published nothing on %s", t.signal.Reply)
	}
	first := t.acts(actResult, actAck)[0]
	switch {
	case first.kind == actAck:
		b.broke("ack", "it acked the signal before it published the result")
	case first.subject != t.signal.Reply:
		b.broke("reply", "it published the result on %s, not on %s", first.subject, t.signal.Reply)
	}
	result := t.decode(first.data)
	if !b.within(patience, func() bool { return t.did(actAck) }) {
		b.broke("ack", "it published the result, but had not acked the signal %s later", patience)
	}
	return result
}

func (t *trial) decode(data []byte) *schemas.Result {
	result := new(schemas.Result)
	err := schemas.Decode(data, result)
	if err == nil {
		return result
	}
	var fields map[string]any
	// Bytes that pass as some other envelope are safe to decode freely.
	if schemas.Decode(data, new(schemas.Receipt)) == nil && msgpack.Unmarshal(data, &fields) == nil {
		if meta, isMap := fields["meta"].(map[string]any); isMap && meta["sha256"] == nil {
			t.b.broke("envelope", "the result's meta is a MessagePack map, not a string of JSON")
		}
	}
	t.b.broke("envelope", "the result cannot be read: %v; it begins %.48q", err, data)
	return nil
}

// ended waits for a result with the outcome.
func (t *trial) ended(want schemas.Outcome, of string) *schemas.Result {
	result := t.result()
	t.expect(result, want, of)
	return result
}

func (t *trial) expect(result *schemas.Result, want schemas.Outcome, of string) {
	name := func(o schemas.Outcome) string { return cmp.Or(string(o), "success") }
	if a := result.Attempt; a.Outcome != want {
		seen := name(a.Outcome)
		if a.Error != "" {
			seen += fmt.Sprintf(": %.300q", a.Error)
		}
		t.b.broke(t.b.rule, "for %s the outcome should be %s, but is %s", of, name(want), seen)
	}
}

// finished waits for a result that repeats the newest message.
func (t *trial) finished() *schemas.Result {
	result := t.ended(schemas.OutcomeDone, fmt.Sprintf("the message %.40q", t.said[0]))
	t.same("content", t.text(result.Content), t.said[0])
	var got, want any
	meta := cmp.Or(t.text(result.Meta), "{}")
	t.b.must(json.Unmarshal([]byte(cmp.Or(t.said[1], "{}")), &want))
	if json.Unmarshal([]byte(meta), &got) != nil || !reflect.DeepEqual(got, want) {
		t.same("meta", meta, t.said[1])
	}
	return result
}

func (t *trial) text(blob schemas.Blob) string {
	text, err := store.New(t.b.host).Fetch(t.b.ctx, t.signal.Thread, blob)
	if err != nil {
		t.b.broke("store-content", "the result refers to %d bytes that cannot be fetched: %v", blob.Size, err)
	}
	if blob.Stored() && blob.Size != len(text) {
		t.b.broke("store-content", "the result gives a size of %d for %d bytes of UTF-8", blob.Size, len(text))
	}
	return text
}

func (t *trial) same(what, got, want string) {
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	at = max(at-20, 0)
	t.b.broke(t.b.rule, "the result's %s has %d bytes and should have %d; from byte %d it is %.80q and should be %.80q",
		what, len(got), len(want), at, got[at:], want[at:])
}

// running waits until the worker says that the role is asleep.
func (t *trial) running() *schemas.Holder {
	var holder schemas.Holder
	answered := false
	if t.b.within(patience, func() bool {
		answered = t.b.ask("holder", t.holderSubject(), &holder) || answered
		return strings.Contains(holder.Output, "sleeping")
	}) {
		return &holder
	}
	if answered {
		t.b.broke("holder", `the role wrote "sleeping" to its live output, but the Holder's output is %.80q`, holder.Output)
	}
	t.b.broke("holder", "for %s nothing answered on %s while the role ran", patience, t.holderSubject())
	return nil
}

// taken sends the signal, and waits until the worker has it.
func (t *trial) taken() *trial {
	before := t.b.delivered()
	t.send()
	t.b.await("it did not pull a signal", func() bool { return t.b.delivered() > before })
	return t
}

func sleep(length time.Duration) string { return fmt.Sprintf("sleep %d", length.Milliseconds()) }
