package bus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// embeddedName is the server name by which a client knows an embedded bus that
// syncs every write.
const embeddedName = "rondo-embedded"

// A host is the embedded server, in the one process that runs it.
type host struct {
	folder  *folder
	lock    *flock.Flock
	server  *server.Server
	log     *serverLog
	stopped chan struct{}
}

// startHost returns nil and no error if another process is the host.
func startHost(f *folder) (*host, error) {
	h := &host{folder: f, lock: flock.New(f.path(hostLock)), stopped: make(chan struct{})}
	locked, err := h.lock.TryLock()
	if locked {
		if err = h.start(); err != nil {
			h.stop()
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot start the embedded bus in %s: %w", f.opts.Data, storageError(err))
	case !locked:
		return nil, nil
	}
	go h.giveWay()
	return h, nil
}

func (h *host) start() error {
	f := h.folder
	_ = os.Remove(f.path(urlFile)) // That of a host that crashed.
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
	if port != 0 {
		err = h.serve(address, port, token)
	} else if last := h.lastPort(address); last == 0 || h.serve(address, last, token) != nil {
		err = h.serve(address, server.RANDOM_PORT, token)
	}
	if err != nil {
		return err
	}
	bound, _ := h.server.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		address = "127.0.0.1"
	}
	if err := writeFile(f.path(portFile), strconv.Itoa(bound.Port)); err != nil {
		return err
	}
	u := url.URL{Scheme: "nats", User: url.User(token), Host: net.JoinHostPort(address, strconv.Itoa(bound.Port))}
	return writeFile(f.path(urlFile), u.String())
}

func splitAddress(listen string) (string, int, error) {
	address, text, err := net.SplitHostPort(listen)
	port, badPort := strconv.ParseUint(text, 10, 16)
	if err != nil || badPort != nil {
		return "", 0, fmt.Errorf("%w: the address %q is not HOST:PORT", ErrOptions, listen)
	}
	return cmp.Or(address, "0.0.0.0"), int(port), nil
}

// lastPort returns the port of the previous host if it is free, so that a URL
// that was handed out keeps working after a hand-over.
func (h *host) lastPort(address string) int {
	data, _ := os.ReadFile(h.folder.path(portFile))
	port, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	probe, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	if err != nil {
		return 0
	}
	_ = probe.Close()
	return port
}

func (h *host) serve(address string, port int, token string) (err error) {
	f := h.folder
	name := embeddedName
	if f.opts.LazySync {
		name += "-lazy"
	}
	h.server, err = server.NewServer(&server.Options{
		ServerName: name, Host: address, Port: port, Authorization: token,
		NoSigs: true, DisableJetStreamBanner: true,
		JetStream: true, StoreDir: f.path(storeDir), SyncAlways: !f.opts.LazySync,
		// By default the server takes a share of the space that is free at its
		// start as a limit, and then refuses to open what it already holds.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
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

// giveWay hands the bus to a process that insists on hosting it.
func (h *host) giveWay() {
	ticker := time.NewTicker(10 * handOverPoll)
	defer ticker.Stop()
	for {
		select {
		case <-h.stopped:
			return
		case <-ticker.C:
			if h.folder.claimed() {
				h.folder.stepDown(h)
			}
		}
	}
}

func (h *host) shutdown() {
	if h.server != nil {
		h.server.Shutdown()
		h.server.WaitForShutdown()
		h.server = nil
	}
}

func (h *host) stop() {
	close(h.stopped)
	_ = os.Remove(h.folder.path(urlFile))
	h.shutdown()
	_ = h.lock.Unlock()
}

// serverLog passes on what the embedded server has to say. Its warnings are
// mostly about recovery that went well, so they are debug lines here.
type serverLog struct {
	logger *slog.Logger
	fatal  atomic.Pointer[string]
	full   atomic.Pointer[string] // the last complaint about disk space
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, v ...any)  { l.pass(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) { l.pass(fmt.Sprintf(format, v...)) }

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}

func (l *serverLog) pass(line string) {
	if saysFull(line) {
		l.full.Store(&line)
	}
	l.logger.Debug("embedded bus: " + line)
}
