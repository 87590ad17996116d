package script

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/schemas"
)

const (
	// A batch of inputs ends once it has this many of them, or bytes.
	batchInputs = 512
	batchBytes  = 4 << 20
	// After maxSharedLosses helpers have ended under a script in a row, it gets one
	// to itself. If that ends too, the script is the cause.
	maxSharedLosses = 2
)

// A Sandbox runs scripts with no files, network, clock or randomness, in helper
// processes that it starts when they are needed. It is safe for concurrent use.
type Sandbox struct {
	pool   vm.Pool
	limits vm.Limits
}

// NewSandbox returns a Sandbox, which must be closed.
func NewSandbox() *Sandbox { return &Sandbox{limits: vm.DefaultLimits} }

// Close ends the helper processes. A Run that needs one then returns an error.
func (s *Sandbox) Close() { s.pool.Close() }

// A player brings a script up to the end of a history.
type player struct {
	history
	sandbox *Sandbox
	fetch   fetcher
	position
}

// position is a cache of where the script stands; its zero value is the start.
type position struct {
	machine *vm.Machine
	fed     int
	// checked counts the script's outputs that were found in the log, and
	// pending holds those that follow.
	checked  int
	pending  []vm.Output
	wants    []string
	returned bool
	end      *vm.End
}

func (p *player) reset() {
	if p.machine != nil {
		p.machine.Close()
	}
	p.position = position{}
}

// play feeds the script the inputs that it has not had. It calls check after
// each batch, which takes pending outputs away and reports whether to go on.
func (p *player) play(ctx context.Context, check func() (bool, error)) error {
	if p.start == nil {
		return errors.New("the start of the script's thread has not been observed")
	}
	for losses := 0; ; {
		if more, err := check(); err != nil || !more || p.end != nil || p.fed == len(p.inputs) {
			return err
		}
		batch, err := p.nextBatch(ctx)
		if err != nil {
			return err
		}
		if err = p.feed(ctx, batch, losses >= maxSharedLosses); err == nil {
			continue
		}
		p.reset()
		if !errors.Is(err, vm.ErrLost) {
			return err
		}
		if losses++; losses > maxSharedLosses {
			p.end = &vm.End{Error: fmt.Sprintf("%s: each time that the script runs, %v", p.start.Source.Path, err), Runaway: true}
		}
	}
}

func (p *player) nextBatch(ctx context.Context) ([]vm.Input, error) {
	var batch []vm.Input
	for at, size := p.fed, 0; at < len(p.inputs) && len(batch) < batchInputs && size < batchBytes; at++ {
		in, err := p.inputs[at].fetch(ctx, p.fetch)
		if err != nil {
			return nil, err
		}
		if in.Format1 = at < p.format1Inputs; !in.Format1 {
			in.Refusal = ""
		}
		batch = append(batch, in)
		size += len(in.Text) + len(in.Body)
	}
	return batch, nil
}

func (p *player) feed(ctx context.Context, batch []vm.Input, alone bool) (err error) {
	if p.machine == nil {
		setup := vm.Setup{Limits: p.sandbox.limits, Cwd: p.start.Cwd, Dialect: p.start.Dialect, Holds: p.holds}
		if p.machine, err = p.sandbox.pool.Start(setup, alone); err != nil {
			return err
		}
	}
	reply, err := p.machine.Feed(ctx, batch)
	if err != nil {
		return err
	}
	p.fed += len(batch)
	p.pending, p.wants, p.returned, p.end = append(p.pending, reply.Outputs...), reply.Wants, reply.Returned, reply.End
	if p.end != nil {
		p.machine.Close()
		p.machine = nil
	}
	return nil
}

// dropPending drops the first pending output.
func (p *player) dropPending() {
	p.pending[0] = vm.Output{}
	p.pending = p.pending[1:]
}

func sameText(a, b schemas.Blob) bool {
	if a.Stored() || b.Stored() {
		return a.Hash() == b.Hash()
	}
	return a.Text == b.Text
}

func sameCall(a, b *schemas.Call) bool {
	return a.Role == b.Role && sameText(a.Prompt, b.Prompt) && sameText(a.Schema, b.Schema) && sameText(a.Options, b.Options)
}
