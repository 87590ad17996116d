package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import EXPORT",
		Short: "Store an exported thread here, and print its ID",
		Long: `Store a thread that "rondo export" wrote. It starts nothing, and can be repeated. An export
that was cut short or altered is refused whole. An EXPORT of - is standard input.`,
		Example: `  rondo import last-night.jsonl
  rondo resume "$(rondo import last-night.jsonl)" --with review.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			file, err := openExport(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			if err := a.open(ctx); err != nil {
				return err
			}
			id, err := a.client.Import(ctx, file)
			if err != nil {
				return err
			}
			return a.printID(ctx, id)
		},
	}
}

func openExport(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, badInput("%s is a folder; name a file that rondo export wrote", path)
	}
	file, err := os.Open(path)
	return file, asInput(err)
}

// namesFile reports whether an argument that may be a thread's ID is a file's name.
func namesFile(arg string) bool {
	info, err := os.Stat(arg)
	return err == nil && !info.IsDir() || strings.ContainsAny(arg, `./\-_`)
}

// readLog returns the thread that an ID or an export stands for. Only an ID opens the bus.
func (a *app) readLog(ctx context.Context, arg string) (*client.Log, error) {
	if !namesFile(arg) {
		id, err := a.resolve(ctx, arg)
		if err != nil {
			return nil, err
		}
		return a.client.Log(ctx, id)
	}
	file, err := openExport(arg)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return client.ReadExport(file)
}

// completeLogs offers threads, and files where none fits.
func (a *app) completeLogs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	ids, directive := a.completeThreads(cmd, args, typed)
	return ids, directive &^ cobra.ShellCompDirectiveNoFileComp
}
