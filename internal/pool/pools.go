package pool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// Pools are those of one installation. They are safe for concurrent use.
type Pools struct {
	bus    *bus.Bus
	limits store.Table[storedLimit]
}

type storedLimit struct {
	Limit int    `json:"limit"`
	By    string `json:"by"`
}

// New returns the pools on b.
func New(b *bus.Bus) *Pools { return &Pools{b, store.NewTable[storedLimit](store.New(b), "limit")} }

// A Status is a pool as it stands.
type Status struct {
	Name string `json:"name"`
	// Limit is 0 if there is none. By is who set it.
	Limit   int    `json:"limit"`
	By      string `json:"by,omitempty"`
	Running int    `json:"running"`
	// Waiting are the threads that wait for a place, the next one first.
	Waiting []string `json:"waiting"`
	Hold    *Hold    `json:"hold,omitempty"`
}

// SetLimit sets a pool's limit, or with 0 removes it.
func (p *Pools) SetLimit(ctx context.Context, name string, limit int, by string) (err error) {
	defer p.hint(name)
	if limit > 0 {
		return p.limits.Put(ctx, name, storedLimit{limit, by})
	}
	_, err = p.limits.Delete(ctx, name)
	return err
}

func (p *Pools) limit(ctx context.Context, name string) (storedLimit, error) {
	set, err := p.limits.Get(ctx, name)
	if set == nil || set.Limit < 0 {
		return storedLimit{}, err
	}
	return *set, nil
}

// Status returns one pool. Without a limit it does not know how many steps run.
func (p *Pools) Status(ctx context.Context, name string) (Status, error) {
	set, err := p.limit(ctx, name)
	if err != nil {
		return Status{}, err
	}
	s, _, err := p.read(ctx, name)
	if err != nil {
		return Status{}, err
	}
	s.expire(p.bus.Now().UnixMilli(), true)
	return Status{Name: name, Limit: set.Limit, By: set.By, Running: len(s.Places), Waiting: append([]string{}, s.order()...), Hold: s.Hold}, nil
}

// Names returns the pools that have a limit, or have had a limit or a hold.
func (p *Pools) Names(ctx context.Context) (map[string]bool, error) {
	limits, err := p.limits.All(ctx)
	if err != nil {
		return nil, err
	}
	prefix, names := p.bus.Prefix(), map[string]bool{}
	for name := range limits {
		names[name] = true
	}
	subjects, err := p.bus.Subjects(ctx, prefix.ClaimStream(), prefix.Subject("claim", "~pool", "*"))
	for subject := range subjects {
		names[schemas.Unescape(subject[strings.LastIndex(subject, ".")+1:])] = true
	}
	return names, err
}

// LiftFor ends the holds that any of the threads waits for, and reports whether there was one.
func (p *Pools) LiftFor(ctx context.Context, threads []string) (lifted bool, err error) {
	names, err := p.Names(ctx)
	for name := range names {
		err = errors.Join(err, p.update(ctx, name, func(s *state) {
			waits := func(thread string) bool { return s.Line[thread].Until != 0 }
			if slices.ContainsFunc(threads, waits) && s.Hold != nil && s.Hold.Until > p.bus.Now().UnixMilli() {
				s.Hold, lifted = nil, true
			}
		}))
	}
	return lifted, err
}

// read takes a state that is malformed for an empty one, which workers then fill again.
func (p *Pools) read(ctx context.Context, name string) (s *state, seq uint64, err error) {
	prefix := p.bus.Prefix()
	msg, err := p.bus.Last(ctx, prefix.ClaimStream(), prefix.Pool(name))
	if err != nil {
		return nil, 0, err
	}
	if s = new(state); msg != nil {
		seq, err = msg.Seq, json.Unmarshal(msg.Data, s)
	}
	if s.V > schemas.ProtocolVersion {
		return nil, 0, fmt.Errorf("pool %q: %w", name, schemas.ErrNewer)
	} else if err != nil {
		s = new(state)
	}
	if s.V = schemas.ProtocolVersion; s.Places == nil {
		s.Places = map[string]place{}
	}
	if s.Line == nil {
		s.Line = map[string]ticket{}
	}
	return s, seq, nil
}

// update calls edit again if another writer gets in first. A state that is left as it is costs no write.
func (p *Pools) update(ctx context.Context, name string, edit func(*state)) error {
	for prefix := p.bus.Prefix(); ; {
		s, seq, err := p.read(ctx, name)
		if err != nil {
			return err
		}
		before, _ := json.Marshal(s) // It is a plain struct.
		edit(s)
		after, _ := json.Marshal(s)
		if bytes.Equal(before, after) {
			return nil
		}
		if _, err = p.bus.Swap(ctx, prefix.ClaimStream(), prefix.Pool(name), seq, after); !errors.Is(err, bus.ErrConflict) {
			p.hint(name)
			return err
		}
	}
}

func (p *Pools) hint(name string) {
	_ = p.bus.Conn().Publish(p.bus.Prefix().PoolChanged(name), nil) // Workers also poll.
}
