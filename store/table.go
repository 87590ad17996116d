package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// MaxEntry bounds the JSON of one value of a Table.
const MaxEntry = 900 << 10

// A Table keeps values that outlive threads, each under a name, in the registry stream.
// Values are stored as JSON. Every read sees every acknowledged write.
type Table[T any] struct {
	bus  *bus.Bus
	kind string
}

// NewTable returns the table of a kind, which is one or more subject tokens, such as "token".
func NewTable[T any](s *Store, kind string) Table[T] { return Table[T]{s.bus, kind} }

type tableEntry[T any] struct {
	V     int    `json:"v"`
	Name  string `json:"name"`
	Value T      `json:"value"`
}

func (t Table[T]) stream() string { return t.bus.Prefix().RegistryStream() }

func (t Table[T]) subject(name string) string {
	return t.bus.Prefix().Subject("registry", t.kind, schemas.Escape(name))
}

func (t Table[T]) decode(msg *bus.Stored) (*tableEntry[T], error) {
	e := new(tableEntry[T])
	err := json.Unmarshal(msg.Data, e)
	if e.V > schemas.LogVersion {
		err = schemas.ErrNewer
	} else if err != nil {
		err = fmt.Errorf("%w: %w", schemas.ErrMalformed, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", msg.Subject, err)
	}
	return e, nil
}

// read takes an entry that is malformed for none, so that it can be replaced.
func (t Table[T]) read(ctx context.Context, name string) (*T, *bus.Stored, error) {
	msg, err := t.bus.Last(ctx, t.stream(), t.subject(name))
	if msg == nil {
		return nil, new(bus.Stored), err
	}
	e, err := t.decode(msg)
	if e == nil {
		return nil, msg, t.forgive(err)
	}
	return &e.Value, msg, nil
}

func (t Table[T]) forgive(err error) error {
	if errors.Is(err, schemas.ErrMalformed) {
		t.bus.Logger().Warn("ignoring an entry of the registry", "error", err)
		return nil
	}
	return err
}

// Get returns the value of that name, or nil.
func (t Table[T]) Get(ctx context.Context, name string) (*T, error) {
	value, _, err := t.read(ctx, name)
	return value, err
}

// All returns every value, by name.
func (t Table[T]) All(ctx context.Context) (map[string]T, error) {
	all, filter, after := map[string]T{}, t.bus.Prefix().Subject("registry", t.kind, "*"), uint64(0)
	add := func(msg bus.Stored) error {
		after = msg.Seq
		e, err := t.decode(&msg)
		if e != nil {
			all[e.Name] = e.Value
		}
		return t.forgive(err)
	}
	if !t.bus.Replicated() {
		return all, t.bus.Scan(ctx, t.stream(), filter, 0, add)
	}
	for { // A replica may still hold what the leader has deleted.
		msg, err := t.bus.Next(ctx, t.stream(), filter, after)
		if msg == nil {
			return all, err
		}
		if err := add(*msg); err != nil {
			return nil, err
		}
	}
}

// Update replaces a value by compare-and-set. Edit is given the value, or nil, and returns
// what is to be there, or nil to delete it. It is called again if another writer gets in
// first, and, rarely, when its own write is stored but the answer is lost. A value that
// edit leaves as it is costs no write. A delete removes only the value that edit saw.
func (t Table[T]) Update(ctx context.Context, name string, edit func(*T) (*T, error)) error {
	for {
		value, msg, err := t.read(ctx, name)
		if err == nil {
			value, err = edit(value)
		}
		switch {
		case err != nil || value == nil && msg.Seq == 0:
			return err
		case value == nil:
			if err := t.bus.Purge(ctx, t.stream(), msg.Subject, msg.Seq+1); err != nil {
				return err
			}
			if newer, err := t.bus.Last(ctx, t.stream(), msg.Subject); newer == nil {
				return err
			}
			continue
		}
		data, err := json.Marshal(tableEntry[*T]{schemas.LogVersion, name, value})
		if err != nil || bytes.Equal(data, msg.Data) {
			return err
		}
		if len(data) > MaxEntry {
			return fmt.Errorf("the %s %.60q takes %d bytes, and the limit is %d", t.kind, name, len(data), MaxEntry)
		}
		if _, err = t.bus.Swap(ctx, t.stream(), t.subject(name), msg.Seq, data); !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// Put stores a value, in place of any that has its name.
func (t Table[T]) Put(ctx context.Context, name string, value T) error {
	return t.Update(ctx, name, func(*T) (*T, error) { return &value, nil })
}

// Delete removes a value, and reports whether there was one.
func (t Table[T]) Delete(ctx context.Context, name string) (found bool, err error) {
	err = t.Update(ctx, name, func(old *T) (*T, error) {
		found = found || old != nil
		return nil, nil
	})
	return found, err
}

// Clear removes every value, also those of the kinds that begin with this one and a dot.
func (t Table[T]) Clear(ctx context.Context) error {
	return t.bus.Purge(ctx, t.stream(), t.bus.Prefix().Subject("registry", t.kind, ">"), 0)
}
