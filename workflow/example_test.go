package workflow_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/rondo/rondo/workflow"
)

type Code struct {
	Files []string `json:"files"`
}

type Verdict struct {
	Approved bool `json:"approved"`
}

type Review struct {
	workflow.Of[Review]
	Coder    workflow.Role[Review, Code]    `role:"coder,attempts=3,timeout=10m"`
	Reviewer workflow.Role[Review, Verdict] `role:"reviewer"`
}

var Flow = workflow.Declare[Review]("review")

func approved(v Verdict, _ workflow.Turn) bool { return v.Approved }

func outOfRounds(_ Verdict, turn workflow.Turn) bool { return turn.Round >= turn.MaxRounds }

func ExampleDeclare() {
	flow := workflow.Declare[Review]("review")
	fmt.Println(flow.Name(), flow.Coder.Name(), flow.Reviewer.Name())
	// Output: review coder reviewer
}

func ExampleOf_Routes() {
	def, err := Flow.Routes(
		Flow.Start.Then(Flow.Coder),
		Flow.Coder.Then(Flow.Reviewer),
		Flow.Reviewer.If(approved, Flow.End).
			ElseIf(outOfRounds, Flow.Fail("the reviewer never agreed")).
			Else(Flow.Coder),
	)
	if err != nil {
		log.Fatal(err)
	}
	decision, err := def.Next("reviewer", json.RawMessage(`{"approved":false}`), 2, 20)
	fmt.Println(decision.To, decision.Rejected, decision.Values, err)
	// Output: coder [approved outOfRounds] {"meta.approved":false} <nil>
}

func ExampleOf_Routes_mistake() {
	_, err := Flow.Routes(
		Flow.Start.Then(Flow.Coder),
		Flow.Coder.Then(Flow.Reviewer),
	)
	fmt.Println(err)
	// Output: workflow "review": role "reviewer" has no route; give it one with Then or If
}

func moderate(sig workflow.Signal[Review], _, _ int) workflow.Next[Review] {
	if v, ok := Flow.Reviewer.From(sig); ok && v.Approved {
		return Flow.End
	}
	if Flow.Coder.Sent(sig) {
		return Flow.Reviewer
	}
	return Flow.Coder
}

func ExampleOf_Moderate() {
	def, err := Flow.Moderate(moderate)
	if err != nil {
		log.Fatal(err)
	}
	decision, err := def.Next("reviewer", json.RawMessage(`{"approved":true}`), 2, 20)
	fmt.Println(decision.To, err)
	// Output: __end__ <nil>
}

func ExampleRole_Meta() {
	chain := []workflow.Message{
		{Role: "coder", Content: "added the flag", Meta: json.RawMessage(`{"files":["main.go"]}`)},
		{Role: "reviewer", Content: "it needs a test", Meta: json.RawMessage(`{"approved":false}`)},
	}
	if msg, ok := Flow.Coder.Last(chain); ok {
		code, err := Flow.Coder.Meta(msg)
		fmt.Println(msg.Content, code.Files, err)
	}
	// Output: added the flag [main.go] <nil>
}
