// Package store keeps threads on the bus: their logs, their large content, and
// the index that lists them.
//
// Programs that start, watch and manage threads use package client instead.
package store

import (
	"errors"
	"fmt"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// ErrNotFound is wrapped by the error for an ID that names no thread.
var ErrNotFound = errors.New("no such thread")

// A Store is safe for concurrent use, and any number may share a bus.
type Store struct {
	bus    *bus.Bus
	prefix schemas.Prefix

	folding sync.Mutex // saves a second reader from folding the same records
	census  censusCache
}

// New returns the store on b.
func New(b *bus.Bus) *Store { return &Store{bus: b, prefix: b.Prefix()} }

// NewID returns the ID of a new thread.
func NewID() string { return ulid.Make().String() }

// ValidID reports whether id is a ULID in its usual form, and so also safe in a
// subject.
func ValidID(id string) bool {
	parsed, err := ulid.ParseStrict(id)
	return err == nil && parsed.String() == id
}

func notFound(id string) error { return fmt.Errorf("%w: %.60q", ErrNotFound, id) }
