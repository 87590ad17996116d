package conformance

import (
	"fmt"
	"slices"
	"strings"
)

// A Status is what became of one rule.
type Status string

// The statuses of a rule.
const (
	Passed Status = "passed"
	Broken Status = "broken"
	// Skipped is for a rule that could not be judged, as a rule that it rests on is broken.
	Skipped Status = "skipped"
)

// A Finding is the verdict on one rule.
type Finding struct {
	Rule   string `json:"rule"`
	Status Status `json:"status"`
	// Seen is what the worker did, and Fix what it should do.
	Seen string `json:"seen,omitempty"`
	Fix  string `json:"fix,omitempty"`
	// Output is the end of what that copy of the worker printed.
	Output string `json:"output,omitempty"`
}

// A Report has a Finding for each rule, in the order of the protocol.
type Report struct {
	Level  Level     `json:"level"`
	Passed bool      `json:"passed"`
	Rules  []Finding `json:"rules"`

	narrowed bool // to some of the level's rules
}

func newReport(opts Options, wanted []string, found []Finding) *Report {
	r := &Report{Level: opts.Level, Passed: true, narrowed: len(opts.Rules) > 0}
	for _, rule := range rules {
		verdict := Finding{Rule: rule.name, Status: Skipped}
		for _, f := range found {
			if f.Rule == rule.name && verdict.Status != Broken {
				verdict = f
			}
		}
		if verdict.Status == Broken {
			r.Passed, verdict.Fix = false, rule.fix
		}
		if verdict.Status != Skipped || slices.Contains(wanted, rule.name) {
			r.Rules = append(r.Rules, verdict)
		}
	}
	return r
}

// With returns the names of the rules that have the status.
func (r *Report) With(status Status) []string {
	var names []string
	for _, f := range r.Rules {
		if f.Status == status {
			names = append(names, f.Rule)
		}
	}
	return names
}

// String returns the report for a person to read.
func (r *Report) String() string {
	var out strings.Builder
	for _, status := range []Status{Passed, Skipped} {
		if names := r.With(status); len(names) > 0 {
			fmt.Fprintf(&out, "%-8s %s\n", status, strings.Join(names, ", "))
		}
	}
	for _, f := range r.Rules {
		if f.Status != Broken {
			continue
		}
		fmt.Fprintf(&out, "\n%-8s %s\n  seen:   %s\n  fix:    %s\n", f.Status, f.Rule, f.Seen, f.Fix)
		if f.Output != "" {
			fmt.Fprintf(&out, "  output: %s\n", strings.ReplaceAll(f.Output, "\n", "\n          "))
		}
	}
	switch {
	case r.Passed && r.narrowed:
		out.WriteString("\nThe worker passes the rules that were checked.\n")
	case r.Passed:
		fmt.Fprintf(&out, "\nThe worker passes the %s level.\n", r.Level)
	default:
		fmt.Fprintf(&out, "\nThe worker fails the %s level. The rules are in schemas/README.md.\n", r.Level)
	}
	return out.String()
}
