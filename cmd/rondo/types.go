package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide/script"
	"github.com/rondo/rondo/internal/typegen"
)

func (a *app) typesCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "types [FILE --lang LANGUAGE]",
		Short: "Print types for editors and type checkers",
		Long: `With no FILE, print the TypeScript declarations of a script's globals.
With a workflow file, print the types of its inputs, its output, and its roles' meta and items.`,
		Example: `  rondo types > workflow-globals.d.ts
  rondo types review.yaml --lang python > review_meta.py`,
		Args:              takes(0, 1),
		ValidArgsFunction: completeFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			source, err := typesOf(args, lang)
			if err != nil {
				return asInput(err)
			}
			return a.print(map[string]string{"source": source}, func() { fmt.Print(source) })
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "", "`language` of a workflow file's types: go, python or typescript")
	complete(cmd, "lang", "go", "python", "typescript")
	return cmd
}

func typesOf(args []string, lang string) (string, error) {
	var w client.Workflow
	if len(args) == 1 {
		var err error
		if w, err = client.Load(args[0]); err != nil {
			return "", err
		}
	}
	switch {
	case w.File == nil && lang != "" && lang != "typescript":
		return "", badInput("--lang %s needs a workflow file, whose meta types it prints; a script's globals are in TypeScript", lang)
	case w.File == nil:
		return script.Globals(), nil
	case lang == "":
		return "", badInput("choose a language, with --lang go, python or typescript")
	}
	return typegen.Generate(w.File, lang)
}
