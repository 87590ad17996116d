package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

func (a *app) runCommand() *cobra.Command {
	var start startFlags
	var flags takeOverFlags
	var stubs []string
	cmd := &cobra.Command{
		Use:   "run FILE [PROMPT]",
		Short: "Run a workflow here, from START to END",
		Long: `Start a thread, be its moderator and its workers, show progress, and print the result.

FILE is a workflow file (.yaml, .yml, .json), a script (.js, .mjs), or the name of a
saved one. A PROMPT of - is standard input. Ctrl-C cancels. However the thread stops,
"rondo resume" goes on without repeating a finished step.`,
		Example: `  rondo run review.yaml "Add a --verbose flag"
  rondo run release.yaml --input version=1.4.0
  rondo run review.yaml --stub 'coder={}' --stub 'reviewer={"meta": {"approved": true}}'
  git diff | rondo run review.yaml - --max-rounds 6
  rondo run audit.js --agent claude --args '{"areas": ["api", "ui"]}' --max-cost 5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := client.Load(args[0])
			if err != nil {
				return asInput(err)
			}
			a.warnOfIdleFlags(cmd, w.Kind())
			prompt, err := start.read(cmd, w, args)
			if err == nil {
				start.Stubs, err = readStubs(stubs)
			}
			if err != nil {
				return err
			}
			return a.act(cmd.Context(), nil, flags, true, func(r runner.Runner) (*runner.Run, error) {
				if len(stubs) == 0 {
					a.warnOfIdleNotify(cmd.Context(), w)
				}
				run, err := r.Start(cmd.Context(), w, prompt, start.StartOptions)
				if err == nil && run.Existed {
					note("the key %q belongs to thread %s, which keeps its own prompt and args", start.Key, run.ID)
				}
				return run, err
			})
		},
	}
	start.add(cmd)
	cmd.Flags().StringArrayVar(&stubs, "stub", nil, "give a role's result in its place, as `ROLE=JSON` or ROLE=@FILE: "+
		`{"content": TEXT, "meta": OBJECT}, or a list with one for each call; may be repeated`)
	agentFlags(cmd, &flags.setup)
	return cmd
}

func readStubs(given []string) (stubs map[string]json.RawMessage, err error) {
	stubs = map[string]json.RawMessage{}
	for _, stub := range given {
		role, value, ok := strings.Cut(stub, "=")
		if role = strings.TrimSpace(role); !ok {
			return nil, badInput(`--stub %.60q needs a role and its result, as in --stub 'reviewer={"meta": {"approved": true}}'`, stub)
		} else if stubs[role] != nil {
			return nil, badInput("--stub names %q twice; for one result after another, give one list", role)
		}
		if stubs[role], err = readJSON("--stub "+role, value); err != nil {
			return nil, err
		}
	}
	return stubs, nil
}
