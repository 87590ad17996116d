package program

import "github.com/rondo/rondo/roleworkers/program/internal/tree"

// InRole reports whether this process descends from a role's program, even through
// one that cleared the environment. It is always false on Windows.
func InRole() bool { return tree.Inside() }
