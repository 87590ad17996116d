package schemas

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Sizes, in bytes, and depths that Rondo accepts.
const (
	// MaxContent bounds a prompt, args, or one result.
	MaxContent = 64 << 20
	// MaxSource bounds a workflow file or script.
	MaxSource = 2 << 20
	// MaxDepth bounds the nesting of JSON, YAML and MessagePack.
	MaxDepth = 200
	// MaxInline is the longest Blob that travels inside an envelope.
	MaxInline = 64 << 10
	// ChunkSize is the length of every piece of a stored Blob but the last.
	ChunkSize = 512 << 10
	// MaxOutput is how much of the end of a role's live output, or of its
	// error, is kept.
	MaxOutput = 8 << 10
	// MaxNotes bounds a thread's notes together, since every signal carries them.
	MaxNotes = 64 << 10
)

// The times of the worker protocol.
const (
	// AckWait is how long a signal that is neither acked nor kept alive stays with its worker.
	AckWait = 15 * time.Second
	// KeepAlive is how often a worker renews a claim, or a minimal one marks its signal in progress.
	KeepAlive = 5 * time.Second
	// ClaimTTL is how long a claim lasts. It outlasts a moderator's longest wait for a worker.
	ClaimTTL = 10 * time.Minute
	// LocalClaimTTL will do for a new claim on a single server of the worker's own machine, since that
	// worker sees each outage at once. Quick steps then leave little behind.
	LocalClaimTTL = 15 * time.Second
)

// MaxDeaths is how many workers may die on one step before the step fails.
const MaxDeaths = 5

// ErrLimit is wrapped by every error about input past one of the limits above.
var ErrLimit = errors.New("over the limit")

// CheckSize returns an error that names what and the limit if size is more
// than MaxContent.
func CheckSize(what string, size int) error {
	if size > MaxContent {
		return fmt.Errorf("%s is %w of %d MiB; put large data in a file and pass its name", what, ErrLimit, MaxContent>>20)
	}
	return nil
}

// CheckJSON returns an error that names what unless text is one JSON value
// within MaxContent and MaxDepth.
func CheckJSON(what string, text []byte) error {
	if err := CheckSize(what, len(text)); err != nil {
		return err
	}
	if jsonTooDeep(text) {
		return fmt.Errorf("the nesting of %s is %w of %d levels", what, ErrLimit, MaxDepth)
	}
	if json.Valid(text) {
		return nil
	}
	return fmt.Errorf("%s is not JSON: %w", what, json.Unmarshal(text, new(json.RawMessage)))
}

func jsonTooDeep(text []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
