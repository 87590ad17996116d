package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrUnavailable is wrapped by the error of an operation that the bus did not
	// answer for half a minute. A write may have happened all the same.
	ErrUnavailable = errors.New("the bus is not available")

	errAgain = errors.New("not yet")
)

const (
	patience   = 30 * time.Second
	tryTimeout = 4 * time.Second
)

// retry is repeat with a try for each call of op.
func (b *Bus) retry(ctx context.Context, op func(context.Context) error) error {
	return b.repeat(ctx, patience, func() error { return b.try(ctx, op) })
}

// repeat calls op, which must be safe to repeat, until it gives anything but a
// temporary fault of the bus.
func (b *Bus) repeat(ctx context.Context, limit time.Duration, op func() error) error {
	began := time.Now()
	var answer error // A last try that timed out says less than an answer before it.
	for wait := 2 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		err := op()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !temporary(err):
			return roomError(err)
		case !errors.Is(err, context.DeadlineExceeded):
			answer = err
		}
		if denied := b.denied.Load(); denied != nil && denied.at.After(began) {
			return denied.err
		}
		if err := b.lastingDiskFault(began); err != nil {
			return err
		}
		if time.Since(began) > limit || b.nc.IsClosed() {
			return fmt.Errorf("%w: %w", ErrUnavailable, cmp.Or(answer, err))
		}
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrStreamNotFound) {
			b.restoreStreams(ctx)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// try calls op once, with a context that ends after tryTimeout or when the connection breaks.
func (b *Bus) try(ctx context.Context, op func(context.Context) error) error {
	link := b.Link()
	if link.broken.Err() != nil {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	defer context.AfterFunc(link.broken, cancel)()
	err := op(ctx)
	if errors.Is(err, context.Canceled) {
		return nats.ErrDisconnected
	}
	return err
}

// Unbroken calls op again and again until a call has begun and ended on one Link. Op's
// context ends when that breaks. It is for writes that rely on earlier ones to a stream
// that does not wait for the disk, since a server that was killed may have lost those.
func (b *Bus) Unbroken(ctx context.Context, op func(context.Context) error) error {
	for {
		var link *Link
		err := b.repeat(ctx, patience, func() error {
			if link = b.Link(); link.broken.Err() != nil {
				return nats.ErrDisconnected
			}
			return nil
		})
		if err != nil {
			return err
		}
		linked, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(link.broken, cancel)
		err = op(linked)
		stop()
		if cancel(); link.broken.Err() == nil {
			return err
		}
	}
}

func temporary(err error) bool {
	for _, kind := range []error{
		errAgain, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, nats.ErrConnectionClosed,
		jetstream.ErrStreamNotFound, jetstream.ErrJetStreamNotEnabled, jetstream.ErrInvalidJSAck, jetstream.ErrAsyncPublishTimeout,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	switch server.ErrorIdentifier(errorCode(err)) {
	case server.JSClusterNotAvailErr,
		server.JSClusterNoPeersErrF,                 // A cluster that has just started may not know all its peers yet.
		server.JSStreamWrongLastSequenceConstantErr: // Another write to the subject is on its way.
		return true
	}
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.Code == 429 || strings.Contains(api.Description, "offline") || strings.Contains(api.Description, "closed"))
}

func errorCode(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
