package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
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

// verdicts collects what the checks find.
type verdicts struct {
	mu    sync.Mutex
	found map[string]Finding
}

func (v *verdicts) add(f Finding) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.found[f.Rule].Status != Broken {
		v.found[f.Rule] = f
	}
}

// report must not be called while a check runs.
func (v *verdicts) report(opts Options, wanted []string) *Report {
	r := &Report{Level: opts.Level, narrowed: len(opts.Rules) > 0}
	for _, rule := range rules {
		f, judged := v.found[rule.name]
		if f.Status == Broken {
			f.Fix = rule.fix
		}
		if judged || slices.Contains(wanted, rule.name) {
			r.Rules = append(r.Rules, cmp.Or(f, Finding{Rule: rule.name, Status: Skipped}))
		}
	}
	r.Passed = len(r.With(Broken)) == 0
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
