package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bench/internal/load"
	"github.com/rondo/rondo/schemas"
)

func (b *bench) floor() error {
	return b.compare(b.rondo("--lazy-sync"), b.bare("floor", "lazy sync, and no log"))
}

func (b *bench) layout() error {
	return b.compare(b.rondo("--lazy-sync"), b.bare("layout", "lazy sync"))
}

// A pingPong is the least that any engine on JetStream must do for a step: a signal and
// a result through a work queue, each stored, pulled and acked. It cannot say what became
// of a thread, or tell a repeat from a new step.
type pingPong struct {
	// logged adds what Rondo asks of the server to do those: a subject for each message, a claim
	// and a look at the log for each signal, and a compare-and-set on the log for each result.
	// None of Rondo's code runs.
	logged bool
}

// bare runs a pingPong in processes that are laid out as Rondo's are: the server with
// a relay in place of the moderator, and a driver with the worker.
func (b *bench) bare(kind, durability string) *system {
	return &system{
		Name: "JetStream", Durability: durability, atOnce: []int{64, 256, 1024, 4096},
		start: func(s *site, _ string) error {
			ports, err := freePorts(1)
			if err != nil {
				return err
			}
			url, err := s.natsServer(b, kind+"-server", "server", ports[0], "")
			if err != nil {
				return err
			}
			return s.drive(b.self, kind+"-driver", url)
		},
	}
}

// natsServer starts a part that runs a NATS server, and returns its URL.
func (s *site) natsServer(b *bench, part, name, port, settings string) (string, error) {
	config := filepath.Join(s.dir, name+".conf")
	text := fmt.Sprintf("server_name: %s\nlisten: %s:%s\n%s\n", name, loopback, port, settings)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return "", err
	}
	return "nats://" + loopback + ":" + port, s.start(s.command(b.self, part, config, filepath.Join(s.data, name)))
}

func startNATS(config, dir string) (*server.Server, error) {
	opts, err := server.ProcessConfigFile(config)
	if err != nil {
		return nil, err
	}
	opts.JetStream, opts.StoreDir, opts.NoSigs = true, dir, true
	srv, err := server.NewServer(opts)
	if err != nil {
		return nil, err
	}
	if srv.Start(); !srv.ReadyForConnections(startTime) {
		return nil, errors.New("the NATS server did not start")
	}
	return srv, nil
}

func serveNATS(ctx context.Context, args []string) error {
	if _, err := startNATS(args[0], args[1]); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// A ball is a step's content, after the number of its thread and the steps still to go.
const ballHeader = 16

func (p pingPong) subject(kind string, ball []byte) string {
	if !p.logged {
		return kind
	}
	return kind + "." + string(ball[:8]) + "." + string(ball[8:ballHeader])
}

func (p pingPong) filter(kind string) string {
	if !p.logged {
		return kind
	}
	return kind + ".>"
}

func (p pingPong) send(ctx context.Context, js jetstream.JetStream, kind string, ball []byte) error {
	_, err := js.Publish(ctx, p.subject(kind, ball), ball)
	return err
}

// claim takes a step with a create-once write, and reads the log's end to see that it is still open.
func (p pingPong) claim(ctx context.Context, js jetstream.JetStream, ball []byte) error {
	if !p.logged {
		return nil
	}
	_, err := js.Publish(ctx, p.subject("claim", ball), nil, jetstream.WithExpectLastSequencePerSubject(0), jetstream.WithMsgTTL(schemas.LocalClaimTTL))
	if err == nil {
		_, err = js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"DIRECT.GET.LOG.log."+string(ball[:8]), nil)
	}
	return err
}

func (p pingPong) serve(ctx context.Context, args []string) error {
	srv, err := startNATS(args[0], args[1])
	if err != nil {
		return err
	}
	js, err := p.join(ctx, srv.ClientURL())
	if err != nil {
		return err
	}
	var ends sync.Map // where each thread's log ends
	return p.bounce(ctx, js, "result", func(ball []byte) error {
		if p.logged {
			id := string(ball[:8])
			end, _ := ends.LoadOrStore(id, uint64(0))
			ack, err := js.Publish(ctx, "log."+id, ball, jetstream.WithExpectLastSequencePerSubject(end.(uint64)))
			if err != nil {
				return err
			}
			ends.Store(id, ack.Sequence)
		}
		left, _ := strconv.Atoi(string(ball[8:ballHeader]))
		if left == 1 {
			return js.Conn().Publish("done", ball)
		}
		return p.send(ctx, js, "signal", fmt.Appendf(nil, "%s%08d%s", ball[:8], left-1, ball[ballHeader:]))
	})
}

func (p pingPong) drive(ctx context.Context, args []string) error {
	js, err := p.join(ctx, args[0])
	if err != nil {
		return err
	}
	var threads atomic.Int64
	var waiting sync.Map
	if _, err := js.Conn().Subscribe("done", func(msg *nats.Msg) {
		if done, ok := waiting.LoadAndDelete(string(msg.Data[:8])); ok {
			done.(chan string) <- string(msg.Data[ballHeader:])
		}
	}); err != nil {
		return err
	}
	go func() {
		log.Fatal(p.bounce(ctx, js, "signal", func(ball []byte) error {
			if err := p.claim(ctx, js, ball); err != nil {
				return err
			}
			return p.send(ctx, js, "result", append(ball[:ballHeader:ballHeader], load.Step(string(ball[ballHeader:]))...))
		}))
	}()
	return load.Drive(ctx, func(ctx context.Context, text string, o load.Order) (string, error) {
		id, done := fmt.Sprintf("%08d", threads.Add(1)), make(chan string, 1)
		waiting.Store(id, done)
		if err := p.send(ctx, js, "signal", fmt.Appendf(nil, "%s%08d%s", id, o.Rounds, text)); err != nil {
			return "", err
		}
		return <-done, nil
	})
}

func (p pingPong) join(ctx context.Context, url string) (js jetstream.JetStream, err error) {
	err = (&site{ctx: ctx}).await("the NATS server", func() error {
		nc, err := nats.Connect(url)
		if err == nil {
			js, err = jetstream.New(nc)
		}
		return err
	})
	queue := jetstream.StreamConfig{ // It is stored as Rondo's is.
		Name: "QUEUE", Subjects: []string{p.filter("signal"), p.filter("result")},
		Retention: jetstream.WorkQueuePolicy, PersistMode: jetstream.AsyncPersistMode,
	}
	if err == nil && p.logged {
		queue.MaxMsgsPerSubject, queue.Discard, queue.DiscardNewPerSubject = 1, jetstream.DiscardNew, true
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "LOG", Subjects: []string{"log.*"}, AllowDirect: true})
	}
	if err == nil && p.logged {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "CLAIMS", Subjects: []string{p.filter("claim")}, MaxMsgsPerSubject: 1, AllowMsgTTL: true, PersistMode: jetstream.AsyncPersistMode,
		})
	}
	if err == nil {
		_, err = js.CreateStream(ctx, queue)
	}
	return js, err
}

// bounce acks each message of a kind once hit has passed it on.
func (p pingPong) bounce(ctx context.Context, js jetstream.JetStream, kind string, hit func(ball []byte) error) error {
	consumer, err := js.CreateConsumer(ctx, "QUEUE", jetstream.ConsumerConfig{Durable: kind, FilterSubject: p.filter(kind), MaxAckPending: -1})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		batch, err := consumer.Fetch(512)
		if err != nil {
			return err
		}
		for msg := range batch.Messages() {
			go func() {
				if err := errors.Join(hit(msg.Data()), msg.Ack()); err != nil {
					log.Fatal(err)
				}
			}()
		}
	}
	return ctx.Err()
}
