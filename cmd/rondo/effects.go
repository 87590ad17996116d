package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/tui"
)

// remembered returns how this machine ran a thread, if it did.
func (a *app) remembered(t *client.Thread) (s runner.Setup) {
	if setups, err := a.setups(); err == nil {
		s, _ = setups.Load(t.ID) // Whoever needs it to run the thread reports the error.
	}
	return s
}

// announceEffects says which finished steps with effects a fork may run again. Unless the user has
// said yes, it asks at a terminal.
func (a *app) announceEffects(ctx context.Context, t *client.Thread, opts client.ForkOptions, access string, yes bool) error {
	const mostListed = 20
	effects, err := a.client.Effects(ctx, t.ID, opts, cmp.Or(access, a.remembered(t).Access))
	if err != nil {
		return err
	}
	var sure, programs []string
	for _, e := range effects {
		step := fmt.Sprintf("step %d (%s)", e.Step, tui.Clean(e.Role))
		if e.Thread != t.ID {
			step += " of thread " + e.Thread
		}
		if e.Program {
			programs = append(programs, step)
		} else {
			sure = append(sure, step+" "+e.Does)
		}
	}
	list := func(steps []string) []string {
		if more := len(steps) - mostListed; more > 0 {
			return append(steps[:mostListed], fmt.Sprintf("and %d more", more))
		}
		return steps
	}
	if len(programs) > 0 {
		note("these finished steps ran programs, and may run again: %s", strings.Join(list(programs), ", "))
	}
	if len(sure) == 0 {
		return nil
	}
	note("these finished steps may have effects outside the thread, and will run again if the fork comes to them:\n  %s", strings.Join(list(sure), "\n  "))
	if yes || !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return nil
	}
	fmt.Fprint(os.Stderr, "Fork all the same? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input is a no.
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	note("no fork was made")
	return exitCancelled
}
