package moderator_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

type Shout struct {
	workflow.Of[Shout]
	Crier workflow.Role[Shout, struct{}] `role:"crier"`
}

// The moderator, the worker and the client share only the bus, so each could be
// a process of its own.
func ExampleServe() {
	ctx, stop := context.WithCancel(context.Background())
	data, _ := os.MkdirTemp("", "rondo-example")
	defer os.RemoveAll(data)
	b, err := bus.Open(ctx, bus.Options{Data: data, Logger: slog.New(slog.DiscardHandler)}) // Or URL, for a cluster.
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()

	flow := workflow.Declare[Shout]("shout")
	def, err := flow.Routes(flow.Start.Then(flow.Crier), flow.Crier.Then(flow.End))
	if err != nil {
		log.Fatal(err)
	}
	w := roleworkers.New(b, roleworkers.Options{})
	roleworkers.Handle(w, flow.Crier, func(_ context.Context, chain []workflow.Message) (workflow.Result[struct{}], error) {
		return workflow.Result[struct{}]{Content: strings.ToUpper(chain[0].Content)}, nil
	})
	var services sync.WaitGroup
	services.Go(func() { _ = moderator.Serve(ctx, b, def) })
	services.Go(func() { _ = w.Run(ctx) })
	defer services.Wait()
	defer stop()

	c := client.New(b)
	id, err := c.Start(ctx, client.Named("shout"), "hear ye", client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	thread, err := c.Wait(ctx, id)
	fmt.Println(thread.Result, err)
	// Output: HEAR YE <nil>
}
