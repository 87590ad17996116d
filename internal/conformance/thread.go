package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// forEver is an instruction that outlasts every check.
const forEver = "sleep 600000"

type fields = map[string]any

// A thread has a log that the sandbox writes, as a moderator would.
type thread struct {
	s             *sandbox
	chain         []string       // ROLE=CONTENT
	content, meta string         // of the newest message
	signal        schemas.Signal // of the open dispatch
	queued        uint64         // that signal's place in the queue
	since         int            // how much the tap had heard before it
}

func (s *sandbox) thread(prompt string) *thread {
	t := &thread{s: s, signal: schemas.Signal{Thread: store.NewID(), Workflow: Workflow, Role: Role, Attempt: 1, MaxRounds: 1000}}
	t.record(nil, schemas.Event{Type: schemas.ThreadStarted, Message: t.message(schemas.START, prompt, `{"maxRounds":1000}`)})
	return t
}

// offer starts a thread and signals its first step.
func (s *sandbox) offer(prompt string) *thread { return s.thread(prompt).open().send(nil) }

func (t *thread) message(role, content, meta string) *schemas.Message {
	m := &schemas.Message{Role: role, Content: schemas.Inline(content), Meta: schemas.Inline(meta), Timestamp: time.Now().UnixMilli()}
	for _, blob := range []*schemas.Blob{&m.Content, &m.Meta} {
		t.s.must(store.New(t.s.host).Put(t.s.ctx, t.signal.Thread, blob))
	}
	t.signal.Round, t.signal.Last = len(t.chain), m
	t.chain, t.content, t.meta = append(t.chain, role+"="+content), content, meta
	return m
}

func (t *thread) record(changes fields, events ...schemas.Event) (seq uint64) {
	return t.s.publish(prefix.Log(t.signal.Thread), t.s.encode(&schemas.Record{Time: time.Now().UnixMilli(), Events: events}, changes))
}

func (t *thread) event(kind schemas.EventType, message *schemas.Message) schemas.Event {
	return schemas.Event{Type: kind, Step: t.signal.Step, Dispatch: t.signal.Dispatch, Message: message}
}

// open records a dispatch to the worker's role.
func (t *thread) open() *thread {
	sig := &t.signal
	sig.Step++
	sig.Dispatch += 2 // So that a worker cannot take the one for the other.
	sig.Seq = t.record(nil, t.event(schemas.StepDispatched, nil))
	// An inbox that cannot be guessed has to be read from the signal.
	sig.Reply = prefix.Result(schemas.PrivateRoute(store.NewID()).Inbox, sig.Thread, sig.Dispatch)
	return t
}

// say records a message, which closes the open dispatch if there is one.
func (t *thread) say(content, meta string) *thread {
	t.record(nil, t.event(schemas.StepFinished, t.message("other", content, meta)))
	return t
}

func (t *thread) cancel() { t.record(nil, t.event(schemas.StepSkipped, nil)) }

func (t *thread) holderSubject() string { return prefix.Holder(t.signal.Thread, t.signal.Dispatch) }

func (t *thread) send(changes fields) *thread { return t.sendBytes(t.s.encode(&t.signal, changes)) }

func (t *thread) sendBytes(data []byte) *thread {
	t.forget()
	t.queued = t.s.publish(prefix.Signal(queueToken, roleToken, t.signal.Thread, t.signal.Dispatch), data)
	return t
}

func (t *thread) pulled() *thread {
	t.s.await("it did not pull a signal", func() bool { return t.s.consumer().Delivered.Stream >= t.queued })
	return t
}

// stored reports whether the dispatch's result is in the queue.
func (t *thread) stored() bool {
	msg, err := t.s.host.Last(t.s.ctx, prefix.QueueStream(), t.signal.Reply)
	t.s.must(err)
	return msg != nil
}

// ended waits for the worker's ack, and for a result with the outcome.
func (t *thread) ended(want schemas.Outcome) *schemas.Result {
	s, result := t.s, new(schemas.Result)
	signal := fmt.Sprintf("a signal whose newest message is %.40q", t.content)
	msg := t.await("no result came for "+signal, answered, terminated, naked, misused)
	t.never(signal, terminated, naked, misused)
	if msg.Subject != t.signal.Reply {
		s.broke("reply", "it published the result on %s, not on %s", msg.Subject, t.signal.Reply)
	}
	if t.actionOf(t.first(claimed, answered, acked)) == acked {
		s.broke("ack", "it acked the signal before it published the result")
	}
	if err := schemas.Decode(msg.Data, result); err != nil {
		s.broke("envelope", "the result cannot be read: %v; it begins %.48q", err, msg.Data)
	}
	if !s.within(patience, func() bool { return t.did(acked) }) {
		s.broke("ack", "it published the result, but had not acked the signal %s later", patience)
	}
	a := result.Attempt
	s.expect(a.Outcome == want, "for %s the outcome should be %q, but is %q, with the error %.300q", signal, want, a.Outcome, a.Error)
	return result
}

// echoed waits for a result that repeats the newest message.
func (t *thread) echoed() *schemas.Result {
	result := t.ended(schemas.OutcomeDone)
	t.same("content", t.text(result.Content), t.content)
	var got, want any
	meta := cmp.Or(t.text(result.Meta), "{}")
	t.s.must(json.Unmarshal([]byte(cmp.Or(t.meta, "{}")), &want))
	if json.Unmarshal([]byte(meta), &got) != nil || !reflect.DeepEqual(got, want) {
		t.same("meta", meta, t.meta)
	}
	return result
}

// recite has the role return the chain.
func (t *thread) recite() {
	result := t.say("chain", "").open().send(nil).ended(schemas.OutcomeDone)
	t.same("chain", t.text(result.Content), strings.Join(t.chain, "\n"))
}

func (t *thread) text(blob schemas.Blob) string {
	text, err := store.New(t.s.host).Fetch(t.s.ctx, t.signal.Thread, blob)
	t.s.expect(err == nil, "the result refers to %d bytes that cannot be fetched: %v", blob.Size, err)
	t.s.expect(!blob.Stored() || blob.Size == len(text), "the result gives a size of %d for %d bytes of UTF-8", blob.Size, len(text))
	return text
}

func (t *thread) same(what, got, want string) {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	at = max(at-20, 0)
	t.s.expect(got == want, "the result's %s has %d bytes and should have %d; from byte %d it is %.80q and should be %.80q",
		what, len(got), len(want), at, got[at:], want[at:])
}

// asleep waits until the worker says that the role is asleep.
func (t *thread) asleep() (holder schemas.Holder) {
	if !t.s.within(patience, func() bool { return t.s.ask(t.holderSubject(), &holder) && strings.Contains(holder.Output, "sleeping") }) {
		t.s.broke("holder", `no answer on %s had the role's live output "sleeping"; the last was %+.80v`, t.holderSubject(), holder)
	}
	return holder
}
