package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/schemas"
)

func (a *app) answerCommand() *cobra.Command {
	var answer client.Answer
	var given givenFlags
	cmd := &cobra.Command{
		Use:   "answer ID [CONTENT]",
		Short: "Give a person's result to a waiting step",
		Long: `Answer a step that waits for a person, and go on as "rondo resume" does.

An answer that does not fit the step's schema is refused, and the step goes on waiting.
A CONTENT of - is standard input.`,
		Example: `  rondo answer 01KD2M8Q4X7V3T9B5N6R1W0YZC "Ship it" --meta '{"approved": true}'
  rondo answer 0YZC --step 3 "Use the blue one"`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if answer.Content, answer.Meta, err = given.read(cmd, "the answer", args[1:]); err != nil {
				return err
			}
			return a.give(cmd.Context(), args[0], given.over, func(r runner.Runner, t *client.Thread) (*runner.Run, error) {
				return r.Answer(cmd.Context(), t, answer)
			})
		},
	}
	given.add(cmd, "answer")
	cmd.Flags().Var(positive(&answer.Step), "step", "answer step `N`, when several wait")
	return cmd
}

// givenFlags are those of a command that gives a thread a result from outside.
type givenFlags struct {
	meta string
	over takeOverFlags
}

func (g *givenFlags) add(cmd *cobra.Command, what string) {
	cmd.Flags().StringVar(&g.meta, "meta", "", "the "+what+"'s meta, as `JSON` or @FILE")
	g.over.add(cmd, "")
}

// read returns the content, which is the one argument if there is any, and the meta.
func (g *givenFlags) read(cmd *cobra.Command, what string, args []string) (content string, meta json.RawMessage, err error) {
	if len(args) > 0 {
		content, err = readText(what, args[0])
	}
	if err == nil && cmd.Flags().Changed("meta") {
		meta, err = readJSON("--meta", g.meta)
	} else if strings.HasPrefix(content, "{") && json.Valid([]byte(content)) {
		note("this JSON is taken as the content; give fields that routes read with --meta")
	}
	return content, meta, err
}

// give has do give a result to the thread that ref means, and goes on with that.
func (a *app) give(ctx context.Context, ref string, over takeOverFlags, do func(runner.Runner, *client.Thread) (*runner.Run, error)) error {
	t, err := a.getThread(ctx, ref)
	if err != nil {
		return err
	}
	if over.setup.Access != "" && t.Status == schemas.Running {
		return badInput("another process is running thread %s, and --access cannot limit it; leave --access out", t.ID)
	}
	return a.act(ctx, t, over, over.with != nil || over.namesAgent(t), func(r runner.Runner) (*runner.Run, error) { return do(r, t) })
}
