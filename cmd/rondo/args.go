package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
)

// readUsage gives cmd the check and the completion of arguments that its usage line
// shows, such as "run FILE [PROMPT]" or "rm ID...", unless it has its own.
func (a *app) readUsage(cmd *cobra.Command) {
	usage, _, _ := strings.Cut(cmd.Use, " --")
	most := strings.Count(usage, " ")
	least := most - strings.Count(usage, "[")
	if strings.HasSuffix(usage, "...") {
		most = -1
	}
	if cmd.Args == nil {
		cmd.Args = takes(least, most)
	}
	switch {
	case cmd.ValidArgsFunction != nil:
	case strings.Contains(usage, " FILE"):
		cmd.ValidArgsFunction = completeFiles
	case strings.Contains(usage, " ID"):
		cmd.ValidArgsFunction = a.completeThreads
	case most == 0:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}

// takes checks the number of a command's arguments. A most of -1 is any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: rondo %s", cmd.Use)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%.40q is one argument too many (put text with spaces in quotes); usage: rondo %s", args[most], cmd.Use)
		}
		return nil
	}
}

func complete(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // The flag is there.
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json", "js", "mjs"}, cobra.ShellCompDirectiveFilterFileExt
}

func (a *app) completeThreads(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	var ids []string
	if a.open(ctx) == nil {
		threads, _ := a.client.List(ctx, client.Filter{Limit: 50}) // A shell has nowhere to show an error.
		for _, t := range threads {
			if strings.HasPrefix(t.ID, strings.ToUpper(typed)) {
				ids = append(ids, fmt.Sprintf("%s\t%.40q, %s", t.ID, t.Workflow, t.Status))
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
