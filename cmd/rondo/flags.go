package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
)

// A parsed flag has no default to show, and hands its text to a function.
type parsed func(string) error

func (p parsed) Set(s string) error { return p(s) }
func (parsed) String() string       { return "" }
func (parsed) Type() string         { return "value" }

func positive[N int | int64](into *N) parsed {
	return func(s string) error {
		n, err := strconv.ParseInt(s, 10, 54) // What JavaScript can hold.
		if err != nil || n < 1 {
			return errors.New("it must be a whole number above zero")
		}
		*into = N(n)
		return nil
	}
}

func dollars(into *float64) parsed {
	return func(s string) (err error) {
		if *into, err = strconv.ParseFloat(strings.TrimPrefix(s, "$"), 64); err != nil || !(*into > 0) || math.IsInf(*into, 0) {
			return errors.New("it must be a number of US dollars above zero, such as 2.50")
		}
		return nil
	}
}

func duration(into *time.Duration) parsed {
	return func(s string) error {
		var ok bool
		if *into, ok = text.Duration(s); !ok || *into < 0 {
			return errors.New("write a duration with its unit, such as 90s, 10m, 12h or 30d")
		}
		return nil
	}
}

func milliseconds(into *int64) parsed {
	return func(s string) error {
		var d time.Duration
		err := duration(&d)(s)
		if *into = d.Milliseconds(); err == nil && *into < 1 {
			return errors.New("it must be at least 1ms")
		}
		return err
	}
}

// limitFlags adds a flag for each of a thread's limits.
func limitFlags(cmd *cobra.Command, l *client.Limits) {
	f := cmd.Flags()
	f.Var(positive(&l.MaxRounds), "max-rounds", "pause a moderated thread after `N` rounds (at first 20)")
	f.Var(positive(&l.MaxAgents), "max-agents", "pause a script after `N` agents in all (at first 1000)")
	f.Var(positive(&l.Concurrency), "concurrency", "run `N` of a script's agents at once (at first 8)")
	f.Var(positive(&l.Attempts), "attempts", "try each of a script's agents `N` times (at first 1)")
	f.Var(positive(&l.Budget), "budget", "pause after `N` output tokens")
	f.Var(dollars(&l.MaxCost), "max-cost", "pause when the cost reaches `USD`")
	f.Var(milliseconds(&l.TimeoutMs), "timeout", "fail each of a script's agents after this `duration`")
	f.Var(milliseconds(&l.DeadlineMs), "deadline", "pause the thread, and stop its roles, if it is not done this `duration` from now")
}

// warnOfIdleFlags names the flags that were given but mean nothing to this kind of workflow.
func (a *app) warnOfIdleFlags(cmd *cobra.Command, kind schemas.Kind) {
	idle, why := []string{"max-agents", "concurrency", "attempts", "timeout", "agent", "dialect"}, "it is for scripts; this workflow's roles have their own settings"
	if kind == schemas.KindScript {
		idle, why = []string{"max-rounds"}, "a script is bounded by --max-agents"
	}
	for _, name := range idle {
		if cmd.Flags().Changed(name) {
			a.options.Logger.Warn("--" + name + " has no effect here: " + why)
		}
	}
}

// agentFlags adds the flags that say who answers a script's calls, and what agents may do.
func agentFlags(cmd *cobra.Command, s *runner.Setup) {
	f := cmd.Flags()
	f.Var(parsed(func(spec string) error {
		if s.Agent == "" {
			s.Agent = spec
		} else {
			s.Fallback = append(s.Fallback, spec)
		}
		return nil
	}), "agent", "who answers a script's agent() calls (default $RONDO_AGENT); repeat it to name who answers when that one cannot. `SPEC` is "+agent.Choices)
	choiceFlag(cmd, &s.Access, "access", "the highest `level` for a coding agent: read, write (also edit its folder) or full (also run any command) "+
		"(default: as its role says, or write)", roles.Accesses...)
	f.StringToStringVar(&s.Models, "model-alias", nil, "the agent's model for a name that scripts use, as `haiku=MODEL`")
	complete(cmd, "agent", agentSpecs...)
}

// agentSpecs are how the specs of agents begin.
var agentSpecs = []string{"claude", "codex", "gemini", "pi", "cursor", "anthropic:", "openai:", "exec:"}

func dialectFlag(cmd *cobra.Command, into *schemas.Dialect) {
	choiceFlag(cmd, (*string)(into), "dialect", "follow the rules of this `assistant` where a script's differ: claude, or pi (the default in .pi/workflows)",
		string(schemas.DialectClaude), string(schemas.DialectPi))
}

const startWorkspaceUsage = "this `kind` of workspace: git gives the thread files of its own, from this checkout, and with none its roles run in " +
	"the worker's folder (default: as the file says, or git on services for coding agents)"

func workspaceFlag(cmd *cobra.Command, into *string, usage string) {
	choiceFlag(cmd, into, "workspace", usage, schemas.WorkspaceGit, schemas.WorkspaceNone)
}

// choiceFlag adds a flag that takes one of a few words.
func choiceFlag(cmd *cobra.Command, into *string, name, usage string, choices ...string) {
	cmd.Flags().Var(parsed(func(word string) error {
		if *into = word; !slices.Contains(choices, word) {
			last := len(choices) - 1
			return fmt.Errorf("choose %s or %s", strings.Join(choices[:last], ", "), choices[last])
		}
		return nil
	}), name, usage)
	complete(cmd, name, choices...)
}

// takeOverFlags override what this machine remembers of a thread.
type takeOverFlags struct {
	setup runner.Setup
	with  *client.Workflow
}

func (o *takeOverFlags) add(cmd *cobra.Command, withUsage string) {
	agentFlags(cmd, &o.setup)
	withFlag(cmd, &o.with, cmp.Or(withUsage, "run the thread here, in the current folder, with the roles of this `FILE`"))
}

// namesAgent reports whether the flags say who answers t's calls.
func (o *takeOverFlags) namesAgent(t *client.Thread) bool {
	return o.setup.Agent != "" && t.Kind == schemas.KindScript
}

// withFlag adds --with, whose workflow is loaded before the command runs.
func withFlag(cmd *cobra.Command, into **client.Workflow, usage string) {
	ref := cmd.Flags().String("with", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("with", completeFiles) // The flag is there.
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("with") {
			return nil
		}
		if *ref == "" { // An unset shell variable must not pass a check before a deploy.
			return badInput("--with is empty; name a workflow file or a script")
		}
		w, err := client.Load(*ref)
		*into = &w
		return asInput(err)
	}
}
