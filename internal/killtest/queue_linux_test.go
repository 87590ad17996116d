package killtest

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// A power cut just after the queue has run empty can leave it with no server that will lead it.
func TestFaultsOfAnEmptyQueue(t *testing.T) {
	if *faultsFlag < longRun {
		t.Skipf("skipped: it takes a minute, so give -faults %d or more", longRun)
	}
	if !isolate(t) {
		return
	}
	st := &storm{lab: newLab(t)}
	st.onCluster()
	threads := st.newLoad()
	threads.begin(threads.file(), "0:100 0:100")
	testenv.Until(t, "a signal to wait", func() bool {
		signals, _ := st.bus.Subjects(t.Context(), "RONDO_QUEUE", "rondo.signal.>")
		return len(signals) > 0
	})
	// A server most often takes a snapshot as it stops. One that it takes while it runs comes with no index.db.
	for _, h := range slices.Repeat(st.servers, 2) {
		h.services[0].endFor(syscall.SIGTERM, 0)
		st.awaitBus()
		must(t, os.RemoveAll(st.path(h.name+"/store/jetstream/RONDO/streams/RONDO_QUEUE/msgs/index.db")))
	}
	st.startAlone("worker", st.path("self"), "worker")
	threads.following.Wait()
	st.awaitBus() // Its synced write makes the deletion of the block last.
	must(t, st.cutPower(0, st.servers...))
	st.moderators[0].end(syscall.SIGKILL)
	st.moderators[1].kill(0) // It starts again with the queue as it is.
	threads.begin(threads.file(), "0:100 0:100")
	st.awaitBus()
	threads.finish().judge(t)
	if !strings.Contains(st.moderators[1].output(), "elects no leader") {
		t.Log("the servers elected a leader by themselves, so the repair was not tested")
	}
}
