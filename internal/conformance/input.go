package conformance

import (
	"fmt"
	"strings"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// This file checks how a full worker reads signals, logs and large content.

func checkChain(s *sandbox) {
	t := s.thread("one").say("two", `{"n":2}`)
	s.thread("another thread, which leaves a gap in the sequences")
	s.publish(prefix.Log(t.signal.Thread), []byte("not a record"))
	t.record(fields{"v": 99}, t.event("of_a_later_version", t.message("a", "two messages", "")), t.event(schemas.StepFinished, t.message("b", "in one record", "")))
	t.recite()
	t.recite() // A cache lacks just the newest message, and then more records than one batch.
	for i := range 600 {
		t.say(fmt.Sprint(i, " é 🎻"), "")
	}
	t.recite()
}

func checkContent(s *sandbox) {
	var out strings.Builder // No two of its chunks are alike, and their ends cut characters.
	for i := 0; out.Len() < 5*schemas.ChunkSize/2; i++ {
		fmt.Fprint(&out, i, strings.Repeat("€🎻", 100))
	}
	large := out.String()
	result := s.thread("hello").say(large, `{"text":"`+strings.Repeat("x", schemas.MaxInline)+`"}`).open().send(nil).echoed()
	s.expect(result.Content.Stored() && result.Meta.Stored(), "it sent more than %d bytes of content or meta inside the result", schemas.MaxInline)
	s.thread(large).recite()

	t := s.thread(large)
	chunk := prefix.Content(t.signal.Thread, t.signal.Last.Content.SHA256, 1)
	s.must(s.host.Purge(s.ctx, prefix.ContentStream(), chunk, 0))
	s.publish(chunk, make([]byte, schemas.ChunkSize))
	t.open().send(nil).ended(schemas.OutcomeFailed)
}

func checkGarbage(s *sandbox) {
	fresh := func() *thread { return s.thread("hello").open() }
	dropped := func(what string, t *thread) {
		t.await("it did not terminate "+what, terminated, acked, answered)
		t.never(what, claimed, answered)
	}
	t := fresh()
	dropped("a signal whose reply is outside the prefix", t.send(fields{"reply": "elsewhere" + strings.TrimPrefix(t.signal.Reply, string(prefix))}))
	t = fresh()
	dropped("a signal whose reply is no subject", t.send(fields{"reply": prefix.Result("two words", t.signal.Thread, t.signal.Dispatch)}))
	dropped("a signal that names another thread than its subject", fresh().send(fields{"thread": store.NewID()}))
	dropped("a signal with no version", fresh().send(fields{"v": nil}))
	dropped("an empty signal", fresh().sendBytes(nil))
	dropped("a signal that claims four billion items", fresh().sendBytes([]byte("\x82\xa1v\x01\xa1x\xdd\xff\xff\xff\xff")))
	s.offer("hello").echoed()
}

func checkNewer(s *sandbox) {
	t := s.thread("hello").open().send(fields{"v": schemas.ProtocolVersion + 1, "last": "of another type"})
	s.offer("hello").echoed()
	s.pause(quiet)
	t.never("a signal of a newer version", claimed, answered, acked, terminated, naked)
}
