package queue

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/schemas"
)

// StayAlive returns a new name of which Moderated is true until leave is called or the process dies.
func (q *Queue) StayAlive() (name string, leave func(), err error) {
	name = schemas.Escape(NewName())
	release, err := q.bus.Hold(name)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	leave = func() {
		cancel()
		release()
	}
	if err = q.Listen(ctx, q.prefix.Moderator(name), func(msg *nats.Msg) { q.Respond(msg, new(schemas.Presence)) }); err != nil {
		leave()
	}
	return name, leave, err
}
