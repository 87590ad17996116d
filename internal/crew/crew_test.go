package crew

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEveryFunctionRunsAtOnceAndFewGoroutinesStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // It fails if a goroutine outlives Close.
		c := New()
		var running atomic.Int32
		for range 2 {
			release := make(chan struct{})
			for range 2 * maxIdle {
				c.Go(func() {
					running.Add(1)
					<-release
					running.Add(-1)
				})
			}
			synctest.Wait()
			if running.Load() != 2*maxIdle || c.idle.Load() != 0 {
				t.Errorf("%d run and %d are idle, want %d and 0", running.Load(), c.idle.Load(), 2*maxIdle)
			}
			close(release)
			synctest.Wait()
			if idle := c.idle.Load(); idle < 1 || idle > maxIdle {
				t.Errorf("%d goroutines are kept, want 1 to %d", idle, maxIdle)
			}
		}
		c.Go(func() { running.Add(1) })
		if c.Close(); running.Load() != 1 {
			t.Error("Close did not wait")
		}
	})
}
