//go:build unix

package killtest

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// halfDone leaves a thread finished, and two with large results recorded and a step
// to go. It stops the worker that it used.
func (s *site) halfDone() *load {
	worker, l := s.startGoWorker("first-worker"), s.newLoad()
	l.follow(l.file(), "0:600000 0:100")
	l.begin(l.file(), "0:600000 -1:100")
	l.begin(l.script(), "0:70000 -1:100")
	testenv.Until(s.t, "the second steps to begin", func() bool { return len(s.ledger()) == 2+2+2*lanes })
	worker.kill(time.Hour)
	return l
}

// goOn finishes a load on the bus that a backup was restored to.
func (l *load) goOn(restored *site) {
	restored.release()
	restored.startGoWorker("second-worker")
	again := restored.newLoad()
	l.mu.Lock()
	for _, f := range l.threads {
		// What was read from the old bus must be on the new one.
		again.threads = append(again.threads, &followed{id: f.id, prompt: f.prompt, seen: f.seen})
		again.following.Go(func() { _, _ = restored.client.Wait(restored.t.Context(), f.id) })
	}
	l.mu.Unlock()
	e := again.finish()
	e.runs, e.faults = append(l.site.ledger(), e.runs...), l.site.faults
	if v := e.judge(restored.t); v.afterKill != 1+lanes || v.large == 0 {
		restored.t.Errorf("%d steps ran again, want only the %d that were open", v.afterKill, 1+lanes)
	}
}

func TestBackupOfTheDataFolder(t *testing.T) {
	t.Parallel()
	old, restored := newSite(t), newSite(t)
	serve := old.onEmbedded()
	l := old.halfDone()
	if code := serve.stop(); code != 0 {
		t.Fatalf("serve exited with %d", code)
	}
	must(t, os.CopyFS(restored.path("data"), os.DirFS(old.path("data"))))
	restored.onEmbedded()
	l.goOn(restored)
}

// The backup is of the embedded bus while it runs, so this is also the move to a cluster.
func TestBackupOfAServer(t *testing.T) {
	t.Parallel()
	tool := testnats.Tool(t, "../..", "nats")
	old, restored := newSite(t), newSite(t)
	nats := func(url string, args ...string) {
		cmd := exec.CommandContext(t.Context(), tool, append([]string{"--timeout", "1m"}, args...)...)
		cmd.Dir, cmd.Env = old.dir, []string{"HOME=" + old.dir, "NATS_URL=" + url}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("nats %s: %v\n%s", args, err, out)
		}
	}
	old.onEmbedded()
	l := old.halfDone()
	url, err := bus.EmbeddedURL(old.path("data"))
	must(t, err)
	cluster := testnats.NewDeployed(t, 3, deployed)
	for _, stream := range []string{"RONDO_REGISTRY", "RONDO_LOG", "RONDO_CONTENT"} {
		nats(url, "backup", "stream", stream, "backup/"+stream)
		nats(cluster.URL(testnats.User("admin")), "backup", "restore", "stream", "backup/"+stream)
	}
	restored.use(cluster)
	restored.startModerator("moderator")
	l.goOn(restored)
}
