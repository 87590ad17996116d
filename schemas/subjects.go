package schemas

import (
	"fmt"
	"strconv"
	"strings"
)

// DefaultPrefix is the Prefix of an installation that names none.
const DefaultPrefix Prefix = "rondo"

// A Prefix begins every subject and stream name of one installation, so that
// several can share a NATS account. Its methods build those names. They take
// queues, inboxes and roles as tokens (see Escape), and so also "*".
type Prefix string

// Validate returns an error unless p is made of a-z, 0-9, "-" and "_".
func (p Prefix) Validate() error {
	if p == "" || p[0] == '_' || Escape(string(p)) != string(p) {
		return fmt.Errorf(`the prefix %q must be 1 to %d of a-z, 0-9, "-" and "_", and not begin with "_"`, string(p), maxToken)
	}
	return nil
}

// LogStream holds every thread's log.
func (p Prefix) LogStream() string { return strings.ToUpper(string(p)) + "_LOG" }

// QueueStream holds the signals and results on their way.
func (p Prefix) QueueStream() string { return strings.ToUpper(string(p)) + "_QUEUE" }

// ContentStream holds stored Blobs and idempotency keys.
func (p Prefix) ContentStream() string { return strings.ToUpper(string(p)) + "_CONTENT" }

// IndexStream holds the list of threads.
func (p Prefix) IndexStream() string { return strings.ToUpper(string(p)) + "_INDEX" }

// ClaimStream says which worker holds each dispatch.
func (p Prefix) ClaimStream() string { return strings.ToUpper(string(p)) + "_CLAIMS" }

// RegistryStream holds what outlives threads, such as registered workflows and tokens.
func (p Prefix) RegistryStream() string { return strings.ToUpper(string(p)) + "_REGISTRY" }

// Subject joins tokens into a subject under the prefix.
func (p Prefix) Subject(tokens ...string) string {
	var room [128]byte
	subject := append(room[:0], p...)
	for _, token := range tokens {
		subject = append(append(subject, '.'), token...)
	}
	return string(subject)
}

// Log is the subject of a thread's records.
func (p Prefix) Log(thread string) string { return p.Subject("log", thread) }

// Signal is the subject of one dispatch's Signal.
func (p Prefix) Signal(queue, role, thread string, dispatch int) string {
	return p.Subject("signal", queue, role, thread, strconv.Itoa(dispatch))
}

// Result is the subject of one dispatch's Result.
func (p Prefix) Result(inbox, thread string, dispatch int) string {
	return p.Subject("result", inbox, thread, strconv.Itoa(dispatch))
}

// Nudge is the subject of the empty message that tells a thread's moderator of
// a record that a client appended at seq.
func (p Prefix) Nudge(inbox, thread string, seq uint64) string {
	return p.Subject("result", inbox, thread, "log-"+strconv.FormatUint(seq, 10))
}

// ChildNudge is the subject of the empty message that tells a thread's moderator of the
// record at seq in the log of a step's child.
func (p Prefix) ChildNudge(inbox, thread string, step int, seq uint64) string {
	return p.Subject("result", inbox, thread, fmt.Sprintf("child-%d-%d", step, seq))
}

// Content is the subject of one piece of a stored Blob, counting from 0.
func (p Prefix) Content(thread, sha256 string, chunk int) string {
	return p.Subject("content", thread, sha256, strconv.Itoa(chunk))
}

// Claim is the subject of the Holder that has claimed a dispatch.
func (p Prefix) Claim(thread string, dispatch int) string {
	return p.Subject("claim", thread, strconv.Itoa(dispatch))
}

// Pool is the subject, in the claim stream, of who has a pool's places and who waits for one.
func (p Prefix) Pool(name string) string { return p.Subject("claim", "~pool", Escape(name)) }

// PoolChanged carries an empty hint that a pool's limit, places or hold have changed.
func (p Prefix) PoolChanged(name string) string { return p.Subject("pool", Escape(name)) }

// Registered carries an empty hint that a workflow has been registered.
func (p Prefix) Registered() string { return p.Subject("registered") }

// Holder is where the worker that holds a dispatch listens. It answers a
// request with a Holder, and takes any other message as a hint to check the log.
func (p Prefix) Holder(thread string, dispatch int) string {
	return p.Subject("holder", thread, strconv.Itoa(dispatch))
}

// Receipt is where a worker is told that its results are in the log.
func (p Prefix) Receipt(worker string) string { return p.Subject("receipt", Escape(worker)) }

// Changed carries an empty hint that a thread's log has grown. State is
// "running", "stopped" or "*".
func (p Prefix) Changed(thread, state string) string { return p.Subject("changed", thread, state) }

// RollCall is where every worker and moderator answers with its Presence.
func (p Prefix) RollCall() string { return p.Subject("rollcall") }

// Moderator is where the moderators of an inbox answer with their Presence.
func (p Prefix) Moderator(inbox string) string { return p.Subject("moderator", inbox) }

// Peers is where the moderators of an inbox announce their names to each other.
func (p Prefix) Peers(inbox string) string { return p.Subject("moderator", inbox, "~peers") }

// Forward is where one moderator takes the inbox's messages that others pass on to it.
func (p Prefix) Forward(inbox, moderator string) string {
	return p.Subject("moderator", inbox, Escape(moderator))
}

// Worker is where the workers of a role answer with their Presence.
func (p Prefix) Worker(queue, role string) string { return p.Subject("worker", queue, role) }

// ParseResult takes apart a subject made by Result or Nudge. One of dispatch
// and seq is zero.
func ParseResult(subject string) (thread string, dispatch int, seq uint64, ok bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 || tokens[1] != "result" {
		return "", 0, 0, false
	}
	if number, nudge := strings.CutPrefix(tokens[4], "log-"); nudge {
		seq, err := strconv.ParseUint(number, 10, 64)
		return tokens[3], 0, seq, err == nil && seq > 0
	}
	dispatch, err := strconv.Atoi(tokens[4])
	return tokens[3], dispatch, 0, err == nil && dispatch > 0
}

// ParseChildNudge returns the step in a subject made by ChildNudge, or 0.
func ParseChildNudge(subject string) (step int) {
	if rest, ok := strings.CutPrefix(subject[strings.LastIndexByte(subject, '.')+1:], "child-"); ok {
		number, _, _ := strings.Cut(rest, "-")
		step, _ = strconv.Atoi(number)
	}
	return max(step, 0)
}
