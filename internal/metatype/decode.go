package metatype

import "encoding/json"

// An object is a JSON object that remembers the order of its keys, so that
// fields are listed as their author wrote them.
type object struct {
	keys   []string
	values map[string]any
}

func (o *object) get(key string) any {
	if o == nil {
		return nil
	}
	return o.values[key]
}

// decode reads one value of text that is known to be JSON.
func decode(d *json.Decoder) any {
	token, _ := d.Token()
	switch token {
	case json.Delim('['):
		items := []any{}
		for d.More() {
			items = append(items, decode(d))
		}
		_, _ = d.Token()
		return items
	case json.Delim('{'):
		o := &object{values: map[string]any{}}
		for d.More() {
			key, _ := decode(d).(string)
			o.keys, o.values[key] = append(o.keys, key), decode(d)
		}
		_, _ = d.Token()
		return o
	}
	return token
}

// listOf takes a lone value for a list of one.
func listOf(value any) []any {
	if items, ok := value.([]any); ok || value == nil {
		return items
	}
	return []any{value}
}
