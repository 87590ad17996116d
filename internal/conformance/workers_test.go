package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/conformance"
	"github.com/rondo/rondo/roleworkers"
)

// workerVariable makes the test binary a worker: "go" or "bare", then ":" and a flaw.
const workerVariable = "CONFORMANCE_TEST_WORKER"

func TestMain(m *testing.M) {
	kind, flaw, _ := strings.Cut(os.Getenv(workerVariable), ":")
	var err error
	switch kind {
	case "go":
		err = goWorker(flaw)
	case "bare":
		err = bareWorker(flaw)
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// obey does what the newest message says, apart from answering.
func obey(ctx context.Context, content string, output io.Writer) error {
	var ms time.Duration
	if _, err := fmt.Sscanf(content, "sleep %d", &ms); err == nil {
		fmt.Fprint(output, "sleeping")
		select {
		case <-time.After(ms * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if content == "fail" {
		return errors.New("told to fail")
	}
	return nil
}

func goWorker(flaw string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	b, err := bus.Open(ctx, bus.Options{})
	if err != nil {
		return err
	}
	defer b.Close()
	w := roleworkers.New(b, roleworkers.Options{})
	if flaw == "aborts on SIGTERM" {
		context.AfterFunc(ctx, w.Abort)
	}
	w.Role(conformance.Workflow, conformance.Role, roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		last := req.Messages[len(req.Messages)-1]
		if last.Content == "chain" {
			var lines []string
			for _, m := range req.Messages {
				lines = append(lines, m.Role+"="+m.Content)
			}
			last.Content = strings.Join(lines, "\n")
		}
		return roleworkers.Response{Content: last.Content, Meta: last.Meta}, obey(ctx, last.Content, req.Output)
	}))
	return w.Run(ctx)
}

type object = map[string]any

// A bare worker is the minimal one of the protocol, and uses nothing of Rondo's.
type bare struct {
	flaw, prefix string
	nc           *nats.Conn
	js           jetstream.JetStream
}

func bareWorker(flaw string) (err error) {
	if flaw == "crashes" {
		return errors.New("no module named nats")
	}
	w := bare{flaw: flaw, prefix: os.Getenv("RONDO_PREFIX")}
	if w.nc, err = nats.Connect(os.Getenv("RONDO_NATS")); err != nil {
		return err
	}
	if w.js, err = jetstream.New(w.nc); err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{
		Durable: "~50robe@conformance", FilterSubject: w.prefix + ".signal.conformance.~50robe.>",
		AckWait: 15 * time.Second, MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 65536,
	}
	batch := 1
	switch flaw {
	case "does not escape":
		config.Durable = "Probe@conformance"
	case "limits deliveries":
		config.MaxDeliver = 3
	case "hoards":
		batch = 100
		w.answer(w.prefix+".rollcall", object{"v": 1, "id": "bare", "queue": "conformance", "roles": []string{"Probe"}, "concurrency": 1})
	}
	consumer, err := w.js.CreateConsumer(context.Background(), strings.ToUpper(w.prefix)+"_QUEUE", config)
	for err == nil {
		var messages jetstream.MessageBatch
		if messages, err = consumer.Fetch(batch, jetstream.FetchMaxWait(time.Second)); err == nil {
			for msg := range messages.Messages() {
				w.serve(msg)
			}
			if messages.Error() != nil {
				time.Sleep(time.Second)
			}
		}
	}
	return err
}

func (w bare) answer(subject string, with object) {
	data, _ := msgpack.Marshal(with)
	_, _ = w.nc.Subscribe(subject, func(msg *nats.Msg) { _ = msg.Respond(data) })
}

func (w bare) serve(msg jetstream.Msg) {
	var sig struct {
		V        int    `msgpack:"v"`
		Thread   string `msgpack:"thread"`
		Dispatch int    `msgpack:"dispatch"`
		Reply    string `msgpack:"reply"`
		Last     object `msgpack:"last"`
	}
	if msgpack.Unmarshal(msg.Data(), &sig) != nil || sig.V != 1 {
		if w.flaw == "terminates newer signals" {
			_ = msg.Term()
		}
		return
	}
	ctx, done := context.WithCancel(context.Background())
	defer done()
	go func() {
		for range time.Tick(5 * time.Second) {
			if ctx.Err() != nil || w.flaw == "does not keep alive" || msg.InProgress() != nil {
				return
			}
		}
	}()
	result := object{"v": 1, "content": sig.Last["content"], "meta": sig.Last["meta"]}
	switch w.flaw {
	case "acks first":
		_ = msg.Ack()
	case "ignores cancel":
		w.answer(fmt.Sprintf("%s.holder.%s.%d", w.prefix, sig.Thread, sig.Dispatch), object{"v": 1, "worker": "bare", "output": "sleeping"})
	case "guesses the subject":
		sig.Reply = fmt.Sprintf("%s.result.conformance.%s.%d", w.prefix, sig.Thread, sig.Dispatch)
	case "answers the delivery":
		sig.Reply = msg.Reply()
	case "sends meta as a map":
		result["meta"] = object{"maxRounds": 1000}
	case "claims for ever":
		claim, _ := msgpack.Marshal(object{"v": 1, "worker": "bare"})
		_, err := w.js.Publish(ctx, fmt.Sprintf("%s.claim.%s.%d", w.prefix, sig.Thread, sig.Dispatch), claim, jetstream.WithExpectLastSequencePerSubject(0))
		if _ = msg.Ack(); err != nil {
			return
		}
	case "sends no version":
		delete(result, "v")
	}
	content, inline := sig.Last["content"].(string)
	err := obey(ctx, content, io.Discard)
	if !inline && sig.Last["content"] != nil {
		err = errors.New("this worker cannot fetch large content")
	}
	if err != nil && w.flaw == "naks a failure" {
		_ = msg.NakWithDelay(time.Minute)
		return
	}
	if err != nil {
		result = object{"v": 1, "attempt": object{"outcome": "failed", "error": err.Error()}}
	}
	data, _ := msgpack.Marshal(result)
	_, err = w.js.Publish(ctx, sig.Reply, data)
	stored := err == nil || strings.Contains(err.Error(), "maximum messages per subject exceeded")
	switch w.flaw {
	case "never acks":
		stored = false
	case "acks whatever the answer":
		stored = true
	case "takes a duplicate for an error":
		stored = err == nil
	}
	if stored {
		_ = msg.Ack()
	}
}
