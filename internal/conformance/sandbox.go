package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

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
	// quiet is the wait for what must not happen. A slow machine can only make that pass.
	quiet = 1500 * time.Millisecond
	poll  = 20 * time.Millisecond
)

var (
	queueToken, roleToken = schemas.Escape(Workflow), schemas.Escape(Role)
	consumerName          = schemas.RoleConsumer(queueToken, roleToken)
)

// A sandbox is one scratch bus and one copy of the worker. Like a testing.T, it ends
// the goroutine of its check at the first fault.
type sandbox struct {
	ctx     context.Context
	rule    string // the rule that is blamed for a fault
	finding Finding
	err     error // a fault that is not the worker's

	dir, url string
	host     *bus.Bus
	nc       *nats.Conn // hears the worker, and not itself
	js       jetstream.JetStream
	tap      chan *nats.Msg
	heard    []*nats.Msg

	process *os.Process
	output  text.Tail
	exited  context.Context // done when the worker has exited
	exitErr error
}

// check tries one rule on a new copy of the worker.
func check(ctx context.Context, opts Options, r rule) (Finding, error) {
	dir, err := os.MkdirTemp("", "rondo-conformance-")
	if err != nil {
		return Finding{}, err
	}
	defer os.RemoveAll(dir)
	s := &sandbox{ctx: ctx, rule: "connect", dir: dir, output: text.Tail{Limit: 1 << 10}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.openBus("127.0.0.1:0")
		defer func() { s.host.Close() }()
		s.listen()
		defer s.nc.Close()
		s.launch(opts)
		defer func() {
			_ = s.process.Kill() // TERM would have it finish a role that sleeps for minutes.
			<-s.exited.Done()
		}()
		s.awaitConsumer()
		s.rule = r.name
		r.check(s)
		s.finding = Finding{Rule: s.rule, Status: Passed}
	}()
	<-done
	return s.finding, cmp.Or(context.Cause(ctx), s.err)
}

// broke ends the check, since the worker has broken a rule.
func (s *sandbox) broke(rule, format string, args ...any) {
	s.finding = Finding{Rule: rule, Status: Broken, Seen: fmt.Sprintf(format, args...), Output: strings.TrimSpace(s.output.String())}
	runtime.Goexit()
}

// expect blames the rule under test unless ok.
func (s *sandbox) expect(ok bool, format string, args ...any) {
	if !ok {
		s.broke(s.rule, format, args...)
	}
}

// must ends the check on an error that is not the worker's.
func (s *sandbox) must(err error) {
	if err != nil {
		s.err = fmt.Errorf("cannot check the rule %s: %w", s.rule, err)
		runtime.Goexit()
	}
}

func (s *sandbox) openBus(address string) {
	host, err := bus.Open(s.ctx, bus.Options{Data: s.dir, Listen: address, LazySync: true, Prefix: prefix, Logger: slog.New(slog.DiscardHandler)})
	s.must(err)
	s.host = host
	s.url, err = bus.EmbeddedURL(s.dir)
	s.must(err)
}

func (s *sandbox) launch(opts Options) {
	started := make(chan *os.Process, 1)
	command := program.Command{
		Argv: opts.Argv, Stdout: &s.output, Stderr: &s.output,
		// None of the user's own settings may lead the worker to a real bus.
		Env: slices.Concat(opts.Env, []string{
			"RONDO_NATS=" + s.url, "RONDO_PREFIX=" + string(prefix), "RONDO_DATA=" + s.dir,
			"RONDO_CREDS", "RONDO_TLS_CA", "RONDO_TLS_CERT", "RONDO_TLS_KEY",
		}),
		OnStart: func(p *os.Process) { started <- p },
	}
	exited, onExit := context.WithCancel(context.Background())
	s.exited = exited
	go func() {
		defer close(started)
		defer onExit()
		exit, err := command.Run(s.ctx)
		if s.exitErr = err; err == nil {
			exit.Stderr = "" // It is shown apart.
			s.exitErr = exit.Err("the worker")
		}
	}()
	if s.process = <-started; s.process == nil {
		s.broke(s.rule, "%v", s.exitErr)
	}
}

func (s *sandbox) awaitConsumer() {
	var names []string
	created := s.within(startPatience, func() bool {
		var err error
		names, err = s.host.Consumers(s.ctx)
		s.must(err)
		return len(names) > 0
	})
	s.expect(created, "after %s it had created no consumer of the stream %s", startPatience, prefix.QueueStream())
	if !slices.Contains(names, consumerName) {
		s.broke("consumer", "it created the consumer %s, not %s", names[0], consumerName)
	}
}

func (s *sandbox) consumer() *jetstream.ConsumerInfo {
	info, err := s.host.ConsumerInfo(s.ctx, consumerName)
	if s.must(err); info == nil {
		s.broke("consumer", "it deleted the consumer, which all workers of the role share")
	}
	return info
}

// within reports whether condition came true in time. Time for which this process
// stood still hardly counts, as the worker may have stood still too.
func (s *sandbox) within(limit time.Duration, condition func() bool) bool {
	const pollsAfterExit = 25 // for what it sent just before
	for sinceExit := 0; limit > 0; {
		began := time.Now()
		if condition() {
			return true
		}
		s.must(s.ctx.Err())
		if s.exited.Err() != nil {
			sinceExit++
			s.expect(sinceExit < pollsAfterExit, "%v", cmp.Or(s.exitErr, errors.New("the worker exited early, with code 0")))
		}
		time.Sleep(poll)
		limit -= min(time.Since(began), 25*poll)
	}
	return condition()
}

// await blames the rule under test unless condition comes true.
func (s *sandbox) await(otherwise string, condition func() bool) {
	s.expect(s.within(patience, condition), "%s (waited %s)", otherwise, patience)
}

func (s *sandbox) pause(length time.Duration) { s.within(length, func() bool { return false }) }

// ask reports whether a request was answered with a sound envelope.
func (s *sandbox) ask(subject string, answer schemas.Envelope) bool {
	msg, err := s.nc.Request(subject, nil, 2*time.Second)
	if err == nil {
		err := schemas.Decode(msg.Data, answer)
		s.expect(err == nil, "its answer on %s cannot be read: %v", subject, err)
	}
	return err == nil
}

func (s *sandbox) queue() jetstream.Stream {
	stream, err := s.js.Stream(s.ctx, prefix.QueueStream())
	s.must(err)
	return stream
}

// limitQueue has the queue refuse what is beyond a number of messages or a message's size. -1 is no limit.
func (s *sandbox) limitQueue(messages int64, size int32) {
	config := s.queue().CachedInfo().Config
	config.MaxMsgs, config.MaxMsgSize = messages, size
	_, err := s.js.UpdateStream(s.ctx, config)
	s.must(err)
}

func (s *sandbox) publish(subject string, data []byte) (seq uint64) {
	ack, err := s.js.Publish(s.ctx, subject, data)
	s.must(err)
	return ack.Sequence
}

// encode returns an envelope with some fields replaced, added or, if nil, removed.
func (s *sandbox) encode(e schemas.Envelope, changes fields) []byte {
	data, err := schemas.Encode(e)
	var all fields
	s.must(errors.Join(err, msgpack.Unmarshal(data, &all)))
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	data, err = msgpack.Marshal(all)
	s.must(err)
	return data
}
