package main

import (
	"context"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// fairness times a small thread alone and beside a wide one. The columns are the pool's limit, of which 0 is none.
func (b *bench) fairness() error {
	const width, callTime = 500, 200 * time.Millisecond
	small, err := client.Parse("small.js", "export const meta = {name: 'small', description: 'Three calls'}\nfor (const prompt of 'abc') await agent(prompt)")
	if err != nil {
		return err
	}
	return each(b.runs, []int{0, 1}, func(limit int, column string) error {
		return b.onServe(func(s *site, conn *bus.Bus) error {
			c, w := client.New(conn), roleworkers.New(conn, roleworkers.Options{Concurrency: 4})
			w.Agents(roleworkers.InPool(roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
				time.Sleep(callTime)
				return roleworkers.Response{Content: "done"}, nil
			}), "bench"))
			defer background(b.ctx, w.Run)()
			if err := c.SetLimit(b.ctx, "bench", limit); err != nil {
				return err
			}
			var took [3]float64 // The first run starts the helper process, and the last is beside the wide thread.
			for i := range took {
				if i == len(took)-1 {
					if _, err := startFan(b.ctx, c, width); err != nil {
						return err
					}
					if err := s.await("the wide thread", func() error { return queued(b.ctx, c, width/2) }); err != nil {
						return err
					}
				}
				began := time.Now()
				id, err := c.Start(b.ctx, small, "", client.StartOptions{})
				if err == nil {
					_, err = await(b.ctx, c, id, schemas.Completed)
				}
				if took[i] = milliseconds(began); err != nil {
					return err
				}
			}
			b.add("alone, ms", column, took[1])
			b.add("beside 500 calls, ms", column, took[2])
			b.add("ratio", column, took[2]/took[1])
			return nil
		})
	})
}
