package thread_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const threadID = "T"

// A modelLog is one thread's log, as the bytes that a store would keep.
type modelLog struct {
	t       testing.TB
	records [][]byte
	// decoded has the records that catchUp has read. Decoding them each time would be most of a simulation.
	decoded []*schemas.Record
}

// commit appends by compare-and-set, and stamps the Tx's state if that won.
func (l *modelLog) commit(tx *thread.Tx, copied bool) bool {
	if len(tx.Events()) == 0 {
		return true
	}
	if tx.Seq != uint64(len(l.records)) {
		return false
	}
	rec := &schemas.Record{Time: tx.Now(), Events: tx.Events(), Copied: copied}
	l.records = append(l.records, encode(l.t, rec))
	rec.Seq = uint64(len(l.records))
	tx.Stamp(rec)
	return true
}

func (l *modelLog) record(seq uint64) *schemas.Record {
	rec := decode(l.t, l.records[seq-1], &schemas.Record{})
	rec.Seq = seq
	return rec
}

// catchUp applies the records up to seq that s has not seen.
func (l *modelLog) catchUp(s *thread.State, seq uint64) *thread.State {
	for uint64(len(l.decoded)) < seq {
		l.decoded = append(l.decoded, l.record(uint64(len(l.decoded))+1))
	}
	for s.Seq < seq {
		if err := s.Apply(l.decoded[s.Seq]); err != nil {
			l.t.Fatal(err)
		}
	}
	return s
}

func (l *modelLog) end() uint64 { return uint64(len(l.records)) }

// checkReplay fails unless the log gives the live state back, and the index's
// fold of it the same Summary.
func (l *modelLog) checkReplay(live *thread.State) {
	rebuilt, summary := thread.New(live.ID), thread.Summary{ID: live.ID}
	for seq := range live.Seq {
		rec := l.record(seq + 1)
		summary.Add(rec)
		if err := rebuilt.Apply(rec); err != nil {
			l.t.Fatal(err)
		}
	}
	if live = thread.WithoutCache(live); !reflect.DeepEqual(rebuilt, live) || !reflect.DeepEqual(summary, live.Summary) {
		l.t.Fatalf("the log does not give the live state:\n   live %+v\nrebuilt %+v\nsummary %+v", *live, *rebuilt, summary)
	}
}

func encode(t testing.TB, e schemas.Envelope) []byte {
	data, err := schemas.Encode(e)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode[E schemas.Envelope](t testing.TB, data []byte, e E) E {
	if err := schemas.Decode(data, e); err != nil {
		t.Fatal(err)
	}
	return e
}

// obedient is a moderator that starts with the coder, and then goes where each
// result's meta says: {"to": ROLE}, or to END.
type obedient struct{}

const verdictSchema = `{"required":["ok"],"properties":{"ok":{"type":"boolean"}}}`

func (obedient) Call(role string) (schemas.Call, bool) {
	call, ok := map[string]schemas.Call{
		"coder":    {Attempts: 3},
		"reviewer": {Attempts: 2, TimeoutMs: 60_000, Schema: schemas.Inline(verdictSchema)},
		"owner":    {Kind: schemas.RoleHuman, Schema: schemas.Inline(verdictSchema)},
		"far":      {Kind: schemas.RoleRemote},
	}[role]
	call.Role = role
	return call, ok
}

func (obedient) Items(string, *schemas.Facts) ([]json.RawMessage, error)        { return nil, nil }
func (obedient) Fill(call schemas.Call, _ *schemas.Facts) (schemas.Call, error) { return call, nil }
func (obedient) Output(*schemas.Facts) (json.RawMessage, error)                 { return nil, nil }
func (obedient) Finally() string                                                { return "" }

func (obedient) Decide(f *schemas.Facts) (schemas.Decision, error) {
	if f.Failure != "" {
		return schemas.Decision{}, nil
	}
	role, raw := f.Role, f.Meta
	meta := struct{ To string }{schemas.END}
	if role == schemas.START {
		meta.To = "coder"
	}
	err := json.Unmarshal(raw, &meta)
	switch meta.To {
	case "panic":
		panic("told to")
	case "error":
		return schemas.Decision{}, errors.New("told to")
	case "fail":
		return schemas.Decision{Fail: "told to fail"}, nil
	}
	return schemas.Decision{To: meta.To}, err
}

type deciderFunc func(*thread.Tx) error

func (f deciderFunc) Decide(tx *thread.Tx) error { return f(tx) }

func agentCall(prompt string) schemas.Call {
	return schemas.Call{Role: schemas.AgentRole, Kind: schemas.RoleAgent, Prompt: schemas.Inline(prompt)}
}

func personCall(prompt string) schemas.Call {
	return schemas.Call{Role: schemas.PersonRole, Kind: schemas.RoleHuman, Prompt: schemas.Inline(prompt)}
}
