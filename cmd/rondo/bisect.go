package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
	"github.com/rondo/rondo/roleworkers/program"
)

// As for git bisect run, one exit code skips the files, and those from another end the search.
const (
	exitSkip  = 125
	exitAbort = 128
)

func (a *app) bisectCommand() *cobra.Command {
	var with *client.Workflow
	cmd := &cobra.Command{
		Use:   "bisect ID -- COMMAND",
		Short: "Find the step after which a command first fails on a thread's files",
		Long: `Run a command on a throwaway copy of a thread's files as its steps left them, to find the step after
which it first fails. Run it in a clone of the thread's repository.

As for git bisect run, exit code 0 is good, 125 skips those files, any other up to 127 is bad, and a
higher one ends the search. Rondo's own exit code is 0 only if it found the step.`,
		Example: `  rondo bisect 0YZC -- go test ./billing`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("give one thread, then --, then the command; usage: rondo %s", cmd.Use)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, _, release := onSignals(cmd.Context())
			defer release()
			t, err := a.getThread(ctx, args[0])
			if err != nil {
				return err
			}
			opts := client.BisectOptions{Test: bisectTest(args[1:]), Setup: a.workspaceSetup(t, with)}
			opts.RunSetup = func(ctx context.Context, dir string) error {
				return program.Setup(opts.Setup).Run(ctx, dir, os.Stderr)
			}
			found, err := a.client.Bisect(ctx, t.ID, opts)
			if ctx.Err() != nil {
				return exitCancelled
			} else if err != nil {
				return err
			}
			return a.printBisected(t.ID, found)
		},
	}
	withFlag(cmd, &with, "prepare the copy with the workspace setup of this `FILE` (default: the file that this machine ran the thread from)")
	return cmd
}

// workspaceSetup returns the setup command of a file on this machine. None is taken from the bus.
func (a *app) workspaceSetup(t *client.Thread, with *client.Workflow) []string {
	if with == nil {
		w, err := client.Load(a.remembered(t).File)
		if err != nil {
			return nil
		}
		with = &w
	}
	if with.File == nil {
		return nil
	}
	return with.File.Workspace.Setup
}

func bisectTest(argv []string) func(context.Context, string, client.Revision, int) (client.Verdict, error) {
	return func(ctx context.Context, dir string, at client.Revision, left int) (client.Verdict, error) {
		note("testing %s; about %d after this", revision(at), left)
		exit, err := program.Command{Argv: ownScript(argv, dir), Dir: dir, Stdout: os.Stderr, Stderr: os.Stderr}.Run(ctx)
		verdict := client.Bad
		switch {
		case err != nil:
			return "", badInput("cannot run the command on %s: %v", revision(at), err)
		case exit.Code >= exitAbort:
			return "", errors.Join(exit.Err(argv[0]), errors.New("that ends the search; to count it as a failure, run the command by a script that exits 1"))
		case exit.Code == 0:
			verdict = client.Good
		case exit.Code == exitSkip:
			verdict = client.Skip
		}
		note("  %s (exit code %d)", verdict, exit.Code)
		return verdict, nil
	}
}

// ownScript lets a command's program be a file in the current folder that the copy in dir lacks,
// such as a test that was written after the thread ran.
func ownScript(argv []string, dir string) []string {
	if _, err := os.Stat(filepath.Join(dir, argv[0])); err != nil && filepath.Base(argv[0]) != argv[0] {
		if path, err := filepath.Abs(argv[0]); err == nil {
			return append([]string{path}, argv[1:]...)
		}
	}
	return argv
}

func revision(r client.Revision) string {
	if r.Step == 0 {
		return "the first files"
	}
	return fmt.Sprintf("step %d (%s, round %d)", r.Step, tui.Clean(r.Role), r.Round)
}

func (a *app) printBisected(id string, found []client.Revision) error {
	switch {
	case len(found) == 0:
		return errors.New("the command passes on the thread's newest files, so there is no failure to look for")
	case len(found) > 1:
		words := "files that were skipped leave it open where the command first fails; it is on one of:"
		for _, r := range found {
			words += "\n  " + revision(r)
		}
		return errors.New(words)
	case found[0].Step == 0:
		return errors.New("the command already fails on the first files, before any step")
	}
	return a.print(found[0], func() {
		fmt.Printf("the command first fails after %s\nsee its change with: rondo changes %s --step %d\n", revision(found[0]), id, found[0].Step)
	})
}
