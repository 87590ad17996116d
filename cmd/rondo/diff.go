package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff A B",
		Short: "Show where two threads part",
		Long: `Show the first place where two threads differ, with both messages and why each went on as
it did. If they still take the same way from there, also show the first place where they
don't. A and B are IDs or exports. --json has the texts in full.`,
		Example: `  rondo diff 0YZC 7KQM
  rondo diff last-night.jsonl 7KQM`,
		ValidArgsFunction: a.completeLogs,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var logs [2]*client.Log
			for i, arg := range args {
				if logs[i], err = a.readLog(cmd.Context(), arg); err != nil {
					return err
				}
			}
			partings, err := logs[0].Diff(cmd.Context(), logs[1])
			if err != nil {
				return err
			}
			return a.print(map[string]any{"partings": partings}, func() { fmt.Print(tui.Clean(describePartings(args, partings))) })
		},
	}
}

func describePartings(names []string, partings []client.Parting) string {
	if len(partings) == 0 {
		return "the two threads have the same messages, and went the same way\n"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "A is %s\nB is %s\n", names[0], names[1])
	for _, p := range partings {
		if p.In == "length" {
			fmt.Fprintf(&out, "\nonly one has %s %d\n", p.Unit, p.At)
		} else {
			fmt.Fprintf(&out, "\n%s %d differs in its %s\n", p.Unit, p.At, p.In)
		}
		describeSide(&out, "A", p.A, p.B)
		describeSide(&out, "B", p.B, p.A)
	}
	return out.String()
}

func describeSide(out *strings.Builder, name string, side, other *client.Side) {
	if side == nil {
		fmt.Fprintf(out, "  %s  has not come this far\n", name)
		return
	}
	if other == nil {
		other = side
	}
	fmt.Fprintf(out, "  %s  %s\n", name, side.Role)
	for _, field := range [][3]string{
		{"prompt", side.Prompt, other.Prompt},
		{"content", side.Content, other.Content},
		{"meta", string(side.Meta), string(other.Meta)},
		{"next", side.Decision, other.Decision},
		{"why", side.Why, side.Why},
		{"outcome", side.Outcome, other.Outcome},
	} {
		if field[1] != "" {
			fmt.Fprintf(out, "     %-8s %s\n", field[0], strings.ReplaceAll(excerpt(field[1], field[2]), "\n", "\n"+strings.Repeat(" ", 14)))
		}
	}
}

// excerpt cuts a long text down to the part where it begins to differ from other.
func excerpt(s, other string) string {
	const size = 600
	return text.Head(strings.TrimRight(text.FromDifference(s, other, size/2), "\n"), size)
}
