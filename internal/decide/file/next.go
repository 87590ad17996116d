package file

import (
	"encoding/json"
	"fmt"

	"github.com/rondo/rondo/schemas"
)

// Next is the moderator function: the first route of role that matches. The
// decision also says which conditions were tried, and what they read.
func (f *File) Next(role string, meta json.RawMessage, round, maxRounds int) (schemas.Decision, error) {
	var decision schemas.Decision
	signal := signal{raw: meta, round: round, maxRounds: maxRounds}
	for i, next := range f.routes[role] {
		if when := next.when; when != nil {
			holds, err := when.holds(&signal)
			if err != nil {
				return schemas.Decision{}, fmt.Errorf("%s:%d:%d: condition %s: %w; it read %s",
					f.Path, when.at.line, when.at.column, quote(when.source), err, signal.values())
			}
			if !holds {
				decision.Rejected = append(decision.Rejected, when.source)
				continue
			}
		}
		decision.To, decision.Fail, decision.Condition, decision.Route = next.To, next.Fail, next.Condition, i+1
		if len(signal.read) > 0 {
			decision.Values = signal.values()
		}
		return decision, nil
	}
	return schemas.Decision{}, fmt.Errorf("%s has no role %s", f.Path, quote(role))
}

// Call returns what a step of the role asks for, if there is such a role.
func (f *File) Call(name string) (schemas.Call, bool) {
	role, ok := f.Role(name)
	if !ok {
		return schemas.Call{}, false
	}
	var sees []string
	if role.Sees != nil {
		sees = append([]string{schemas.START}, role.Sees...)
	}
	return schemas.Call{
		Role: name, Kind: role.Kind, Prompt: schemas.Inline(role.Prompt), Schema: schemas.Inline(role.Schema), Runs: role.Runs,
		Attempts: role.Attempts, TimeoutMs: role.Timeout.Milliseconds(), Sees: sees,
	}, true
}
