package main

import (
	"encoding/json"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
)

// withInputs returns args, which may be nil, with each NAME=VALUE of --input added. It
// checks all of them, so that a mistake is found before a bus is opened.
func withInputs(w client.Workflow, args json.RawMessage, inputs []string) (json.RawMessage, error) {
	if w.File == nil {
		if len(inputs) > 0 {
			return nil, badInput(`--input needs a workflow file, which says each input's type; give this workflow --args '{"NAME": VALUE}'`)
		}
		return args, nil
	}
	var values map[string]json.RawMessage
	if args != nil && json.Unmarshal(args, &values) != nil {
		return nil, badInput(`--args must be a JSON object of the inputs of %s, such as '{"NAME": "value"}'`, w.Path)
	} else if values == nil {
		values = map[string]json.RawMessage{}
	}
	given := map[string]bool{}
	for _, input := range inputs {
		name, typed, ok := strings.Cut(input, "=")
		if !ok {
			return nil, badInput("--input %.80q has no value; write --input NAME=VALUE", input)
		} else if given[name] {
			return nil, badInput(`--input gives %.80q twice; remove one, or for a list write JSON, as in '["a", "b"]'`, name)
		}
		value, err := w.File.ReadInput(name, typed)
		if err != nil {
			return nil, asInput(err)
		}
		values[name], given[name] = value, true
	}
	args, err := w.File.Inputs(json.RawMessage(text.JSON(values)))
	if err != nil {
		return nil, badInput("%v\n(inputs are given as --input NAME=VALUE, or together as --args JSON)", err)
	}
	return args, nil
}
