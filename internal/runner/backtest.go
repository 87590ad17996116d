package runner

import (
	"context"
	"sync"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// Routes has this process play the roles of w for a backtest, until stop is called. Threads
// with no workspace run in the current folder, so their agents may only read.
func (m *Machine) Routes(ctx context.Context, w client.Workflow) (routes func(workspace bool) (schemas.Route, error), stop func()) {
	var mu sync.Mutex
	runs := map[bool]*Run{}
	routes = func(workspace bool) (schemas.Route, error) {
		mu.Lock()
		defer mu.Unlock()
		if runs[workspace] == nil {
			run, s := new(Run), m.Given
			if !workspace {
				s.Access = "read"
			}
			if err := s.moveHere(w); err != nil {
				return schemas.Route{}, err
			}
			if err := m.open(ctx, run, s, w, fileConcurrency); err != nil {
				return schemas.Route{}, err
			}
			runs[workspace] = run
		}
		return runs[workspace].route(), nil
	}
	return routes, func() {
		mu.Lock()
		defer mu.Unlock()
		for _, run := range runs {
			run.Close()
		}
	}
}
