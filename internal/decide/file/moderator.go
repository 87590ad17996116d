package file

import (
	"encoding/json"

	"github.com/rondo/rondo/schemas"
)

// Decide is Next as the engine asks it.
func (f *File) Decide(facts *schemas.Facts) (schemas.Decision, error) {
	if facts.Failure != "" {
		return schemas.Decision{}, nil
	}
	return f.Next(facts.Role, facts.Meta, facts.Round, facts.MaxRounds)
}

// Items returns the list that a role is run for.
func (f *File) Items(string, *schemas.Facts) ([]json.RawMessage, error) { return nil, nil }

// Fill returns a call as one step is to get it.
func (f *File) Fill(call schemas.Call, _ *schemas.Facts) (schemas.Call, error) { return call, nil }

// Output returns the output of a thread that has reached END, or nil.
func (f *File) Output(*schemas.Facts) (json.RawMessage, error) { return nil, nil }

// Finally returns the role that runs whenever a thread finishes, or "".
func (f *File) Finally() string { return "" }
