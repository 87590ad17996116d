package store

import (
	"context"
	"errors"

	"github.com/rondo/rondo/internal/thread"
)

// AnyThread stands for every thread in NewThreadTable. That table serves only All and Clear.
const AnyThread = "*"

// NewThreadTable returns a table whose values are removed with a thread.
func NewThreadTable[T any](s *Store, id, kind string) Table[T] {
	return NewTable[T](s, "thread."+id+"."+kind)
}

// Dependents names the threads that are removed with a thread, whatever their status, although
// its log does not know of them.
func (s *Store) Dependents(id string) Table[struct{}] {
	return NewThreadTable[struct{}](s, id, "dependent")
}

// removeAttached removes a thread's dependents, and then its tables.
func (s *Store) removeAttached(ctx context.Context, id string) error {
	stream, filter := s.prefix.RegistryStream(), s.prefix.Subject("registry", "thread", id, ">")
	if first, err := s.bus.Next(ctx, stream, filter, 0); first == nil {
		return err
	}
	dependents, err := s.Dependents(id).All(ctx)
	if err != nil {
		return err
	}
	for other := range dependents {
		if err := s.remove(ctx, other, func(*thread.Summary) error { return nil }); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return s.bus.Purge(ctx, stream, filter, 0)
}
