package script

import (
	"context"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/decide/script/internal/vm"
	"github.com/rondo/rondo/schemas"
)

// After maxSharedLosses helpers have ended under a script in a row, it gets one to
// itself. If that ends too, the script is the cause.
const maxSharedLosses = 2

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

// play feeds the script the inputs that it has not had. It calls check after
// each input, which takes pending outputs away and reports whether to go on.
func (r *Run) play(ctx context.Context, check func() (bool, error)) error {
	if r.start == nil {
		return errors.New("the start of the script's thread has not been observed")
	}
	for losses := 0; ; {
		if more, err := check(); err != nil || !more || r.end != nil || r.fed == len(r.inputs) {
			return err
		}
		in, err := r.fetchInput(ctx, r.fed)
		if err != nil {
			return err
		}
		if err = r.feed(ctx, in, losses >= maxSharedLosses); err == nil {
			continue
		}
		r.Close()
		if !errors.Is(err, vm.ErrLost) {
			return err
		}
		if losses++; losses > maxSharedLosses {
			r.end = &vm.End{Error: fmt.Sprintf("%s: each time that the script runs, %v", r.start.Source.Path, err), Runaway: true}
		}
	}
}

func (r *Run) feed(ctx context.Context, in vm.Input, alone bool) (err error) {
	if r.machine == nil {
		setup := vm.Setup{Limits: r.sandbox.limits, Path: r.inputs[0].Path, Cwd: r.start.Cwd, Dialect: r.start.Dialect, Holds: r.holds}
		if r.start.Workspace != nil { // Each call has a copy of its own, on any machine.
			setup.Cwd = "."
		}
		if r.machine, err = r.sandbox.pool.Start(setup, alone); err != nil {
			return err
		}
	}
	reply, err := r.machine.Feed(ctx, in)
	if err != nil {
		return err
	}
	for _, out := range reply.Outputs {
		if out.Call != nil { // Results that the script has not yet been told of are not in its files.
			out.Call.Files = r.inputs[r.fed].files
		}
	}
	r.fed++
	r.pending, r.wants, r.returned, r.end = append(r.pending, reply.Outputs...), reply.Wants, reply.Returned, reply.End
	if r.end != nil {
		r.machine.Close()
		r.machine = nil
	}
	return nil
}

// dropPending drops the first pending output.
func (r *Run) dropPending() {
	r.pending[0] = vm.Output{}
	r.pending = r.pending[1:]
}

func sameText(a, b schemas.Blob) bool { return a == b || a.Hash() == b.Hash() }

func sameCall(a, b *schemas.Call) bool {
	return a.Role == b.Role && sameText(a.Prompt, b.Prompt) && sameText(a.Schema, b.Schema) && sameText(a.Options, b.Options)
}
