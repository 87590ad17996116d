package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

const (
	// Not the default, so that a worker has to read it.
	prefix schemas.Prefix = "trial"
	// startPatience allows for a command that first builds the worker.
	startPatience = 2 * time.Minute
	// patience is the wait for what must happen. Only a failure uses it up.
	patience = 20 * time.Second
	// quiet is the wait for what must not happen. A slow machine can only make
	// that pass.
	quiet = 1500 * time.Millisecond
	poll  = 20 * time.Millisecond

	outputShown = 1 << 10
)

var (
	queueToken, roleToken = schemas.Escape(Workflow), schemas.Escape(Role)

	consumerName   = schemas.RoleConsumer(queueToken, roleToken)
	consumerFilter = prefix.Subject("signal", queueToken, roleToken, ">")
)

// A bench is one scratch bus and one copy of the worker. Like a testing.T, it ends
// the goroutine of its check at the first fault.
type bench struct {
	ctx  context.Context
	opts Options
	rule string // what an exit or a silence of the worker is put down to

	dir, url string
	host     *bus.Bus
	nc       *nats.Conn // hears the worker, and not itself
	js       jetstream.JetStream
	tap      tap

	process *os.Process
	output  text.Tail
	exited  chan struct{}
	exitErr error

	broken *Finding
	err    error
}

// try runs a check, and returns the rule that the worker broke, if any. A verdict
// stands, but a fault of the bench itself, such as a port that another process took
// during an outage, gets a second try.
func try(ctx context.Context, opts Options, c check) (*Finding, error) {
	broken, err := tryOnce(ctx, opts, c)
	if err != nil && ctx.Err() == nil {
		return tryOnce(ctx, opts, c)
	}
	return broken, err
}

func tryOnce(ctx context.Context, opts Options, c check) (*Finding, error) {
	dir, err := os.MkdirTemp("", "rondo-conformance-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	running, stop := context.WithCancel(ctx)
	b := &bench{ctx: running, opts: opts, rule: c.rule, dir: dir, output: text.Tail{Limit: outputShown}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		b.openBus("127.0.0.1:0")
		b.listen()
		c.run(b)
	}()
	<-done
	if b.process != nil {
		_ = b.process.Kill() // TERM would have it finish a role that sleeps for a minute.
	}
	stop()
	if b.exited != nil {
		<-b.exited
	}
	b.nc.Close()
	if b.host != nil {
		b.host.Close()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return b.broken, b.err
}

// broke ends the check, since the worker has broken a rule.
func (b *bench) broke(rule, format string, args ...any) {
	b.broken = &Finding{Rule: rule, Seen: fmt.Sprintf(format, args...), Output: strings.TrimSpace(b.output.String())}
	runtime.Goexit()
}

// must ends the check on an error that is not the worker's.
func (b *bench) must(err error) {
	if err != nil {
		b.err = fmt.Errorf("cannot check the rule %s: %w", b.rule, err)
		runtime.Goexit()
	}
}

func (b *bench) openBus(address string) {
	var err error
	b.host, err = bus.Open(b.ctx, bus.Options{
		Data: b.dir, Listen: address, LazySync: true, Prefix: prefix, Logger: slog.New(slog.DiscardHandler),
	})
	b.must(err)
	b.url, err = bus.EmbeddedURL(b.dir)
	b.must(err)
}

// outage takes the bus away for a while.
func (b *bench) outage(length time.Duration) {
	u, err := url.Parse(b.url)
	b.must(err)
	b.host.Close()
	b.pause(length)
	b.openBus(u.Host)
	b.within(patience, b.nc.IsConnected)
}

// launch starts the worker.
func (b *bench) launch() {
	started := make(chan *os.Process, 1)
	command := program.Command{
		Argv: b.opts.Argv, Dir: b.opts.Dir, Stdout: &b.output, Stderr: &b.output,
		// None of the user's own settings may lead the worker to a real bus.
		Env: slices.Concat(b.opts.Env, []string{
			"RONDO_NATS=" + b.url, "RONDO_PREFIX=" + string(prefix), "RONDO_DATA=" + b.dir,
			"RONDO_CREDS", "RONDO_TLS_CA", "RONDO_TLS_CERT", "RONDO_TLS_KEY",
		}),
		OnStart: func(p *os.Process) { started <- p },
	}
	b.exited = make(chan struct{})
	go func() {
		defer close(b.exited)
		defer close(started)
		exit, err := command.Run(b.ctx)
		if b.exitErr = err; err == nil {
			exit.Stderr = "" // It is shown apart.
			b.exitErr = exit.Err("the worker")
		}
	}()
	if b.process = <-started; b.process == nil {
		<-b.exited
		b.broke("connect", "%v", b.exitErr)
	}
}

// start launches the worker and waits until ready says that it is at work.
func (b *bench) start(ready func() bool) {
	rule := b.rule
	b.rule = "connect"
	b.launch()
	var astray string
	ok := b.within(startPatience, func() bool {
		if ready() {
			return true
		}
		astray = b.tap.strayConsumer()
		return astray != ""
	})
	switch {
	case astray != "":
		b.broke("consumer", "it asked for the consumer %s, not %s.%s", astray, prefix.QueueStream(), consumerName)
	case !ok:
		b.broke("connect", "after %s it was not pulling from the consumer %s of the stream %s", startPatience, consumerName, prefix.QueueStream())
	}
	b.rule = rule
}

// serve starts the worker and sees one step through, so that no later wait has to
// allow for its start.
func (b *bench) serve() {
	b.start(func() bool { return b.consumer() != nil })
	b.offer("hello").finished()
}

func (b *bench) consumer() *jetstream.ConsumerInfo {
	info, err := b.host.ConsumerInfo(b.ctx, consumerName)
	b.must(err)
	return info
}

// delivered counts the deliveries of signals so far.
func (b *bench) delivered() uint64 {
	info := b.consumer()
	if info == nil {
		b.broke("consumer", "it deleted the consumer, which all workers of the role share")
	}
	return info.Delivered.Consumer
}

func (b *bench) gone() bool {
	select {
	case <-b.exited:
		return true
	default:
		return false
	}
}

// within reports whether condition came true in time. Time for which this process
// stood still hardly counts, as the worker may have stood still too.
func (b *bench) within(limit time.Duration, condition func() bool) bool {
	const lastWords = 25 // polls, for what it sent just before it exited
	for sinceExit := 0; limit > 0; {
		began := time.Now()
		if condition() {
			return true
		}
		b.must(b.ctx.Err())
		if b.gone() {
			if sinceExit++; sinceExit > lastWords {
				if b.exitErr == nil {
					b.broke(b.rule, "the worker exited early, with code 0")
				}
				b.broke(b.rule, "%v", b.exitErr)
			}
		}
		time.Sleep(poll)
		limit -= min(time.Since(began), 25*poll)
	}
	return condition()
}

// await blames the rule under test unless condition comes true.
func (b *bench) await(otherwise string, condition func() bool) {
	if !b.within(patience, condition) {
		b.broke(b.rule, "%s (waited %s)", otherwise, patience)
	}
}

func (b *bench) pause(length time.Duration) { b.within(length, func() bool { return false }) }

// ask reports whether a request was answered with a sound envelope.
func (b *bench) ask(rule, subject string, answer schemas.Envelope) bool {
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Second)
	defer cancel()
	began := time.Now()
	msg, err := b.nc.RequestWithContext(ctx, subject, nil)
	if err != nil {
		time.Sleep(4*poll - time.Since(began)) // Nobody listening is answered at once.
		return false
	}
	if err := schemas.Decode(msg.Data, answer); err != nil {
		b.broke(rule, "its answer on %s cannot be read: %v", subject, err)
	}
	return true
}

func (b *bench) queue() jetstream.Stream {
	stream, err := b.js.Stream(b.ctx, prefix.QueueStream())
	b.must(err)
	return stream
}

// limitQueue has the queue refuse messages while it holds n, or never if n is -1.
func (b *bench) limitQueue(n int64) {
	config := b.queue().CachedInfo().Config
	config.MaxMsgs = n
	_, err := b.js.UpdateStream(b.ctx, config)
	b.must(err)
}

func (b *bench) publish(subject string, data []byte) (seq uint64) {
	ack, err := b.js.Publish(b.ctx, subject, data)
	b.must(err)
	return ack.Sequence
}

func (b *bench) encode(e schemas.Envelope) []byte {
	data, err := schemas.Encode(e)
	b.must(err)
	return data
}
