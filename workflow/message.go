package workflow

import (
	"encoding/json"

	"github.com/rondo/rondo/schemas"
)

// A Message is one link of a thread's chain. The first has the role
// schemas.START, the prompt as its content, and {"maxRounds": N} as its meta.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	// Meta is JSON text, shared with other steps: read it, but don't change it.
	Meta json.RawMessage `json:"meta"`
	// Timestamp is in milliseconds since the Unix epoch.
	Timestamp int64 `json:"timestamp"`
	// Failure is set if the role gave no result and a route caught that. Content is then the error.
	Failure schemas.Failure `json:"failure,omitempty"`
}

// Usage is what a role consumed. It counts towards the thread's budget.
type Usage = schemas.Usage

// A Result is what a role answers.
type Result[M any] struct {
	// Content is for other roles to read.
	Content string
	// Meta is for routing.
	Meta M
	// Usage counts even if the role also returns an error.
	Usage Usage
}
