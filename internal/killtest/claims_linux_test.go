package killtest

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// A cluster can be without leaders for minutes while its clients stay connected. Steps that had just begun
// cannot renew their claims then, and their signals may come again. A jump of the clocks stands in for that wait.
func TestNewClaimsOutlastAnOutageOfACluster(t *testing.T) {
	if !canShiftClocks {
		t.Skip("skipped: clocks jump only on amd64")
	}
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	cluster := s.onCluster()
	l, _ := s.holdSteps()
	must(t, s.bus.Claim(ctx, "rondo.claim.probe.1", nil, schemas.ClaimTTL))
	for _, server := range cluster {
		must(t, shiftClock(server.Pid(), time.Minute))
	}
	must(t, s.bus.Claim(ctx, "rondo.claim.probe.2", nil, time.Second)) // When this one is due, the server looks at all.
	testenv.Until(t, "a claim of 15 s to expire", func() bool {
		claim, err := queue.New(s.bus).Claimed(ctx, "probe", 1)
		return err == nil && claim == nil
	})
	for range 5 { // A step's own worker may take some of the copies.
		for _, r := range s.ledger() {
			s.signalLate(r.thread)
		}
		testenv.Until(t, "the copies to be taken", func() bool {
			signals, err := s.bus.Subjects(ctx, "RONDO_QUEUE", "rondo.signal.>")
			return err == nil && len(signals) == 0
		})
	}
	s.release()
	l.wantOnce()
}
