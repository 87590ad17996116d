package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

const eachFile = `name: items
roles:
  plan:
    meta: {tasks: {type: array, items: {type: string}}}
  work:
    each: last.plan.tasks
    template: Do {{ item }}.
    meta: {ok: boolean}
routes: {START: plan, plan: work, work: END}
output: {done: size(last.work.results)}
`

// items times one thread whose each runs a role that does nothing.
func (b *bench) items() error {
	flow, err := client.Parse("items.yaml", eachFile)
	if err != nil {
		return err
	}
	const seconds, megabytes = "s", "disk MB"
	err = each(b.runs, []int{1000, 10_000}, func(items int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			defer background(b.ctx, itemsWorker(conn).Run)()
			c := client.New(conn)
			run := func(items int) error {
				id, err := c.Start(b.ctx, flow, fmt.Sprint(items), client.StartOptions{})
				if err == nil {
					_, err = c.Result(b.ctx, id)
				}
				return err
			}
			if err := run(1); err != nil { // The worker is then ready.
				return err
			}
			queue := prefix.QueueStream()
			disk, began := s.disk(queue), time.Now()
			if err := run(items); err != nil {
				return err
			}
			b.add(seconds, column, time.Since(began).Seconds())
			b.add(megabytes, column, (s.disk(queue)-disk)/megabyte)
			return b.notePeak(s, servePeak, column)
		})
	})
	if err != nil {
		return err
	}
	for _, row := range []string{seconds, megabytes} {
		b.add(row, "ratio", b.median(row, "10000")/b.median(row, "1000"))
	}
	return nil
}

func itemsWorker(conn *bus.Bus) *roleworkers.Worker {
	w := roleworkers.New(conn, roleworkers.Options{})
	w.Role("items", "plan", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (resp roleworkers.Response, err error) {
		var items int
		if _, err := fmt.Sscan(req.Messages[0].Content, &items); err != nil {
			return resp, err
		}
		tasks := make([]string, min(items, schemas.MaxItems))
		for i := range tasks {
			tasks[i] = fmt.Sprintf("src/part-%05d.go", i)
		}
		resp.Meta, err = json.Marshal(map[string]any{"tasks": tasks})
		return resp, err
	}))
	w.Role("items", "work", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{Content: req.Prompt, Meta: json.RawMessage(`{"ok":true}`)}, nil
	}))
	return w
}
