package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/tui"
)

func (a *app) checkCommand() *cobra.Command {
	type verdict struct {
		File     string   `json:"file"`
		OK       bool     `json:"ok"`
		Workflow string   `json:"workflow"`
		Errors   []string `json:"errors"`
		Warnings []string `json:"warnings,omitempty"`
	}
	return &cobra.Command{
		Use:     "check FILE...",
		Short:   "Find the mistakes in workflow files and scripts, without running them",
		Example: "  rondo check review.yaml .rondo/workflows/*.js",
		RunE: func(_ *cobra.Command, files []string) (outcome error) {
			var verdicts []verdict
			for _, file := range files {
				w, err := client.Load(file)
				v := verdict{File: file, OK: err == nil, Workflow: w.Name, Errors: []string{}, Warnings: w.Warnings()}
				if noteWarnings(w); err != nil {
					note("%s", tui.Clean(err.Error()))
					v.Errors, outcome = strings.Split(err.Error(), "\n"), exitInput
				} else if !a.json {
					fmt.Println(tui.Clean(file) + ": ok")
				}
				verdicts = append(verdicts, v)
			}
			if err := a.print(verdicts, func() {}); err != nil {
				return err
			}
			return outcome
		},
	}
}

func noteWarnings(w client.Workflow) {
	for _, warning := range w.Warnings() {
		note("warning: %s", tui.Clean(warning))
	}
}
