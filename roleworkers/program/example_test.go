//go:build unix

package program_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/rondo/rondo/roleworkers/program"
)

func ExampleCommand() {
	// In a role, pass its context: a cancel then stops the program.
	exit, err := program.Command{
		Argv:      []string{"grep", "-n", "TODO"},
		Stdin:     strings.NewReader("package main\n// TODO: add a flag\n"),
		MaxOutput: 1 << 20,
	}.Run(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("exit %d: %s", exit.Code, exit.Stdout)
	// Output: exit 0: 2:// TODO: add a flag
}
