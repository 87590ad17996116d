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
)

func (b *bench) floor() error { return b.compare(b.rondo("--lazy-sync"), b.bare()) }

// bare is the least that any engine on JetStream must do for a step: a signal and
// a result through a work queue, each stored, pulled and acked. It keeps no log, and
// cannot say what became of a thread. Its processes are laid out as Rondo's are: the
// server with a relay in place of the moderator, and a driver with the worker.
func (b *bench) bare() *system {
	return &system{
		Name: "JetStream", Durability: "lazy sync, and no log", atOnce: []int{64, 256, 1024},
		start: func(s *site, _ string) error {
			ports, err := freePorts(1)
			if err != nil {
				return err
			}
			url, err := s.natsServer(b, "floor-server", "server", ports[0], "")
			if err != nil {
				return err
			}
			return s.drive(b.self, "floor-driver", url)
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

func serveFloor(ctx context.Context, args []string) error {
	srv, err := startNATS(args[0], args[1])
	if err != nil {
		return err
	}
	js, err := joinFloor(ctx, srv.ClientURL())
	if err != nil {
		return err
	}
	return bounce(ctx, js, "result", func(ball []byte) error {
		left, _ := strconv.Atoi(string(ball[8:ballHeader]))
		if left == 1 {
			return js.Conn().Publish("done", ball)
		}
		_, err := js.Publish(ctx, "signal", fmt.Appendf(nil, "%s%08d%s", ball[:8], left-1, ball[ballHeader:]))
		return err
	})
}

func driveFloor(ctx context.Context, args []string) error {
	js, err := joinFloor(ctx, args[0])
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
		log.Fatal(bounce(ctx, js, "signal", func(ball []byte) error {
			_, err := js.Publish(ctx, "result", append(ball[:ballHeader:ballHeader], load.Step(string(ball[ballHeader:]))...))
			return err
		}))
	}()
	return load.Drive(ctx, func(ctx context.Context, text string, o load.Order) (string, error) {
		id, done := fmt.Sprintf("%08d", threads.Add(1)), make(chan string, 1)
		waiting.Store(id, done)
		if _, err := js.Publish(ctx, "signal", fmt.Appendf(nil, "%s%08d%s", id, o.Rounds, text)); err != nil {
			return "", err
		}
		return <-done, nil
	})
}

func joinFloor(ctx context.Context, url string) (js jetstream.JetStream, err error) {
	err = (&site{ctx: ctx}).await("the NATS server", func() error {
		nc, err := nats.Connect(url)
		if err == nil {
			js, err = jetstream.New(nc)
		}
		return err
	})
	if err == nil { // It is stored as Rondo's queue is.
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "QUEUE", Subjects: []string{"signal", "result"}, Retention: jetstream.WorkQueuePolicy, PersistMode: jetstream.AsyncPersistMode,
		})
	}
	return js, err
}

// bounce acks each message on a subject once hit has passed it on.
func bounce(ctx context.Context, js jetstream.JetStream, subject string, hit func(ball []byte) error) error {
	consumer, err := js.CreateConsumer(ctx, "QUEUE", jetstream.ConsumerConfig{Durable: subject, FilterSubject: subject, MaxAckPending: -1})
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
