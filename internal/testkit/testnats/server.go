//go:build unix

package testnats

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// JetStream is the configuration that loses no acknowledged write.
const JetStream = "jetstream { store_dir: store, sync_interval: always }\n"

// A Server is a nats-server process that can be started again on the same ports
// and files.
type Server struct {
	*Process
	// Addr is the HOST:PORT for clients, and Monitor the URL of the monitoring port.
	Name, Addr, Monitor string
	// Dir is its working folder, which holds nats.conf.
	Dir string
	// Env and Flags are for the next Start.
	Env, Flags []string

	t       testing.TB
	program string
}

// New runs a single server with the given configuration, in which addresses are
// overridden.
func New(t testing.TB, config string) *Server {
	t.Helper()
	s := Prepare(t, 1, config)[0]
	s.Start()
	return s
}

// A Cluster is servers that are routed to each other.
type Cluster []*Server

// NewCluster runs n servers, and waits until they have a leader.
func NewCluster(t testing.TB, n int, config string) Cluster {
	t.Helper()
	c := Prepare(t, n, config)
	c.Start()
	testenv.Until(t, "the cluster to form", c.Healthy)
	return c
}

// Prepare lays out n servers, and starts none. More than one are a cluster.
func Prepare(t testing.TB, n int, config string) Cluster {
	t.Helper()
	program := Build(t, "github.com/nats-io/nats-server/v2")
	var c Cluster
	var routes []string
	for i := range n {
		port, monitor := FreePort(), FreePort()
		s := &Server{
			Name: fmt.Sprintf("nats-%d", i+1), Addr: "127.0.0.1:" + port, Monitor: "http://127.0.0.1:" + monitor,
			Dir: t.TempDir(), t: t, program: program,
		}
		s.Flags = []string{"-c", "nats.conf", "-n", s.Name, "-a", "127.0.0.1", "-p", port, "-m", monitor}
		if err := os.WriteFile(filepath.Join(s.Dir, "nats.conf"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		c, routes = append(c, s), append(routes, "nats://127.0.0.1:"+FreePort())
	}
	for i := 0; n > 1 && i < n; i++ {
		c[i].Flags = append(c[i].Flags, "--cluster_name", "rondo", "--cluster", routes[i], "--routes", strings.Join(routes, ","))
	}
	return c
}

var portsGiven sync.Map

// FreePort returns a port below those that the system gives to clients, so that
// none of those takes it while its server is down.
func FreePort() string {
	for {
		port := strconv.Itoa(10000 + rand.IntN(22000))
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if probe, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = probe.Close()
			return port
		}
	}
}

// Start runs the server, and waits until it takes clients.
func (s *Server) Start() {
	s.t.Helper()
	Cluster{s}.Start()
}

// Start runs all the servers, and waits until they take clients.
func (c Cluster) Start() {
	t := c[0].t
	t.Helper()
	for _, s := range c {
		p, err := Start(t, s.Dir, filepath.Join(s.Dir, "nats.log"), s.Env, slices.Concat([]string{s.program}, s.Flags)...)
		if err != nil {
			t.Fatal(err)
		}
		s.Process = p
	}
	for _, s := range c {
		testenv.Until(t, s.Name+" to listen", func() bool {
			select {
			case <-s.Exited():
				t.Fatalf("%s exited:\n%s", s.Name, s.Output())
			default:
			}
			conn, err := net.Dial("tcp", s.Addr)
			if err == nil {
				_ = conn.Close()
			}
			return err == nil
		})
	}
}

// Kill kills all the servers.
func (c Cluster) Kill() {
	for _, s := range c {
		s.Kill()
	}
}

// URL returns the server's URL, with a token or USER:PASSWORD unless that is empty.
func (s *Server) URL(credentials string) string {
	if credentials != "" {
		credentials += "@"
	}
	return "nats://" + credentials + s.Addr
}

// URL returns those of all the servers, with commas between.
func (c Cluster) URL(credentials string) string {
	var urls []string
	for _, s := range c {
		urls = append(urls, s.URL(credentials))
	}
	return strings.Join(urls, ",")
}

func (s *Server) ask(endpoint string, answer any) bool {
	resp, err := (&http.Client{Timeout: 2 * time.Second}).Get(s.Monitor + endpoint)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(answer) == nil && resp.StatusCode == http.StatusOK
}

// Healthy reports whether every server is up and has caught up.
func (c Cluster) Healthy() bool {
	return !slices.ContainsFunc(c, func(s *Server) bool { return !s.ask("/healthz", new(struct{})) })
}

// Leader returns the server that takes itself for a stream's leader, or nil.
func (c Cluster) Leader(stream string) *Server {
	for _, s := range c {
		var answer struct {
			Accounts []struct {
				Streams []struct {
					Name    string
					Cluster struct{ Leader string }
				} `json:"stream_detail"`
			} `json:"account_details"`
		}
		s.ask("/jsz?accounts=true&streams=true", &answer)
		for _, account := range answer.Accounts {
			for _, found := range account.Streams {
				if found.Name == stream && found.Cluster.Leader == s.Name {
					return s
				}
			}
		}
	}
	return nil
}
