package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// pongWait is how soon a server that is not stalled answers a ping.
const pongWait = time.Second

// api makes a request to the JetStream API. The client's own methods would first ask
// for the stream's or the consumer's info.
func (b *Bus) api(ctx context.Context, endpoint string, request, answer any) error {
	var data []byte
	if request != nil {
		data, _ = json.Marshal(request) // It is a plain struct.
	}
	return b.retry(ctx, func(ctx context.Context) error {
		reply, err := b.nc.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+endpoint, data)
		if err != nil {
			return err
		}
		var failure struct{ Error *jetstream.APIError }
		if json.Unmarshal(reply.Data, &failure) != nil {
			return fmt.Errorf("%w: the answer to %s was not from JetStream", errAgain, endpoint)
		} else if failure.Error != nil {
			return failure.Error
		}
		return json.Unmarshal(reply.Data, answer)
	})
}

// requestMany passes the answers to one request to each, until that reports that it is
// done or ctx ends.
func (b *Bus) requestMany(ctx context.Context, subject string, data []byte, each func(*nats.Msg) (done bool)) error {
	answers := make(chan *nats.Msg, 2*scanBatch)
	sub, err := b.nc.ChanSubscribe(b.nc.NewInbox(), answers)
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := b.nc.PublishRequest(subject, sub.Subject, data); err != nil {
		return err
	}
	for {
		select {
		case msg := <-answers:
			if status(msg) == "503" {
				return nats.ErrNoResponders
			} else if each(msg) {
				return nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// status returns the code of a status message from the server, or "".
func status(msg *nats.Msg) string {
	if len(msg.Data) > 0 {
		return ""
	}
	return msg.Header.Get("Status")
}

// Ask returns the first answer to an empty request, or nil if nobody listens or none
// comes within wait. If the server itself is silent, that is an error.
func (b *Bus) Ask(ctx context.Context, subject string, wait time.Duration) (answer []byte, err error) {
	return b.AskWith(ctx, subject, nil, wait)
}

// AskWith is Ask for a request that is not empty.
func (b *Bus) AskWith(ctx context.Context, subject string, question []byte, wait time.Duration) (answer []byte, err error) {
	err = b.ask(ctx, wait, func(ctx context.Context) error {
		msg, err := b.nc.RequestWithContext(ctx, subject, question)
		if err == nil {
			answer = msg.Data
		}
		return err
	})
	return answer, err
}

// AskAll returns every answer to an empty request that comes within wait.
func (b *Bus) AskAll(ctx context.Context, subject string, wait time.Duration) (answers [][]byte, err error) {
	err = b.ask(ctx, wait, func(ctx context.Context) error {
		answers = nil
		return b.requestMany(ctx, subject, nil, func(msg *nats.Msg) bool {
			answers = append(answers, msg.Data)
			return false
		})
	})
	return answers, err
}

func (b *Bus) ask(ctx context.Context, wait time.Duration, request func(context.Context) error) error {
	return b.retry(ctx, func(ctx context.Context) error {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		switch err := request(waiting); {
		case errors.Is(err, nats.ErrNoResponders):
			return nil
		case !errors.Is(err, context.DeadlineExceeded):
			return err
		}
		// The silence may be the server's, and then it says nothing of who is alive.
		ctx, cancel = context.WithTimeout(ctx, pongWait)
		defer cancel()
		return b.nc.FlushWithContext(ctx)
	})
}
