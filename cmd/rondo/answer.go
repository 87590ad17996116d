package main

import (
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

func (a *app) answerCommand() *cobra.Command {
	var answer client.Answer
	var meta string
	var over takeOverFlags
	cmd := &cobra.Command{
		Use:   "answer ID [CONTENT]",
		Short: "Give a person's result to a waiting step",
		Long: `Answer a step that waits for a person, and go on as "rondo resume" does.

An answer that does not fit the step's schema is refused, and the step goes on waiting.
A CONTENT of - is standard input.`,
		Example: `  rondo answer 01KD2M8Q4X7V3T9B5N6R1W0YZC "Ship it" --meta '{"approved": true}'
  rondo answer 0YZC --step 3 "Use the blue one"`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if len(args) == 2 {
				answer.Content, err = readText("the answer", args[1])
			}
			if err == nil && cmd.Flags().Changed("meta") {
				answer.Meta, err = readJSON("--meta", meta)
			}
			if err != nil {
				return err
			}
			t, err := a.getThread(ctx, args[0])
			if err != nil {
				return err
			}
			if over.setup.Access != "" && t.Status == schemas.Running {
				return badInput("another process is running thread %s, and --access cannot limit it; leave --access out", t.ID)
			}
			here := over.with != nil || over.namesAgent(t)
			return a.act(ctx, t, over, here, func(r runner.Runner) (*runner.Run, error) { return r.Answer(ctx, t, answer) })
		},
	}
	cmd.Flags().StringVar(&meta, "meta", "", "the answer's meta, as `JSON` or @FILE")
	cmd.Flags().Var(positive(&answer.Step), "step", "answer step `N`, when several wait")
	over.add(cmd, "")
	return cmd
}
