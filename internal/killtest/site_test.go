//go:build unix

package killtest

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/internal/text"
)

// A site is one installation: a folder, a bus, and services that are started again
// when they die.
type site struct {
	t      *testing.T
	dir    string // the working folder of every service
	rondo  string
	url    func(user string) string // of an existing server
	bus    *bus.Bus
	client *client.Client

	mu     sync.Mutex
	faults []fault
}

// A fault is a death of one life of a service, or a time in which it was silent. Life may also
// name the service itself, for all its lives.
type fault struct {
	life     string
	killed   bool
	from, to time.Time
}

func rondo(t *testing.T) string {
	if *rondoFlag != "" {
		return *rondoFlag
	}
	return testnats.Build(t, "github.com/rondo/rondo/cmd/rondo")
}

func newSite(t *testing.T) *site {
	s := &site{t: t, rondo: rondo(t)}
	if *keepFlag != "" {
		must(t, os.MkdirAll(*keepFlag, 0o700))
	}
	var err error
	s.dir, err = os.MkdirTemp(*keepFlag, strings.ReplaceAll(t.Name(), "/", "-")+"-") //nolint:usetesting // It may outlast the test.
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() || *keepFlag != "" {
			t.Logf("the logs and ledgers are kept in %s", s.dir)
		} else {
			must(t, os.RemoveAll(s.dir))
		}
	})
	must(t, os.CopyFS(s.dir, os.DirFS("testdata")))
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, s.path("self")))
	return s
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// connect opens the test's own connection.
func (s *site) connect(url string, replicas int) {
	log, err := os.Create(s.path("test.log"))
	must(s.t, err)
	s.t.Cleanup(func() { _ = log.Close() })
	testenv.Until(s.t, "the streams", func() bool { // Open gives a cluster only seconds.
		s.bus, err = bus.Open(s.t.Context(), bus.Options{URL: url, Replicas: replicas, Prefix: "rondo", Logger: slog.New(slog.NewTextHandler(log, nil))})
		return !errors.Is(err, bus.ErrUnavailable)
	})
	must(s.t, err)
	s.t.Cleanup(s.bus.Close)
	s.client = client.New(s.bus)
}

// The servers have the configuration that is shipped, and so its users.
const deployed = "../../deploy/nats"

func (s *site) onCluster() testnats.Cluster { return s.use(testnats.NewDeployed(s.t, 3, deployed)) }
func (s *site) onServer() testnats.Cluster  { return s.use(testnats.NewDeployed(s.t, 1, deployed)) }

func (s *site) use(cluster testnats.Cluster) testnats.Cluster {
	s.url = func(user string) string { return cluster.URL(testnats.User(user)) }
	s.connect(s.url("moderator"), len(cluster))
	s.t.Cleanup(func() {
		for _, server := range cluster {
			_ = os.WriteFile(s.path(server.Name+".log"), []byte(server.Output()), 0o600)
		}
	})
	return cluster
}

// onEmbedded runs serve. The test is a plain client of its port, so that only a
// process that can be killed ever hosts the bus.
func (s *site) onEmbedded() (serve *service) {
	serve = s.start("serve", s.rondo, "serve", "--listen", "127.0.0.1:"+testnats.FreePort(), "--http", "127.0.0.1:0")
	var url string
	testenv.Until(s.t, "serve to host the bus", func() bool {
		url, _ = bus.EmbeddedURL(s.path("data"))
		return url != ""
	})
	s.connect(url, 0)
	return serve
}

func (s *site) note(f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, f)
	if s.bus != nil {
		s.bus.Logger().Info("struck", "who", f.life, "killed", f.killed, "for", f.to.Sub(f.from), "from", f.from)
	}
}

// A service is a process under a supervisor. Each start is a life with its own name.
type service struct {
	site *site
	gate sync.Mutex // held while no life may begin

	mu      sync.Mutex
	life    string
	process *testnats.Process
	killed  bool
	pause   time.Duration // before the next life
	frozen  time.Time     // until
}

func (s *site) start(name string, argv ...string) *service {
	v, t := &service{site: s}, s.t
	lives, env := 0, []string{"RONDO_DATA=" + s.path("data"), "KILLTEST_SITE=" + s.dir, "XDG_STATE_HOME=" + s.path(name+"-state")}
	if s.url != nil && strings.Contains(name, "worker") {
		env = append(env, "RONDO_NATS="+s.url("worker"))
	} else if s.url != nil {
		env = append(env, "RONDO_NATS="+s.url("moderator"))
	}
	begin := func() (err error) {
		v.gate.Lock()
		defer v.gate.Unlock()
		v.mu.Lock()
		defer v.mu.Unlock()
		lives++
		life := fmt.Sprintf("%s-%d", name, lives)
		p, err := testnats.Start(t, s.dir, s.path(life+".log"), append([]string{"KILLTEST_LIFE=" + life}, env...), argv...)
		if err == nil {
			v.life, v.process, v.killed, v.pause, v.frozen = life, p, false, time.Second, time.Time{}
		}
		return err
	}
	must(t, begin())
	var supervisor sync.WaitGroup
	t.Cleanup(supervisor.Wait)
	supervisor.Go(func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-v.process.Exited():
			}
			v.mu.Lock()
			killed, pause := v.killed, v.pause
			v.mu.Unlock()
			// A service that starts during an outage says so and exits. No other exit is right.
			if out := v.process.Output(); !killed && t.Context().Err() == nil && !saysOutage(out) {
				t.Errorf("%s exited by itself with %d:\n%s", v.life, v.process.Wait(), text.End(out, 2000))
			}
			select {
			case <-t.Context().Done():
				return
			case <-time.After(pause):
			}
			if err := begin(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return v
}

func saysOutage(output string) bool {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	last := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "rondo: ") }); i >= 0 {
		last = lines[i] // The embedded bus may log more as it stops.
	}
	return slices.ContainsFunc([]string{"cannot connect to the bus", bus.ErrUnavailable.Error(), bus.ErrFull.Error(), "first start a moderator"},
		func(words string) bool { return strings.Contains(last, words) })
}

func (v *service) alive() bool {
	select {
	case <-v.process.Exited():
		return false
	default:
		return true
	}
}

// keepDown begins no new life until it is undone.
func (v *service) keepDown() (undo func()) {
	v.gate.Lock()
	return v.gate.Unlock
}

func (v *service) output() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.process.Output()
}

// kill reports whether there was a process to kill.
func (v *service) kill(pause time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.alive() {
		return false
	}
	from := time.Now()
	v.killed, v.pause = true, pause
	v.process.Kill()
	v.site.note(fault{life: v.life, killed: true, from: from, to: time.Now()})
	return true
}

// end ends a service for good with a signal, and returns its exit code.
func (v *service) end(sig syscall.Signal) int { return v.endFor(sig, time.Hour) }

// endFor is end, with a new life after a pause.
func (v *service) endFor(sig syscall.Signal, pause time.Duration) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.killed, v.pause = true, pause
	v.process.Signal(sig)
	return v.process.Wait()
}

func (v *service) stop() int { return v.end(syscall.SIGTERM) }

// signal reports whether there was a process to signal.
func (v *service) signal(sig syscall.Signal) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.process.Signal(sig)
	return v.alive()
}

// freeze reports whether there was a running process to freeze. It returns at once.
func (v *service) freeze(d time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	p, now := v.process, time.Now()
	if !v.alive() || now.Before(v.frozen) {
		return false
	}
	v.frozen = now.Add(d)
	p.Signal(syscall.SIGSTOP)
	time.AfterFunc(d, func() { p.Signal(syscall.SIGCONT) })
	v.site.note(fault{life: v.life, from: now, to: v.frozen})
	return true
}

func (s *site) startModerator(name string) *service { return s.start(name, s.rondo, "moderator") }
func (s *site) startGoWorker(name string) *service  { return s.start(name, s.path("self"), "worker") }

func (s *site) commandWorker() []string {
	return []string{s.rondo, "worker", "relay.yaml", "--agent", "exec:./self role", "--workspace", "git"}
}
