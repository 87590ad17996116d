// Package conformance runs a worker, written in any language, against the rules
// of schemas/README.md. It plays the moderator's part itself, and judges only
// what the worker does on the bus.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The worker under test serves this role of this workflow. The capital letter
// makes it escape a name.
const (
	Workflow = "conformance"
	Role     = "Probe"
)

// A Level is a set of rules.
type Level string

// The levels. Full includes Minimal.
const (
	Minimal Level = "minimal"
	Full    Level = "full"
)

// Options say which worker to check, and against what.
type Options struct {
	// Argv starts the worker. Several copies run at once, each on a bus of its own.
	Argv []string
	// Env is as in a program.Command.
	Env   []string
	Level Level
	// Rules, if set, narrows the check to these, after the first exchange.
	Rules []string
}

// ErrUsage is wrapped by the error for Options that make no sense.
var ErrUsage = errors.New("cannot check the worker")

// copies of the worker run at once. Most of their time goes to waiting.
const copies = 10

// Run checks the worker. A rule that it breaks, even by not starting, is in the
// report; an error means that the check itself could not be made.
func Run(ctx context.Context, opts Options) (*Report, error) {
	wanted, err := opts.wanted()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	// Nothing else can be judged until one exchange works. Going alone also lets a
	// command that builds the worker do so once.
	first, err := check(ctx, opts, rule{name: "consumer", check: firstExchange})
	found := make([]Finding, len(rules))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(copies)
	reached := slices.IndexFunc(rules, func(r rule) bool { return r.name == first.Rule })
	for i, r := range rules {
		if r.check == nil && i < reached {
			found[i] = Finding{Rule: r.name, Status: Passed}
		} else if first.Status == Passed && slices.Contains(wanted, r.name) {
			group.Go(func() (err error) {
				found[i], err = check(ctx, opts, r)
				return err
			})
		}
	}
	if err := cmp.Or(err, group.Wait()); err != nil {
		return nil, err
	}
	return newReport(opts, wanted, append(found, first)), nil
}

// wanted returns the names of the rules to check.
func (o Options) wanted() (names []string, err error) {
	if len(o.Argv) == 0 || o.Argv[0] == "" {
		return nil, errors.New("no command starts it")
	}
	if o.Level != Minimal && o.Level != Full {
		return nil, fmt.Errorf("the level must be %s or %s, not %q", Minimal, Full, o.Level)
	}
	for _, r := range rules {
		if r.level == Minimal || o.Level == Full {
			names = append(names, r.name)
		}
	}
	for _, name := range o.Rules {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the %s level has no rule %q; it has %s", o.Level, name, strings.Join(names, ", "))
		}
	}
	if len(o.Rules) > 0 {
		return o.Rules, nil
	}
	return names, nil
}
