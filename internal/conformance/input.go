package conformance

import (
	"fmt"
	"strings"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// This file checks what a role is given, and how its result is stored.

// recite has the role return the chain.
func (t *trial) recite() *schemas.Result {
	result := t.open().send().ended(schemas.OutcomeDone, `the message "chain"`)
	t.same("chain", t.text(result.Content), strings.Join(t.chain, "\n"))
	return result
}

func checkChain(b *bench) {
	b.serve()
	b.thread("chain").recite()

	t, other := b.thread("one"), b.thread("of another thread")
	t.say("two", `{"n":2}`)
	other.say("which leaves a gap in the sequences", "")
	b.publish(prefix.Log(t.signal.Thread), []byte("not a record"))
	t.record(append(
		append(t.opening("other"), t.finishing("other", "two messages", "")),
		append(t.opening("other"), t.finishing("other", "in one record", ""))...)...)
	t.say("chain", "").recite()
	// A cache now lacks just the newest message, and then a few.
	t.close("chain").recite()
	t.close("").say("é 🎻", "").say("chain", "").recite()

	long := b.thread("more records than one batch")
	for i := range 600 {
		long.say(fmt.Sprint(i), "")
	}
	long.say("chain", "").recite()
}

// filler is about size bytes, in which no two chunks are alike and their ends cut characters.
func filler(size int) string {
	var out strings.Builder
	for i := 0; out.Len() < size; i++ {
		fmt.Fprint(&out, i, strings.Repeat("€🎻", 100))
	}
	return out.String()
}

// checkStoreContent makes large results of messages that are all inline.
func checkStoreContent(b *bench) {
	b.serve()
	for _, messages := range []int{2, 20} {
		t := b.thread("hello")
		for range messages {
			t.say(filler(60_000), "")
		}
		b.rule = "chain" // A wrong text says nothing about how it is stored.
		t.say("chain", "").open().send()
		if !b.within(patience, func() bool { return t.did(actResult) }) {
			b.broke("store-content", "no result came for a content of over %d bytes", messages*60_000)
		}
		result := t.ended(schemas.OutcomeDone, `the message "chain"`)
		t.same("chain", t.text(result.Content), strings.Join(t.chain, "\n"))
		if !result.Content.Stored() {
			b.broke("store-content", "it sent %d bytes of content inside the result", len(result.Content.Text))
		}
	}
}

func checkFetchContent(b *bench) {
	b.serve()
	content, meta := filler(5*schemas.ChunkSize/2), `{"text":"`+filler(schemas.MaxInline)+`"}`
	t := b.thread("hello").say(content, meta).open().send()
	if result := t.finished(); !result.Meta.Stored() {
		b.broke("store-content", "it sent %d bytes of meta inside the result", len(result.Meta.Text))
	}
	b.thread(content).say("chain", "").recite()

	t = b.thread(content)
	chunk := prefix.Content(t.signal.Thread, t.signal.Last.Content.SHA256, 1)
	b.must(b.host.Purge(b.ctx, prefix.ContentStream(), chunk, 0))
	b.publish(chunk, make([]byte, schemas.ChunkSize))
	t.open().send().ended(schemas.OutcomeFailed, "content that does not match its hash")
}

func checkGarbage(b *bench) {
	b.serve()
	fresh := func() *trial { return b.thread("hello").open() }
	dropped := func(what string, t *trial) {
		b.await("it did not terminate "+what, func() bool { return t.did(actTerm, actAck, actResult) })
		t.never(what, actResult)
	}
	t := fresh()
	dropped("a signal whose reply is outside the prefix", t.sendWith(map[string]any{"reply": "elsewhere" + strings.TrimPrefix(t.signal.Reply, string(prefix))}))
	t = fresh()
	dropped("a signal whose reply is no subject", t.sendWith(map[string]any{"reply": prefix.Result("two words", t.signal.Thread, t.signal.Dispatch)}))
	dropped("a signal that names another thread than its subject", fresh().sendWith(map[string]any{"thread": store.NewID()}))
	dropped("a signal with no version", fresh().sendWith(map[string]any{"v": nil}))
	dropped("an empty signal", fresh().sendBytes(nil))
	dropped("a signal that is JSON", fresh().sendBytes([]byte(`{"v":1}`)))
	dropped("a signal that claims four billion items", fresh().sendBytes([]byte("\x82\xa1v\x01\xa1x\xdd\xff\xff\xff\xff")))
	b.offer("hello").finished()
}

func checkNewer(b *bench) {
	b.serve()
	newer := []*trial{
		b.thread("hello").open().sendWith(map[string]any{"v": schemas.ProtocolVersion + 1}),
		b.thread("hello").open().sendWith(map[string]any{"v": schemas.ProtocolVersion + 1, "thread": []int{1}, "last": "of another type"}),
	}
	b.offer("hello").finished()
	b.pause(quiet)
	for _, t := range newer {
		t.never("a signal of a newer version", actResult, actAck, actTerm, actNak)
	}
}
