package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The embedded server's name says how it is set up. Any client may be the one that creates
// a stream, so the settings that depend on the server follow from this name.
const (
	embeddedName = "rondo-embedded"
	lazyMark     = "-lazy"   // it does not sync every write
	remoteMark   = "-remote" // it listens beyond loopback
)

// restartPause is how long the embedded server stays as it is after its disk refused a write.
const restartPause = 2 * time.Second

// stuckAfter is how long a server whose disk refused a write may take to stop.
const stuckAfter = 20 * time.Second

// tlsFirstWait is how long the server waits for a client to begin with TLS.
const tlsFirstWait = 200 * time.Millisecond

// A host is the embedded server, in the one process that runs it.
type host struct {
	folder  *folder
	lock    *flock.Flock
	server  *server.Server
	log     *serverLog
	stopped chan struct{}

	conn         *nats.Conn // the host's own, within the process
	restarts     chan *nats.Msg
	manifestKept sync.WaitGroup
}

// startHost returns nil and no error if another process is the host.
func startHost(f *folder) (*host, error) {
	h := &host{folder: f, lock: flock.New(f.path(hostLock)), stopped: make(chan struct{}), restarts: make(chan *nats.Msg, 64)}
	locked, err := h.lock.TryLock()
	if locked {
		if err = h.start(); err != nil {
			h.stop()
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot start the embedded bus in %s: %w", f.opts.Data, roomError(err))
	case !locked:
		return nil, nil
	}
	go h.supervise()
	return h, nil
}

func (h *host) start() error {
	f := h.folder
	_ = os.Rename(f.path(urlFile), f.path(crashFile)) // It is there only after a crash.
	_, err := os.Stat(f.path(crashFile))
	crashed := err == nil
	token, err := f.makeToken()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.path(storeDir), 0o700); err != nil {
		return err
	}
	address, port, err := splitAddress(cmp.Or(f.opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	if crashed || !recheckFolder(f) {
		if err := salvageFolder(f, crashed); err != nil {
			return err
		}
		_ = os.Remove(f.path(crashFile)) // If it stays, the next host checks again.
	}
	if port != 0 {
		err = h.serve(address, port, token)
	} else {
		err = h.serveAgain(address, token)
	}
	if err == nil {
		err = h.listen(token)
	}
	if err != nil {
		return err
	}
	bound, _ := h.server.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		address = "127.0.0.1"
	}
	if err := writeFile(f.path(portFile), fmt.Appendln(nil, bound.Port), false); err != nil {
		return err
	}
	u := url.URL{Scheme: "nats", User: url.User(token), Host: net.JoinHostPort(address, strconv.Itoa(bound.Port))}
	if f.opts.ListenTLS != nil {
		u.Scheme = "tls"
	}
	return writeFile(f.path(urlFile), fmt.Appendln(nil, u.String()), false)
}

// listen connects the host to its server, and keeps the manifest until that stops.
func (h *host) listen(token string) (err error) {
	changes := make(chan *nats.Msg, 1<<16)
	h.conn, err = nats.Connect("", nats.InProcessServer(h.server), nats.Token(token), nats.NoReconnect(),
		nats.Timeout(hostPatience), nats.ClosedHandler(func(*nats.Conn) { close(changes) }))
	if err != nil {
		return err
	}
	h.manifestKept.Go(func() { keepManifest(h.folder.path(manifestFile), changes, h.onDisk) })
	_, err = h.conn.ChanSubscribe(restartSubject, h.restarts)
	for _, subject := range manifestSubjects {
		if err == nil {
			_, err = h.conn.ChanSubscribe(subject, changes)
		}
	}
	return cmp.Or(err, h.conn.Flush())
}

// onDisk reports whether the atomic batch with a message has been written. The server
// answers no get while it writes a batch, and logs a failure before it does.
func (h *host) onDisk(stream string, seq uint64) bool {
	msg, err := h.conn.Request(fmt.Sprintf(server.JSDirectMsgGetT, stream), fmt.Appendf(nil, `{"seq":%d}`, seq), hostPatience)
	return err == nil && status(msg) == "" && h.log.writeFault.Load() == nil
}

func splitAddress(listen string) (string, int, error) {
	address, text, err := net.SplitHostPort(listen)
	port, badPort := strconv.ParseUint(text, 10, 16)
	if err != nil || badPort != nil {
		return "", 0, fmt.Errorf("%w: the address %q is not HOST:PORT", ErrOptions, listen)
	}
	return cmp.Or(address, "0.0.0.0"), int(port), nil
}

// serveAgain prefers the port of the previous host, so that a URL that was handed out
// keeps working after a hand-over.
func (h *host) serveAgain(address, token string) error {
	data, _ := os.ReadFile(h.folder.path(portFile))
	if last, _ := strconv.Atoi(strings.TrimSpace(string(data))); last > 0 && h.serve(address, last, token) == nil {
		return nil
	}
	return h.serve(address, server.RANDOM_PORT, token)
}

func (h *host) serve(address string, port int, token string) (err error) {
	f := h.folder
	name := embeddedName
	if f.opts.LazySync {
		name += lazyMark
	}
	if f.opts.Listen != "" && !isLoopback(f.opts.Listen) {
		name += remoteMark
	}
	h.server, err = server.NewServer(&server.Options{
		ServerName: name, Host: address, Port: port, Authorization: token,
		// Processes that share the folder begin with TLS; other clients wait for the server to speak.
		TLSConfig: f.opts.ListenTLS, TLSHandshakeFirst: f.opts.ListenTLS != nil, TLSHandshakeFirstFallback: tlsFirstWait,
		NoSigs: true, DisableJetStreamBanner: true,
		JetStream: true, StoreDir: f.path(storeDir), SyncAlways: !f.opts.LazySync,
		// A stream that does not wait for the disk reports a failed write only when it next syncs.
		SyncInterval: 3 * time.Second,
		// By default the server takes a share of the space that is free at its
		// start as a limit, and then refuses to open what it already holds.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		JetStreamLimits: server.JSLimitOpts{DefaultMaxConsumers: -1},
	})
	if err != nil {
		return err
	}
	h.log = &serverLog{logger: f.opts.Logger}
	h.server.SetLogger(h.log, false, false)
	h.server.Start()
	for h.log.fatal.Load() == nil && h.server.Running() {
		if h.server.Addr() != nil {
			return nil
		}
		time.Sleep(time.Millisecond) // ReadyForConnections polls every 25 ms, and cannot see a failure.
	}
	h.shutdown()
	return errors.New(*cmp.Or(h.log.fatal.Load(), new("the server stopped")))
}

// supervise stops the server for a process that insists on hosting it or asks for a
// restart, and after a write that failed, since the stream then takes no more until it is
// opened again. Whichever process reconnects first starts the next server.
func (h *host) supervise() {
	defer h.folder.stepDown(h)
	ticker := time.NewTicker(10 * handOverPoll)
	defer ticker.Stop()
	for !h.folder.claimed() {
		select {
		case <-h.stopped:
			return
		case <-h.restarts:
			return
		case <-ticker.C:
		}
		if report := h.log.writeFault.Load(); report != nil {
			_ = h.conn.Publish(diskFaultSubject, []byte(*report)) // It fails only if the server has stopped.
			time.Sleep(restartPause)
			return
		}
	}
}

func (h *host) shutdown() {
	if h.server != nil {
		if report := h.log.writeFault.Load(); report != nil {
			// The server deadlocks if the disk refuses a write during a purge (nats-server 2.15.3, PurgeEx). It
			// may yet write to the folder, so only the end of this process lets another server have that.
			defer time.AfterFunc(stuckAfter, func() {
				fmt.Fprintf(os.Stderr, "rondo: the embedded bus hangs, so this process exits; start it again: %v\n", diskError(*report))
				os.Exit(1)
			}).Stop()
		}
		h.server.Shutdown()
		h.server.WaitForShutdown()
		h.server = nil
	}
}

func (h *host) stop() {
	close(h.stopped)
	h.shutdown()
	h.manifestKept.Wait()
	if h.log != nil && h.log.writeFault.Load() != nil {
		shrinkQueues(h.folder)
		removeSummaries(h.folder)
	}
	_ = os.Remove(h.folder.path(urlFile))
	_ = h.lock.Unlock()
}

// serverLog passes on the embedded server's warnings and errors.
type serverLog struct {
	logger            *slog.Logger
	fatal, writeFault atomic.Pointer[string]
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, v ...any) { l.pass(slog.LevelWarn, fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) {
	l.pass(slog.LevelError, fmt.Sprintf(format, v...))
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}

// writeFaultPattern matches the lines with which the server gives up on a stream, or on all.
var writeFaultPattern = regexp.MustCompile(`(?i)critical write error|will be disabled|disabling JetStream`)

func (l *serverLog) pass(level slog.Level, line string) {
	if writeFaultPattern.MatchString(line) {
		l.writeFault.CompareAndSwap(nil, &line)
	}
	if strings.Contains(line, "TTL state is outdated") { // It is so after every crash, and is rebuilt.
		level = slog.LevelDebug
	}
	l.logger.Log(context.Background(), level, "embedded bus: "+line)
}
