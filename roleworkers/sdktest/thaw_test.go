//go:build unix

package sdktest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

func TestAThawedWorkerDoesNotStartAClosedStep(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		var worker atomic.Pointer[testnats.Process]
		var frozen atomic.Bool
		address := s.relay(func(sent []byte) {
			if bytes.Contains(sent, []byte("_CONTENT ")) && !frozen.Load() {
				worker.Load().Signal(syscall.SIGSTOP)
				frozen.Store(true)
			}
		})
		worker.Store(s.worker(k.roles, "RONDO_NATS="+address))
		id := s.start("block", "", strings.Repeat("x", schemas.MaxInline+1))
		testenv.Until(t, "the worker to fetch the prompt", frozen.Load)
		check(t, s.client.Cancel(t.Context(), id))
		worker.Load().Signal(syscall.SIGCONT)
		s.unblock(id)
		worker.Load().Signal(syscall.SIGTERM)
		exits(t, worker.Load(), 0)
		if _, err := os.Stat(filepath.Join(s.dir, id+".runs")); err == nil {
			t.Error("the role ran")
		}
	})
}

// relay returns a URL of the bus by which all that a client sends is first shown to see.
func (s *site) relay(see func(sent []byte)) string {
	u := must(url.Parse(must(bus.EmbeddedURL(s.opts.Data))))
	listener, target := must(net.Listen("tcp", "127.0.0.1:0")), u.Host
	s.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer from.Close()
				to, err := net.Dial("tcp", target)
				if err != nil {
					return
				}
				defer to.Close()
				go func() { _, _ = io.Copy(from, to) }()
				_, _ = io.Copy(to, io.TeeReader(from, onlooker(see)))
			}()
		}
	}()
	u.Host = listener.Addr().String()
	return u.String()
}

type onlooker func([]byte)

func (see onlooker) Write(data []byte) (int, error) {
	see(data)
	return len(data), nil
}
