package local_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
	"github.com/rondo/rondo/workflow/local"
)

type Headline struct {
	workflow.Of[Headline]
	Editor workflow.Role[Headline, Length] `role:"editor"`
}

type Length struct {
	Words int `json:"words"`
}

var headline = workflow.Declare[Headline]("headline")

func short(l Length, _ workflow.Turn) bool { return l.Words <= 3 }

func dropAWord(_ context.Context, chain []workflow.Message) (workflow.Result[Length], error) {
	words := strings.Fields(chain[len(chain)-1].Content)[1:]
	return workflow.Result[Length]{Content: strings.Join(words, " "), Meta: Length{Words: len(words)}}, nil
}

func Example() {
	ctx := context.Background()
	def, err := headline.Routes(
		headline.Start.Then(headline.Editor),
		headline.Editor.If(short, headline.End).Else(headline.Editor),
	)
	if err != nil {
		log.Fatal(err)
	}
	data, _ := os.MkdirTemp("", "rondo-example") // Without Data, threads go to the user's state folder.
	defer os.RemoveAll(data)

	engine, err := local.Open(ctx, def, func(w *roleworkers.Worker) {
		roleworkers.Handle(w, headline.Editor, dropAWord)
	}, local.Options{Bus: bus.Options{Data: data}})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	// A limit pauses a thread, and loses nothing.
	thread, _ := engine.Run(ctx, "So at last the theme returns", client.StartOptions{Limits: client.Limits{MaxRounds: 1}})
	fmt.Println(thread.Status, thread.Reason)
	thread, err = engine.Resume(ctx, thread.ID, client.Limits{MaxRounds: 10})
	fmt.Println(thread.Result, thread.Round, err)
	// Output:
	// paused max_rounds
	// the theme returns 3 <nil>
}
