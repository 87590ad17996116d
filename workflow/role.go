package workflow

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/rondo/rondo/schemas"
)

// A Role is one role of the workflow W, whose results have meta of type M. It is
// a name and a type, not an implementation, so a moderator links no role's code.
// Get one from [Declare].
//
// M is a type that encoding/json writes as an object; use struct{} for none. A
// result is recorded only if its meta fits the JSON Schema of M: a field is
// required unless it is tagged omitempty or omitzero, and other fields are kept.
// A field's jsonschema tag is its description, which a model or a person sees.
type Role[W, M any] struct{ self choice }

// Name returns the role's name. It is empty for the zero Role.
func (r Role[W, M]) Name() string { return r.self.to }

// Workflow returns the name of the role's workflow. It is empty for the zero
// Role.
func (r Role[W, M]) Workflow() string { return r.self.workflow }

// Pool returns the pool that the role's steps count against, or "".
func (r Role[W, M]) Pool() string { return r.self.pool }

// Sent reports whether this role has just spoken.
func (r Role[W, M]) Sent(sig Signal[W]) bool { return r.Name() != "" && sig.Role == r.Name() }

// From returns the signal's meta if this role has just spoken.
//
// It panics if the meta cannot be read as an M, as after a change to M, since
// any answer would send the thread the wrong way. Inside a moderator that fails
// only the thread, which can be resumed.
func (r Role[W, M]) From(sig Signal[W]) (meta M, ok bool) {
	if !r.Sent(sig) {
		return meta, false
	}
	meta, err := decodeMeta[M](sig.Role, sig.Meta)
	if err != nil {
		panic(unreadable{err})
	}
	return meta, true
}

// Meta returns the meta of one of this role's messages.
func (r Role[W, M]) Meta(msg Message) (meta M, err error) {
	if msg.Role != r.Name() {
		return meta, fmt.Errorf("the message is from %q, not from %q", msg.Role, r.Name())
	}
	if msg.Failure != "" {
		return meta, fmt.Errorf("the message is a failure of %q, which has no meta", msg.Role)
	}
	return decodeMeta[M](msg.Role, msg.Meta)
}

// Last returns this role's newest message in a chain, if it has spoken.
func (r Role[W, M]) Last(chain []Message) (Message, bool) {
	for i := len(chain) - 1; i >= 0; i-- {
		if chain[i].Role == r.Name() {
			return chain[i], true
		}
	}
	return Message{}, false
}

func (r *Role[W, M]) bind(self choice) { r.self = self }

func (*Role[W, M]) types() (workflow, meta reflect.Type, each bool) {
	return reflect.TypeFor[W](), reflect.TypeFor[M](), false
}

func (r Role[W, M]) choice(*W) choice { return r.self }

// Start is the type of a workflow's START.
type Start[W any] struct{}

// Sent reports whether the thread has just begun.
func (Start[W]) Sent(sig Signal[W]) bool { return sig.Role == schemas.START }

// A Signal tells a moderator who has just spoken. It never holds content. Read
// it with [Role.From] and [Role.Sent].
type Signal[W any] struct {
	// Role is a role's name, or schemas.START.
	Role string
	// Meta is JSON text.
	Meta json.RawMessage
	// Turn has the inputs and the earlier results.
	Turn Turn
}

// Next is what a moderator of the workflow W can choose: one of its roles, its
// End, or the result of its Fail.
type Next[W any] interface{ choice(*W) choice }

// A choice is a Next with its types erased. The zero Role gives the zero choice.
type choice struct {
	to, fail       string
	workflow, pool string // of a role
	item           bool   // it is the One of an Each
}

type ending[W any] choice

func (e ending[W]) choice(*W) choice { return choice(e) } //nolint:unused // It implements the generic Next.

func choiceOf[W any](next Next[W]) choice {
	if next == nil {
		return choice{}
	}
	return next.choice(nil)
}
