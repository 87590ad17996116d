package client_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

func TestAWorkerFetchesLongInputsOnceForAllItems(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	flow, err := client.Parse("items.yaml", `{name: items, inputs: {list: {type: array, items: {type: string}}},
		roles: {work: {each: inputs.list, concurrency: 1}}, routes: {START: work, work: END}}`)
	if err != nil {
		t.Fatal(err)
	}
	args := `{"list":["a","b","` + strings.Repeat("c", schemas.MaxInline) + `"]}`
	var mu sync.Mutex
	steps := map[*byte]int{} // by the copy of the inputs that they were given
	w := roleworkers.New(l.bus, roleworkers.Options{})
	w.Role("items", "work", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if string(req.Inputs) == args {
			steps[&req.Inputs[0]]++
		}
		return roleworkers.Response{}, nil
	}))
	testbus.Run(t, w.Run)

	l.run(&flow, "", client.StartOptions{Args: json.RawMessage(args)})
	mu.Lock()
	defer mu.Unlock()
	for _, n := range steps {
		if n == 3 {
			return
		}
	}
	t.Errorf("the three items did not share one copy of the inputs: %v", steps)
}
