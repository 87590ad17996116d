package client

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"sync"

	"github.com/rondo/rondo/internal/text"
)

type actorKey struct{}

// As returns a context in which every act of a Client is recorded as done by name.
// Without it an act is by this process's USER@HOST.
func As(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

func actor(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return text.Valid(cmp.Or(name, processUser()))
}

var processUser = sync.OnceValue(func() string {
	name := "unknown" // A container's user may have no name.
	if u, err := user.Current(); err == nil {
		name = cmp.Or(u.Username, u.Uid)
	}
	host, _ := os.Hostname()
	return name + "@" + host
})
