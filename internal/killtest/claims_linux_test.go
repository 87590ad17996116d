package killtest

import (
	"testing"
	"time"

	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// A cluster can be without leaders for minutes while its clients stay connected. A step that had just begun cannot
// renew its claim then, and its signal may come again afterwards. A jump of the clocks stands in for that wait.
func TestNewClaimsOutlastAnOutageOfACluster(t *testing.T) {
	if !canShiftClocks {
		t.Skip("skipped: clocks jump only on amd64")
	}
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	cluster, l := s.onCluster(), s.newLoad()
	s.startModerator("moderator")
	for _, language := range append(s.installedSDKs(), "go") {
		worker := s.startWorkerIn(language)
		l.follow(l.file(), "0:100")
		worker.stop()
	}
	claimed := func(thread string) bool {
		claim, err := queue.New(s.bus).Claimed(ctx, thread, 1)
		must(t, err)
		return claim != nil
	}
	must(t, s.bus.Claim(ctx, "rondo.claim.short.1", nil, schemas.LocalClaimTTL))
	for _, server := range cluster {
		must(t, shiftClock(server.Pid(), time.Minute))
	}
	must(t, s.bus.Claim(ctx, "rondo.claim.next.1", nil, time.Second)) // When this one is due, the server looks at all.
	testenv.Until(t, "a claim of 15 s to expire", func() bool { return !claimed("short") })
	for _, r := range s.ledger() {
		if !claimed(r.thread) {
			t.Errorf("the claim of %s has expired", r.life)
		}
	}
}
