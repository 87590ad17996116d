package killtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// oldRelease is the last commit that wrote format 1.
const oldRelease = "10d8fd6"

func buildOldRelease(t *testing.T) string {
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git -C ../.. archive -o "$1/source.tar" "$2"; cd "$1"; tar xf source.tar; go build -buildvcs=false ./cmd/rondo`, "sh", dir, oldRelease)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s, which must be in this clone's history: %v\n%s", oldRelease, err, out)
	}
	return filepath.Join(dir, "rondo")
}

// testUpgrades stops all processes of the old release with threads in flight, and starts this one's.
func testUpgrades(t *testing.T) {
	if *upgradesFlag == 0 {
		t.Skip("skipped: building the old release takes minutes, so give -upgrades")
	}
	t.Parallel()
	old := *oldFlag
	if old == "" {
		old = buildOldRelease(t)
	}
	dealt, checked := map[string]int{}, map[string]int{}
	var mu sync.Mutex
	t.Cleanup(func() { t.Logf("\n%s\n%s", table("Faults", dealt), table("Checked", checked)) })
	for n := range uint64(*upgradesFlag) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			onServer, killed := n%2 == 1, n%4 >= 2
			t.Parallel()
			v := upgrade(newSite(t), old, rand.New(rand.NewPCG(*seedFlag, n)), onServer, killed)
			mu.Lock()
			defer mu.Unlock()
			for name, count := range v.counts() {
				checked[name] += count
			}
			dealt[fmt.Sprintf("upgrade: %s, after %s", map[bool]string{true: "a NATS server", false: "a data folder"}[onServer],
				map[bool]string{true: "kill -9", false: "SIGTERM"}[killed])]++
		})
	}
}

func upgrade(s *site, old string, random *rand.Rand, onServer, killed bool) verdict {
	t, first := s.t, []string{old, "serve", "--listen", "127.0.0.1:" + testnats.FreePort(), "--http", "127.0.0.1:0"}
	file, err := os.ReadFile(s.path("relay.yaml"))
	must(t, err)
	must(t, os.WriteFile(s.path("relay.yaml"), []byte(strings.ReplaceAll(string(file), "${dir}", ".")), 0o600))
	env := "RONDO_DATA=" + s.path("data")
	if onServer {
		server := testnats.NewDeployed(t, 1, deployed)
		s.url = func(user string) string { return server.URL(testnats.User(user)) }
		first, env = []string{old, "moderator"}, "RONDO_NATS="+s.url("moderator")
	}
	services := []*service{s.start("old-moderator", first...)}
	testenv.Until(t, "the old moderator", func() bool { return strings.Contains(services[0].output(), "ready") })

	var threads []*followed
	for n := range 8 {
		name := []string{"relay.yaml", "lanes.js"}[n%2]
		// The last leg lasts, so each thread is in flight at the upgrade, whichever step it has reached.
		f := &followed{prompt: strings.Replace(plan(random, n%2 == 1), "\n", " 4000:100\n", 1)}
		start := exec.Command(old, "start", name, f.prompt)
		start.Dir, start.Env = s.dir, []string{env, "HOME=" + s.dir}
		id, err := start.Output()
		must(t, err)
		f.id, threads = strings.TrimSpace(string(id)), append(threads, f)
	}
	worker := s.start("old-worker", old, "worker", "relay.yaml", "--agent", "exec:./self role")
	runs := 1 + random.IntN(30)
	testenv.Until(t, "the old worker to run steps", func() bool { return len(s.ledger()) >= runs })
	var stopping sync.WaitGroup
	for _, v := range append(services, worker) {
		if killed {
			v.kill(time.Hour)
		} else {
			stopping.Go(func() { v.stop() })
		}
	}
	stopping.Wait()
	before := len(s.ledger())

	if onServer {
		s.connect(s.url("moderator"), 0)
		s.startModerator("moderator")
	} else {
		s.onEmbedded()
	}
	s.start("worker", s.commandWorker()...)
	l := s.newLoad()
	for _, f := range threads {
		l.add(f)
		l.following.Go(func() { l.watch(f, nil) })
	}
	e := l.finish()
	if len(e.runs) == before {
		t.Errorf("all %d runs came before the upgrade", before)
	}
	return e.judge(t)
}
