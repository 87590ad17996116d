package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/roleworkers/agent"
)

func (a *app) limitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "limit [POOL N | POOL off]",
		Short: "Limit how many steps of a pool run at once, or list the pools",
		Long: `Let at most N steps of a pool run at once, over all threads and workers. Threads that wait
take turns. An agent's pool is its spec up to the colon, unless its role has a pool key.`,
		Example: `  rondo limit claude 10
  rondo limit claude off
  rondo limit`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, n := cmd.Context(), 0
			if len(args) != 0 && len(args) != 2 {
				return badInput("give a pool and its limit, as in: rondo limit claude 10; or nothing, to list the pools")
			}
			if len(args) == 2 && !strings.EqualFold(args[1], "off") {
				var err error
				if n, err = strconv.Atoi(args[1]); err != nil || n < 1 {
					return badInput(`the limit must be a whole number above zero, or "off", and %.40q is not`, args[1])
				}
			}
			if err := a.open(ctx); err != nil {
				return err
			}
			if len(args) == 2 {
				if err := a.client.SetLimit(ctx, args[0], n); err != nil {
					return err
				}
			}
			pools, err := a.client.Pools(ctx)
			if err != nil {
				return err
			}
			if len(args) == 2 {
				warnOfTypo(args[0], pools)
				pools = slices.DeleteFunc(pools, func(p client.Pool) bool { return p.Name != args[0] })
				if len(pools) == 0 {
					pools = append(pools, client.Pool{Name: args[0], Waiting: []string{}})
				}
			}
			return a.print(pools, func() { tui.Pools(os.Stdout, pools) })
		},
	}
}

// warnOfTypo names a pool that is nearly the given one, since a limit on a pool that no
// role is in does nothing.
func warnOfTypo(name string, pools []client.Pool) {
	known := agent.Pools(agentSpecs)
	if slices.Contains(known, name) {
		return
	}
	for _, p := range pools {
		known = append(known, p.Name)
	}
	if near := text.Suggest(name, known); near != "" {
		note("this applies to the pool %q; did you mean %q?", name, near)
	}
}
