package text

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		line    string
		windows bool
		want    []string
	}{
		{line: "  python3\tagent.py\n", want: []string{"python3", "agent.py"}},
		{line: `a "b c" 'd "e"' f\ g '' x"y z"`, want: []string{"a", "b c", `d "e"`, "f g", "", "xy z"}},
		{line: `a 'it'"'"'s' "\d \" \\" '\'`, want: []string{"a", "it's", `\d " \`, `\`}},
		{line: `a #b; $HOME | $(id) * 审查`, want: []string{"a", "#b;", "$HOME", "|", "$(id)", "*", "审查"}},
		{line: `C:\bin\a.exe "\\host\my files" \"`, windows: true, want: []string{`C:\bin\a.exe`, `\\host\my files`, `"`}},
		{line: `'C:\my bin\a.exe' "it's \x" d\`, windows: true, want: []string{`C:\my bin\a.exe`, `it's \x`, `d\`}},
		{line: `a "b`}, {line: `a 'b`}, {line: " "}, {line: `"" a`},
	} {
		if got, err := split(c.line, c.windows); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s: got %q, %v; want %q", c.line, got, err, c.want)
		}
	}
}
