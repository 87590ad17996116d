package shape_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/shape"
)

func TestPatternsWithLookaround(t *testing.T) {
	const schema = `{"pattern": "^(?!tmp)(a+)+$"}`
	for value, fits := range map[string]bool{`"aaa"`: true, `"tmp"`: false, `"` + strings.Repeat("a", 80) + `!"`: false} {
		if err := shape.Validate(schema, value); (err == nil) != fits {
			t.Errorf("%s: got %v", value, err)
		}
	}
	if shape.Check(`{"pattern": "("}`) == nil {
		t.Error("a broken pattern was accepted")
	}
}
