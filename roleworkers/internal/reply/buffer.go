package reply

import (
	"bytes"

	"github.com/rondo/rondo/schemas"
)

const (
	// slack is room for what surrounds a result of the full size.
	slack = 1 << 20
	// A JSON escape stands for one byte or more.
	longestEscape = len(`\u0000`)
)

// A Buffer collects a reply, and fails as soon as that must be past the limit of
// a result, even if each backslash in it begins an escape.
type Buffer struct {
	data        bytes.Buffer
	backslashes int
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.data.Write(p)
	b.backslashes += bytes.Count(p, []byte(`\`))
	least := max(b.data.Len()-b.backslashes*(longestEscape-1), b.data.Len()/longestEscape)
	return len(p), schemas.CheckSize("the output", least-slack)
}

// Bytes returns what was written.
func (b *Buffer) Bytes() []byte { return b.data.Bytes() }
