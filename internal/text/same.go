package text

import (
	"encoding/json"
	"reflect"
	"strings"
)

// SameJSON reports whether two texts are one JSON value. It ignores spacing and the order of
// keys, and keeps large numbers apart.
func SameJSON(a, b string) bool {
	read := func(data string) (value any) {
		dec := json.NewDecoder(strings.NewReader(data))
		if dec.UseNumber(); dec.Decode(&value) != nil {
			return data
		}
		return value
	}
	return a == b || reflect.DeepEqual(read(a), read(b))
}
