// Review is a typed Go workflow: a coder cleans up a Go file until a reviewer
// approves. Both are plain functions, so it needs no key.
//
//	go run ./examples/review [FILE.go]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

// Review ties each role's name to the type of its meta.
type Review struct {
	workflow.Of[Review]
	Coder    workflow.Role[Review, Code]    `role:"coder"`
	Reviewer workflow.Role[Review, Verdict] `role:"reviewer"`
}

// Code is the coder's meta. The code itself is its content.
type Code struct {
	Lines int `json:"lines"`
}

// Verdict is the reviewer's meta.
type Verdict struct {
	Approved      bool     `json:"approved"`
	UnusedImports []string `json:"unusedImports"`
}

// Flow is the workflow's roles, for routes and workers to name.
var Flow = workflow.Declare[Review]("review")

func define() (*workflow.Definition, error) {
	return Flow.Routes(
		Flow.Start.Then(Flow.Coder),
		Flow.Coder.Then(Flow.Reviewer),
		Flow.Reviewer.If(approved, Flow.End).Else(Flow.Coder),
	)
}

func approved(v Verdict, _ workflow.Turn) bool { return v.Approved }

const sample = `package main
import ("fmt"; "os"; "strings")
func main(){fmt.Println( strings.ToUpper("rondo") )}
`

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	source := []byte(sample)
	def, err := define()
	if err == nil && len(args) > 0 {
		source, err = os.ReadFile(args[0])
	}
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	thread, err := local.Run(ctx, def, string(source), func(w *roleworkers.Worker) {
		roleworkers.Handle(w, Flow.Coder, code)
		roleworkers.Handle(w, Flow.Reviewer, review)
	})
	if err != nil {
		return err
	}
	final, _ := Flow.Coder.Last(thread.Messages)
	fmt.Print(final.Content)
	fmt.Fprintf(os.Stderr, "approved after %d rounds; see why with: rondo show %s\n", thread.Round, thread.ID)
	return nil
}
