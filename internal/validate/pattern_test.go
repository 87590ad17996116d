package validate_test

import (
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/validate"
)

func TestPatternsWithLookaround(t *testing.T) {
	const schema = `{"pattern": "^(?!tmp)(a+)+$"}`
	for value, fits := range map[string]bool{`"aaa"`: true, `"tmp"`: false, `"` + strings.Repeat("a", 80) + `!"`: false} {
		if err := validate.Validate(schema, value); (err == nil) != fits {
			t.Errorf("%s: got %v", value, err)
		}
	}
	if validate.Check(`{"pattern": "("}`) == nil {
		t.Error("a broken pattern was accepted")
	}
}
