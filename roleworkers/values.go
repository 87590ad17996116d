package roleworkers

import (
	"context"
	"encoding/json"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

const cachedValues = 64

// values caches the long JSON that every item of an each is given, such as inputs that hold the
// list. Fetching it for each item would make the cost grow with the square of the list's length.
type values struct {
	store *store.Store
	cache *lru.Cache[string, json.RawMessage] // by hash
}

func newValues(s *store.Store) *values {
	cache, _ := lru.New[string, json.RawMessage](cachedValues) // It fails only for a size below 1.
	return &values{store: s, cache: cache}
}

// of returns the text of a Blob. Steps share it, so nobody may change it.
func (v *values) of(ctx context.Context, thread string, blob schemas.Blob) (json.RawMessage, error) {
	if !blob.Stored() {
		return json.RawMessage(blob.Text), nil
	}
	if value, ok := v.cache.Get(blob.SHA256); ok {
		return value, nil
	}
	text, err := v.store.Fetch(ctx, thread, blob)
	if err != nil {
		return nil, err
	}
	value := json.RawMessage(text)
	v.cache.Add(blob.SHA256, value)
	for v.bytes() > cachedBytes {
		v.cache.RemoveOldest()
	}
	return value, nil
}

func (v *values) bytes() (total int) {
	for _, value := range v.cache.Values() {
		total += len(value)
	}
	return total
}
