package workflow

import (
	"encoding/json"

	"github.com/rondo/rondo/schemas"
)

// A Turn is what a moderator knows of a thread. It never holds content. Read it with
// [Role.In], [Role.Runs], [Typed.Inputs] and [Each.Item]. What those return is shared
// between calls: read it, but don't change it.
type Turn struct {
	// Round counts the results so far, with the one that is being routed.
	Round     int
	MaxRounds int

	facts *schemas.Facts
}

func turnOf(f *schemas.Facts) Turn { return Turn{Round: f.Round, MaxRounds: f.MaxRounds, facts: f} }

// known also serves a Turn that a test has made.
func (t Turn) known() *schemas.Facts {
	if t.facts == nil {
		return &schemas.Facts{}
	}
	return t.facts
}

// remembered decodes a value once for all the items of a list.
func remembered[T any](t Turn, key string, decode func() (T, error)) T {
	memo := t.known().Memo
	if value, ok := memo[key].(T); ok {
		return value
	}
	value, err := decode()
	if err != nil {
		panic(unreadable{err})
	}
	if memo != nil {
		memo[key] = value
	}
	return value
}

// In returns this role's newest meta, if it has given a result. A member of an all counts
// too. It panics as [Role.From] does.
func (r Role[W, M]) In(t Turn) (meta M, ok bool) {
	raw, ok := t.known().Last[r.Name()]
	if !ok || r.self.item {
		return meta, false
	}
	return remembered(t, "last "+r.Name(), func() (M, error) { return decodeMeta[M](r.Name(), raw) }), true
}

// Runs returns how many results this role has given.
func (r Role[W, M]) Runs(t Turn) int { return t.known().Runs[r.Name()] }

// recoverUnreadable is deferred round a call of a workflow's own code.
func recoverUnreadable(err *error) {
	if p := recover(); p != nil {
		bad, ok := p.(unreadable)
		if !ok {
			panic(p)
		}
		*err = bad.error
	}
}

// encoded erases the type of a function's result.
func encoded[T any](f func(Turn) T) func(Turn) (json.RawMessage, error) {
	return func(t Turn) (raw json.RawMessage, err error) {
		defer recoverUnreadable(&err)
		value := f(t)
		return json.Marshal(&value)
	}
}
