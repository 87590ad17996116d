package main

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rondo/rondo/internal/apicheck"
)

func TestTheCommandsAndFlagsAreTheRecordedOnes(t *testing.T) {
	var lines []string
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
			}
		})
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	describe(newApp().rootCommand())
	apicheck.Compare(t, "testdata/flags.txt", lines)
}
