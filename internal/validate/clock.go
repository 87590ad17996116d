package validate

import (
	"context"
	"fmt"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rondo/rondo/schemas"
)

// A whole check may take baseLimit, and another second for each MiB of its input.
const baseLimit = 2 * time.Second

// A clock bounds one check at a time. The library can be neither stopped nor given
// a context, so the clock is consulted from hooks inside it, and leaves by a panic.
type clock struct {
	ctx      context.Context
	limit    time.Duration
	deadline time.Time
	ticks    int
}

type stopped struct{ error }

// run returns the error of check, or the reason why check was stopped.
func (c *clock) run(ctx context.Context, size int, check func() error) (err error) {
	limit := baseLimit + time.Duration(size>>20)*time.Second
	*c = clock{ctx: ctx, limit: limit, deadline: time.Now().Add(limit)}
	defer func() {
		if p := recover(); p != nil {
			stop, ok := p.(stopped)
			if !ok {
				panic(p)
			}
			err = stop.error
		}
	}()
	return check()
}

// tick counts work, and looks at the time only after a fair amount of it. So an
// ordinary check is never stopped because its process was suspended.
func (c *clock) tick(work int) {
	if c.ticks += work; c.ticks < 1024 {
		return
	}
	if c.ticks = 0; c.ctx.Err() != nil || time.Now().After(c.deadline) {
		c.stop("make the schema simpler or the value smaller")
	}
}

func (c *clock) stop(advice string) {
	if err := c.ctx.Err(); err != nil {
		panic(stopped{err})
	}
	panic(stopped{fmt.Errorf("%w: its time is %w of %s; %s", ErrUnfinished, schemas.ErrLimit, c.limit, advice)})
}

// hook makes every subschema tick when it is compiled, and when it is applied: the
// library tests a value's format before it goes further down.
func (c *clock) hook(compiling *jsonschema.CompilerContext, _ map[string]any) (jsonschema.SchemaExt, error) {
	c.tick(1)
	s := compiling.Enqueue(nil)
	format := jsonschema.Format{Validate: func(any) error { return nil }}
	if s.Format != nil {
		format = *s.Format
	}
	s.Format = &jsonschema.Format{Name: format.Name, Validate: func(v any) error {
		c.tick(1)
		return format.Validate(v)
	}}
	return nil, nil
}
