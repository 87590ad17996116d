package thread

import (
	"encoding/json"

	"github.com/rondo/rondo/schemas"
)

// A Moderator is a Go workflow or a workflow file, with its types erased. Its methods
// are pure. An error from any of them fails the thread, which can be mended and resumed.
type Moderator interface {
	// Decide is the moderator function. If the facts have a Failure that no route
	// catches, it returns a Decision with neither To nor Fail.
	Decide(f *schemas.Facts) (schemas.Decision, error)
	// Call returns what the workflow says of a role, if there is such a role.
	Call(role string) (schemas.Call, bool)
	// Items returns the list of a role whose Call has Each.
	Items(role string, f *schemas.Facts) ([]json.RawMessage, error)
	// Fill returns a call as one step is to get it: with its Prompt expanded if that is a
	// Template, and for a child workflow with its checked Inputs. The Prompt may be
	// that of a mended file. The facts are those on which the role, or its group, was
	// chosen, with the Item if there is one.
	Fill(call schemas.Call, f *schemas.Facts) (schemas.Call, error)
	// Output returns a JSON object for a thread that has reached END, or nil.
	Output(f *schemas.Facts) (json.RawMessage, error)
	// Finally returns the role that runs whenever a thread finishes, or "".
	Finally() string
}

// A pinner is a Moderator whose threads are started by its name alone, so that it must
// record their child workflows itself.
type pinner interface{ Pins() []schemas.Pinned }
