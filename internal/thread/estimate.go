package thread

import (
	"cmp"
	"encoding/json"
	"unicode/utf16"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// estimate returns the tokens that a script's budget is charged when an agent
// reports none: a quarter of the length of the result's JSON, as JavaScript counts
// it, rounded up.
func estimate(call *schemas.Call, r *schemas.Result) int64 {
	var value any = r.Content.Text
	if !call.Schema.IsZero() {
		value = nil
		_ = json.Unmarshal([]byte(cmp.Or(r.Meta.Text, "{}")), &value) // It has been checked; a number out of range counts as null.
	}
	length := 0
	for _, c := range text.JSON(value) {
		length += utf16.RuneLen(c)
	}
	return int64(length+3) / 4
}
