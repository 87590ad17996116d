//go:build unix

package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/moderator"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noViolations is a log that fails its test if the server refuses anything.
type noViolations struct{ t *testing.T }

func (n noViolations) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "Violation") {
		n.t.Errorf("a user lacks a permission: %s", line)
	}
	return len(line), nil
}

func openAs(t *testing.T, s *testnats.Server, user string, replicas int) *bus.Bus {
	t.Helper()
	return testbus.Open(t, bus.Options{
		URL: s.URL(testnats.User(user)), Prefix: "rondo", Replicas: replicas, Logger: slog.New(slog.NewTextHandler(noViolations{t}, nil)),
	})
}

func TestUsersCanDoTheirJobs(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	cluster := testnats.NewDeployed(t, 3, "nats")
	moderating := openAs(t, cluster[0], "moderator", 3)
	testbus.Run(t, moderator.New(moderating, moderator.Options{}).Run)
	testenv.Until(t, "the servers to say that they sync", func() bool { return len(moderating.Risks(ctx)) == 0 })

	working, stopped := openAs(t, cluster[1], "worker", 0), make(chan struct{})
	w := roleworkers.New(working, roleworkers.Options{})
	w.Role("twice", "echo", roleworkers.InPool(roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		last := req.Messages[len(req.Messages)-1].Content
		if last == "wait" {
			<-ctx.Done()
			close(stopped)
		}
		return roleworkers.Response{Content: last + "!"}, ctx.Err()
	}), "echo"))
	testbus.Run(t, w.Run)
	t.Cleanup(w.Abort)

	c := client.New(openAs(t, cluster[2], "client", 0))
	must(t, c.SetLimit(ctx, "echo", 1))
	file, err := client.Parse("twice.yaml", "name: twice\nroles: {echo: {}}\nroutes: {START: echo, echo: [{if: round < 2, to: echo}, {to: END}]}")
	must(t, err)
	large := strings.Repeat("x", 2*schemas.ChunkSize)
	id, err := c.Start(ctx, file, large, client.StartOptions{Key: "k"})
	must(t, err)
	done, err := c.Wait(ctx, id)
	must(t, err)
	if done.Status != schemas.Completed || done.Messages[2].Content != large+"!!" {
		t.Fatalf("the thread is %s: %s", done.Status, done.Error)
	}
	must(t, c.Remove(ctx, id))

	id, err = c.Start(ctx, file, "wait", client.StartOptions{})
	must(t, err)
	testenv.Until(t, "the worker to say that it holds the step", func() bool {
		th, err := c.Get(ctx, id)
		must(t, err)
		return len(th.Steps) == 1 && th.Steps[0].Status == client.StepRunning
	})
	testenv.Until(t, "both services to answer the roll", func() bool {
		services, err := c.Services(ctx)
		must(t, err)
		return len(services.Workers) == 1 && len(services.Moderators) == 1 && services.Pools[0].Running == 1
	})
	if s, err := client.New(working).Services(ctx); err != nil || len(s.Queues) != 1 || s.Queues[0].Running != 1 {
		t.Errorf("the worker's metrics are of the queues %+v, with the error %v", s, err)
	}
	must(t, c.Cancel(ctx, id))
	select {
	case <-stopped:
	case <-ctx.Done():
		t.Error("the cancel did not reach the role")
	}
}

func TestWorkerBeforeAnyModerator(t *testing.T) {
	t.Parallel()
	url := testnats.NewDeployed(t, 1, "nats").URL(testnats.User("worker"))
	_, err := bus.Open(t.Context(), bus.Options{URL: url, Logger: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), "first start a moderator") {
		t.Errorf("got the error %v", err)
	}
}

func TestAModeratorWithoutItsSubjectsDoesNotStart(t *testing.T) {
	t.Parallel()
	url := testnats.NewDeployed(t, 1, "nats").URL(testnats.User("moderator"))
	b := testbus.Open(t, bus.Options{URL: url, Prefix: "other", Logger: slog.New(slog.DiscardHandler)})
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if err := moderator.New(b, moderator.Options{}).Run(ctx); err == nil || !strings.Contains(err.Error(), `subjects under "other"`) {
		t.Errorf("got the error %v", err)
	}
}

// Each way is also tried as the admin, for whom it must work: or else it shows nothing.
func TestWorkerCannotChangeTheLog(t *testing.T) {
	t.Parallel()
	const log = "rondo.log.T"
	type try struct{ subject, reply, data string }
	ways := map[string]try{
		"publishing":                {log, "", "x"},
		"the answer to a result":    {"rondo.result.i.T.2", log, "x"},
		"the answer to a read":      {"$JS.API.DIRECT.GET.RONDO_QUEUE", log, `{"last_by_subj":"rondo.result.i.T.1"}`},
		"the answer to a question":  {"$JS.API.STREAM.INFO.RONDO_LOG", log, ""},
		"the answer to a pull":      {"$JS.API.CONSUMER.MSG.NEXT.RONDO_QUEUE.r@q", log, `{"batch":1,"no_wait":true}`},
		"purging":                   {"$JS.API.STREAM.PURGE.RONDO_LOG", "_INBOX.a", ""},
		"deleting a record":         {"$JS.API.STREAM.MSG.DELETE.RONDO_LOG", "_INBOX.a", `{"seq":1}`},
		"deleting the whole stream": {"$JS.API.STREAM.DELETE.RONDO_LOG", "_INBOX.a", ""},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx := testnats.NewDeployed(t, 1, "nats")[0], t.Context()
			b := openAs(t, s, "moderator", 0)
			seq, err := b.Swap(ctx, "RONDO_LOG", log, 0, []byte("record"))
			must(t, errors.Join(err, b.Put(ctx, "rondo.result.i.T.1", []byte("x")), b.Declare(ctx, bus.Consumer{Name: "r@q", Filter: "rondo.signal.q.r.>"})))
			whole := func() bool {
				msg, err := b.Conn().Request("$JS.API.STREAM.INFO.RONDO_LOG", nil, testenv.Patience)
				must(t, err)
				return strings.Contains(string(msg.Data), `"messages":1,`) && strings.Contains(string(msg.Data), fmt.Sprintf(`"last_seq":%d,`, seq))
			}
			send := func(user string) {
				nc, err := nats.Connect(s.URL(testnats.User(user)), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
				must(t, err)
				t.Cleanup(nc.Close)
				must(t, errors.Join(nc.PublishMsg(&nats.Msg{Subject: way.subject, Reply: way.reply, Data: []byte(way.data)}), nc.Flush()))
			}
			send("worker")
			time.Sleep(500 * time.Millisecond) // Nothing says that nothing will happen.
			if !whole() {
				t.Fatal("the worker changed the log")
			}
			send("admin")
			testenv.Until(t, "the same to work for the admin", func() bool { return !whole() })
		})
	}
}

func TestOnlyClientsAndModeratorsMayChangeTheRegistry(t *testing.T) {
	t.Parallel()
	s, ctx := testnats.NewDeployed(t, 1, "nats")[0], t.Context()
	openAs(t, s, "moderator", 0)
	c := client.New(openAs(t, s, "client", 0))
	worker := client.New(testbus.Open(t, bus.Options{URL: s.URL(testnats.User("worker")), Logger: slog.New(slog.DiscardHandler)}))
	w, err := client.Parse("w.yaml", "{name: w, roles: {}, routes: {START: END}}")
	must(t, err)
	_, err = c.AddToken(ctx, "wall", client.CanRead)
	must(t, err)
	var tries sync.WaitGroup // Each waits for an answer that does not come.
	for what, try := range map[string]func() error{
		"register":       func() error { _, err := worker.Register(ctx, w, client.RegisterOptions{}); return err },
		"add a token":    func() error { _, err := worker.AddToken(ctx, "own", client.CanOperate); return err },
		"remove a token": func() error { return worker.RemoveToken(ctx, "wall") },
	} {
		tries.Go(func() {
			if err := try(); !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("a worker that tries to %s gets the error %v", what, err)
			}
		})
	}
	tries.Wait()
	_, err = c.Register(ctx, w, client.RegisterOptions{})
	must(t, errors.Join(err, c.Unregister(ctx, "w"), c.RemoveToken(ctx, "wall")))
}

func TestWorkerCannotPushIntoTheLog(t *testing.T) {
	t.Parallel()
	s, ctx := testnats.NewDeployed(t, 1, "nats")[0], t.Context()
	b := openAs(t, s, "moderator", 0)
	must(t, b.Put(ctx, "rondo.signal.q.r.T.1", []byte("x")))
	_, err := openAs(t, s, "worker", 0).Conn().Request("$JS.API.CONSUMER.CREATE.RONDO_QUEUE.push.rondo.signal.q.r.>", []byte(`{"stream_name": "RONDO_QUEUE",
		"config": {"durable_name": "push", "filter_subject": "rondo.signal.q.r.>", "ack_policy": "explicit", "deliver_subject": "rondo.log.T"}}`), testenv.Patience)
	must(t, err)
	time.Sleep(500 * time.Millisecond) // Nothing says that nothing will happen.
	if last, err := b.Last(ctx, "RONDO_LOG", "rondo.log.*"); err != nil || last != nil {
		t.Errorf("the log holds %+v, with the error %v", last, err)
	}
}

func TestWorkerMayCreateItsConsumerAsTheProtocolSays(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../schemas/README.md")
	must(t, err)
	request := regexp.MustCompile("(?s)`(\\$JS\\.API\\.CONSUMER\\.CREATE\\.[^`]+)`.*?```json(.*?)```").FindSubmatch(page)
	if request == nil {
		t.Fatal("the protocol does not show the request")
	}
	s := testnats.NewDeployed(t, 1, "nats")[0]
	openAs(t, s, "moderator", 0)
	answer, err := openAs(t, s, "worker", 0).Conn().Request(string(request[1]), request[2], testenv.Patience)
	must(t, err)
	if !strings.Contains(string(answer.Data), `"name":"coder@review"`) {
		t.Errorf("the answer is %s", answer.Data)
	}
}
