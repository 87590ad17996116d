package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token add|ls|rm",
		Short:   "Manage named tokens for the web page and the HTTP API",
		Example: "  rondo token add release-desk --can answer",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return badInput("say what to do: rondo token add NAME --can RIGHT, rondo token ls, or rondo token rm NAME")
		},
	}
	for _, sub := range []*cobra.Command{a.tokenAddCommand(), a.tokenLsCommand(), a.tokenRmCommand()} {
		a.readUsage(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

func (a *app) tokenAddCommand() *cobra.Command {
	var can client.Right
	cmd := &cobra.Command{
		Use:     "add NAME --can RIGHT",
		Short:   "Make a token, and print it once",
		Long:    "Make a token, and print it once: only its hash is kept. Each act that is done with it records its name.",
		Example: "  rondo token add release-desk --can answer",
		RunE: a.onBus(func(ctx context.Context, args []string) error {
			secret, err := a.client.AddToken(ctx, args[0], can)
			if err != nil {
				return err
			}
			return a.print(map[string]string{"name": args[0], "can": string(can), "token": secret}, func() { fmt.Println(secret) })
		}),
	}
	choiceFlag(cmd, (*string)(&can), "can", "the token's `right`: read, answer (also answer questions and send events) or operate (every act on threads)",
		string(client.CanRead), string(client.CanAnswer), string(client.CanOperate))
	_ = cmd.MarkFlagRequired("can") // The flag is there.
	return cmd
}

func (a *app) tokenLsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "List the tokens",
		Example: "  rondo token ls",
		RunE: a.onBus(func(ctx context.Context, _ []string) error {
			return printer(a, tui.Tokens)(a.client.Tokens(ctx))
		}),
	}
}

func (a *app) tokenRmCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Short:   "Make a token stop working, also in browsers that signed in with it",
		Example: "  rondo token rm release-desk",
		RunE: a.onBus(func(ctx context.Context, args []string) error {
			if err := a.client.RemoveToken(ctx, args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"removed": args[0]}, func() {})
		}),
	}
}
