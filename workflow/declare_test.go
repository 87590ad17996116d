package workflow

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

type (
	none = struct{}

	untagged struct {
		Of[untagged]
		Coder Role[untagged, none]
	}
	twins struct {
		Of[twins]
		A Role[twins, none] `role:"coder"`
		B Role[twins, none] `role:"coder,remote"`
	}
	hidden struct {
		Of[hidden]
		coder Role[hidden, none] `role:"coder"` //nolint:unused // It is the mistake.
	}
	borrowed struct {
		Of[borrowed]
		Coder Role[twins, none] `role:"coder"`
	}
	pointed struct {
		Of[pointed]
		Coder *Role[pointed, none]
	}
	indirect struct {
		*Of[indirect]
		Coder Role[indirect, none] `role:"coder"`
	}
	flagged struct {
		Of[flagged]
		Coder Role[flagged, bool] `role:"coder"`
	}
	empty struct {
		Of[empty]
		Note string
	}
)

func TestDeclareNamesTheMistake(t *testing.T) {
	for want, declare := range map[string]func(){
		"workflow.Declare[workflow.untagged](\"w\"): field Coder: it has no name; add the tag `role:\"coder\"`": func() { Declare[untagged]("w") },

		`fields A and B are both named "coder"`:              func() { Declare[twins]("w") },
		"field coder: a role's field must be exported":       func() { Declare[hidden]("w") },
		"it is a role of workflow.twins":                     func() { Declare[borrowed]("w") },
		"a role is a field of type workflow.Role":            func() { Declare[pointed]("w") },
		"not as a pointer":                                   func() { Declare[indirect]("w") },
		"the meta type bool is not written as a JSON object": func() { Declare[flagged]("w") },
		"it has no roles":                                    func() { Declare[empty]("w") },
		"a workflow needs a name":                            func() { Declare[twins]("") },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			declare()
		}()
	}
}

func TestSettings(t *testing.T) {
	for tag, want := range map[string]schemas.Call{
		"Code review":                        {Role: "Code review"},
		"a, attempts=3,timeout=1m30s,remote": {Role: "a", Attempts: 3, TimeoutMs: 90_000, Kind: schemas.RoleRemote},
		"a,human":                            {Role: "a", Kind: schemas.RoleHuman, Prompt: schemas.Inline("Ship it?")},
	} {
		if got, err := parseTag(tag, want.Prompt.Text, false); err != nil || !reflect.DeepEqual(got.Call, want) {
			t.Errorf("%s: got %+v, %v", tag, got, err)
		}
	}
	for tag, want := range map[string]string{
		",remote":               "begin with the role's name",
		"__end__":               "another name",
		"a,tries=3":             `no setting "tries=3"`,
		"a,attempts=0":          "at least 1",
		"a,timeout=10":          "as in timeout=10m",
		"a,human,remote":        "keep one",
		"a,human,attempts=2":    "has no attempts",
		"a,event":               "needs a name",
		"a,sleep=1s,timeout=1s": "has no timeout",
		"a,tolerate=1":          "workflow.Each",
		"a":                     "only a person is asked",
	} {
		if _, err := parseTag(tag, "Ship it?", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", tag, err, want)
		}
	}
}
