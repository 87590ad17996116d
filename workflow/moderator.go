package workflow

import (
	"encoding/json"

	"github.com/rondo/rondo/schemas"
)

// Decide is Next as the engine asks it.
func (d *Definition) Decide(f *schemas.Facts) (schemas.Decision, error) {
	if f.Failure != "" {
		return schemas.Decision{}, nil
	}
	return d.Next(f.Role, f.Meta, f.Round, f.MaxRounds)
}

// Items returns the list that a role is run for.
func (d *Definition) Items(string, *schemas.Facts) ([]json.RawMessage, error) { return nil, nil }

// Fill returns a call as one step is to get it.
func (d *Definition) Fill(call schemas.Call, _ *schemas.Facts) (schemas.Call, error) {
	return call, nil
}

// Output returns the output of a thread that has reached End, or nil.
func (d *Definition) Output(*schemas.Facts) (json.RawMessage, error) { return nil, nil }

// Finally returns the role that runs whenever a thread finishes, or "".
func (d *Definition) Finally() string { return "" }
