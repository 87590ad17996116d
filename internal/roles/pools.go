package roles

import (
	"slices"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/roleworkers/agent"
)

// pools returns what a role counts against: one pool for each of its agents.
func pools(role file.Role) []string {
	if role.Pool == "" {
		return agent.Pools(role.Agents())
	}
	return slices.Repeat([]string{role.Pool}, max(len(role.Agents()), 1))
}
