package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/workflow/workflowtest"
)

func TestTheReviewerSendsUnusedImportsBack(t *testing.T) {
	def, err := define()
	if err != nil {
		t.Fatal(err)
	}
	runner := workflowtest.New(def)
	workflowtest.Handle(runner, Flow.Coder, code)
	workflowtest.Handle(runner, Flow.Reviewer, review)
	thread, err := runner.Run(t.Context(), sample)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(thread.Status, thread.Path); got != "completed[coder reviewer coder reviewer]" {
		t.Fatalf("the thread went %s", got)
	}
	if final, _ := Flow.Coder.Last(thread.Messages); strings.Contains(final.Content, `"os"`) || !strings.Contains(final.Content, `"strings"`) {
		t.Fatalf("the final draft is:\n%s", final.Content)
	}
}
