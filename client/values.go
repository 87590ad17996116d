package client

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/workflow"
)

// maxShownValue is the longest value that a thread's decisions have whole. A step's has any.
const maxShownValue = 16 << 10

// withWholeValues puts back the values that the log cut short, up to limit bytes
// each. They are in the metas of the chain, and the part that a condition turned on
// may be anywhere in them.
func (d Decision) withWholeValues(chain []workflow.Message, limit int) Decision {
	const cut = `…"`
	if !strings.Contains(d.Values, cut) {
		return d
	}
	var fields []string
	for name, value := range gjson.Parse(d.Values).ForEach {
		if strings.HasSuffix(value.Raw, cut) {
			if whole := valueRead(chain[:d.Round+1], name.Str); whole.Exists() && len(whole.Raw) <= limit {
				value = whole
			}
		}
		fields = append(fields, name.Raw+":"+value.Raw)
	}
	d.Values = "{" + strings.Join(fields, ",") + "}"
	return d
}

// valueRead finds a name such as meta.files or last.plan.tasks at the end of a chain.
func valueRead(chain []workflow.Message, name string) gjson.Result {
	if path, ok := strings.CutPrefix(name, "meta"); ok {
		return valueAt(gjson.ParseBytes(chain[len(chain)-1].Meta), path)
	}
	for _, m := range slices.Backward(chain) {
		if path, ok := cutField(strings.TrimPrefix(name, "last"), m.Role); ok {
			if value := valueAt(gjson.ParseBytes(m.Meta), path); value.Exists() {
				return value
			}
		}
	}
	return gjson.Result{}
}

func valueAt(value gjson.Result, path string) gjson.Result {
	if path == "" {
		return value
	}
	for key, inner := range value.ForEach {
		if rest, ok := cutField(path, key.Str); ok {
			return valueAt(inner, rest)
		}
	}
	return gjson.Result{}
}

// cutField takes .field or ["field"] off the front of a path.
func cutField(path, field string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(path, "."+field); !ok {
		rest, ok = strings.CutPrefix(path, "["+text.JSON(field)+"]")
	}
	return rest, ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
