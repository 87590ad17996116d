package script

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/schemas"
)

// inventive makes up a value that fits the call's schema.
func inventive(call *schemas.Call) schemas.Result {
	r := schemas.Result{Content: schemas.Inline("some text")}
	var schema map[string]any
	if json.Unmarshal([]byte(call.Schema.Text), &schema) == nil {
		meta, _ := json.Marshal(invent(schema, 0))
		r.Meta = schemas.Inline(string(meta))
	}
	return r
}

func invent(schema map[string]any, n int) any {
	if choices, ok := schema["enum"].([]any); ok {
		return choices[n%len(choices)]
	}
	switch schema["type"] {
	case "object":
		fields, _ := schema["properties"].(map[string]any)
		object := map[string]any{}
		for name, field := range fields {
			object[name] = invent(field.(map[string]any), n)
		}
		return object
	case "array":
		item, _ := schema["items"].(map[string]any)
		return []any{invent(item, 0), invent(item, 1), invent(item, 2)}
	case "boolean":
		return true
	case "number", "integer":
		return 1
	}
	return fmt.Sprint("text ", n)
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args  string
		steps int
	}{"inspect-project.js": {"", 5}, "audit.js": {`{"areas":["a","b"]}`, 8}, "research.js": {`"why?"`, 9}} {
		s, err := Load(filepath.Join("..", "..", "..", "examples", "scripts", name))
		if err != nil {
			t.Fatal(err)
		}
		w := world{args: c.args, agent: inventive}.startSource(t, s.Source).finish()
		if w.state.Status != schemas.Completed || w.state.Round != c.steps {
			t.Errorf("%s: %s after %d results", name, w.outcome(), w.state.Round)
		}
	}
}
