package vm

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/text"
)

var (
	// ErrLost is wrapped by the error for a Machine whose helper ended.
	ErrLost = errors.New("the script engine's process ended")
	// ErrClosed is the error for any use of a closed Pool.
	ErrClosed = errors.New("the script sandbox is closed")
)

// A Pool starts helpers as they are needed. Its zero value is ready for use.
type Pool struct {
	mu      sync.Mutex
	shared  *helper
	helpers map[*os.Process]*helper
	lastID  uint64
	closed  bool
}

type helper struct {
	requests *gob.Encoder
	machines sync.Map // by ID
	ended    chan struct{}
	err      error // set before ended is closed
}

// A Machine is one script in a helper. One goroutine at a time may use it.
type Machine struct {
	helper  *helper
	id      uint64
	setup   *Setup
	replies chan Reply
}

// Start returns a Machine that has had no input. One that is alone has a helper
// to itself, so that nothing else can be the cause of that helper's end.
func (p *Pool) Start(setup Setup, alone bool) (m *Machine, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	h := p.shared
	if h == nil || alone {
		if h, err = p.spawn(); err != nil {
			return nil, fmt.Errorf("starting the script engine's process: %w", err)
		}
		if !alone {
			p.shared = h
		}
	}
	p.lastID++
	m = &Machine{helper: h, id: p.lastID, setup: &setup, replies: make(chan Reply, 1)}
	h.machines.Store(m.id, m)
	return m, nil
}

// Close ends every helper and waits for that.
func (p *Pool) Close() {
	p.mu.Lock()
	helpers := p.helpers
	p.helpers, p.closed = nil, true
	p.mu.Unlock()
	for process, h := range helpers {
		_ = process.Kill()
		<-h.ended
	}
}

// Processes returns the helpers that are running.
func (p *Pool) Processes() []*os.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.helpers))
}

// Feed gives the script its next input, and runs it as far as it can go. After an
// error or an End, the Machine can only be closed.
func (m *Machine) Feed(ctx context.Context, in Input) (Reply, error) {
	// This does not wait for a script, since a helper reads requests while scripts run.
	// It fails only if the helper has ended.
	_ = m.helper.requests.Encode(request{Machine: m.id, Setup: m.setup, Input: in})
	m.setup = nil
	select {
	case reply := <-m.replies:
		return reply, nil
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	case <-m.helper.ended:
		if len(m.replies) > 0 { // A helper that cannot stop a script says so, and then exits.
			return <-m.replies, nil
		}
		return Reply{}, m.helper.err
	}
}

// Close frees the Machine, and stops its script if that is running.
func (m *Machine) Close() {
	m.helper.machines.Delete(m.id)
	_ = m.helper.requests.Encode(request{Machine: m.id, Close: true})
}

func (p *Pool) spawn() (*helper, error) {
	path, err := disk.Executable()
	if err != nil {
		return nil, err
	}
	stderr := &text.Tail{Limit: 64 << 10}
	cmd := &exec.Cmd{
		Path: path, Args: []string{"rondo-script-engine"}, Env: append(os.Environ(), marker+"=1", "TZ=UTC"),
		Stderr: stderr, SysProcAttr: ownGroup(), WaitDelay: time.Second,
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &helper{requests: gob.NewEncoder(stdin), ended: make(chan struct{})}
	if p.helpers == nil {
		p.helpers = map[*os.Process]*helper{}
	}
	p.helpers[cmd.Process] = h
	go func() {
		started := h.read(bufio.NewReader(stdout))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		firstLine, _, _ := strings.Cut(stderr.String(), "\n")
		how := strings.TrimSpace(fmt.Sprintf("%v %.200s", cmd.ProcessState, firstLine))

		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case p.closed:
			h.err = ErrClosed
		case !started && cmd.ProcessState.Exited(): // No script can be to blame.
			h.err = fmt.Errorf("the script engine's process did not start: %s", how)
		default:
			h.err = fmt.Errorf("%w (%s)", ErrLost, how)
		}
		if p.shared == h {
			p.shared = nil
		}
		delete(p.helpers, cmd.Process)
		close(h.ended)
	}()
	return h, nil
}

// read hands out replies until the helper ends, and reports whether it began.
func (h *helper) read(stdout *bufio.Reader) bool {
	// The init of another package may have printed something first.
	for line := ""; line != greeting; {
		var err error
		if line, err = stdout.ReadString('\n'); err != nil {
			return false
		}
	}
	for dec := gob.NewDecoder(stdout); ; {
		var res response
		if dec.Decode(&res) != nil {
			return true
		}
		if m, open := h.machines.Load(res.Machine); open {
			m.(*Machine).replies <- res.Reply
		}
	}
}
