package validate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/internal/validate"
)

func TestPatternsWithLookaround(t *testing.T) {
	const schema = `{"pattern": "^(?!tmp)(a+)+$"}`
	for value, fits := range map[string]bool{`"aaa"`: true, `"tmp"`: false} {
		if err := validate.Validate(schema, value); (err == nil) != fits {
			t.Errorf("%s: got %v", value, err)
		}
	}
	if validate.Check(`{"pattern": "("}`) == nil {
		t.Error("a broken pattern was accepted")
	}
}

// slowChecks would each take minutes, or for ever.
func slowChecks() map[string][2]string {
	var defs strings.Builder
	for i := range 60 {
		fmt.Fprintf(&defs, `"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	prose := `"The handler never closes the response body on error."`
	return map[string][2]string{
		"a lookahead on each item": {`{"items":{"pattern":"^(?!\\s)(\\w+\\s?)+$"}}`, "[" + strings.Repeat(prose+",", 200) + prose + "]"},
		"a lookahead under not":    {`{"not":{"pattern":"^(?!\\s)(\\w+\\s?)+$"}}`, prose},
		"a large linear pattern":   {`{"pattern":"` + strings.Repeat(`[ab]{0,999}`, 20) + `c"}`, `"` + strings.Repeat("a", 500_000) + `"`},
		"alternatives that double": {`{"not":{"$ref":"#/$defs/d0"},"$defs":{` + defs.String() + `"d60":false}}`, `1`},
	}
}

func TestAWholeCheckHasOneLimit(t *testing.T) {
	var checks sync.WaitGroup
	for name, c := range slowChecks() {
		checks.Go(func() {
			err := validate.Validate(c[0], c[1])
			if !errors.Is(err, validate.ErrUnfinished) || !strings.Contains(err.Error(), "limit of 2s") || strings.Contains(err.Error(), "not match") {
				t.Errorf("%s: got %.300v", name, err)
			}
		})
	}
	checks.Wait()
}

func TestALongCheckEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range slowChecks() {
		if err := validate.WithContext(ctx, c[0], c[1]); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %.300v", name, err)
		}
	}
	if err := validate.WithContext(ctx, verdict, `{"ok":true}`); err != nil {
		t.Errorf("a short check was stopped: %v", err)
	}
}
