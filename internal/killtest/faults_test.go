//go:build unix

package killtest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

func TestFaults(t *testing.T) {
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		c := &clusterFaults{site: s, cluster: s.onCluster()}
		st := newStorm(s)
		st.moderators = append(st.moderators, s.startModerator("moderator-b"), s.start("go-moderator-b", s.path("self"), "moderator"))
		st.add(1, "kill the leader", c.killLeader)
		st.add(1, "freeze the leader", c.freezeLeader)
		st.add(1, "restart the cluster", c.restart)
		st.tend = c.tend
		st.run()
	})
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		serve := s.onEmbedded()
		st := newStorm(s)
		// Until serve is back one of the others hosts the bus, and they are killed too.
		st.add(8, "kill serve", func(random *rand.Rand) bool {
			from, pause := time.Now(), between(random, 0, 3*time.Second)
			s.note(fault{life: theBus, from: from, to: from.Add(pause)})
			return serve.kill(pause)
		})
		st.run()
	})
}

// A storm deals faults from a deck that is shuffled whenever it runs out. The first
// hand is one of each kind, so that a short run has them all too.
type storm struct {
	site                *site
	workers, moderators []*service
	deck                []blow
	// tend moves a fault of the bus along, and reports whether the bus is whole.
	tend func() bool
}

type blow struct {
	name string
	// deal reports whether the fault could be made just now.
	deal func(*rand.Rand) bool
}

func newStorm(s *site) *storm {
	st := &storm{site: s, tend: func() bool { return true }}
	st.moderators = []*service{s.startModerator("moderator-a"), s.start("go-moderator-a", s.path("self"), "moderator")}
	st.workers = append(s.startSDKWorkers(), s.startGoWorker("go-worker-a"), s.startGoWorker("go-worker-b"), s.startCommandWorker("worker"))
	if *workerFlag != "" {
		st.workers = append(st.workers, s.start("given-worker", strings.Fields(*workerFlag)...))
	}
	for _, target := range []struct {
		name     string
		services *[]*service
	}{{"worker", &st.workers}, {"moderator", &st.moderators}} {
		pick := func(random *rand.Rand) *service { return (*target.services)[random.IntN(len(*target.services))] }
		st.add(22, "kill a "+target.name, func(random *rand.Rand) bool { return pick(random).kill(between(random, 0, time.Second)) })
		st.add(10, "freeze a "+target.name, func(random *rand.Rand) bool { return pick(random).freeze(between(random, time.Second, 4*time.Second)) })
		st.add(1, "freeze a "+target.name+" past AckWait", func(random *rand.Rand) bool {
			return pick(random).freeze(schemas.AckWait + between(random, time.Second, 6*time.Second))
		})
	}
	return st
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func (st *storm) add(copies int, name string, deal func(*rand.Rand) bool) {
	for range copies {
		st.deck = append(st.deck, blow{name, deal})
	}
}

func (st *storm) run() {
	s, t := st.site, st.site.t
	l, calm := s.newLoad(), make(chan struct{})
	l.keepUp(*seedFlag, calm)
	testenv.Until(t, "roles to run", func() bool { return len(s.ledger()) >= 12 })

	began, random, dealt := time.Now(), rand.New(rand.NewPCG(*seedFlag, 1<<32)), map[string]int{}
	hand := slices.CompactFunc(slices.Clone(st.deck), func(a, b blow) bool { return a.name == b.name })
	random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	pace := 700 * time.Millisecond
	for n, last := 0, time.Now(); n < *faultsFlag && !t.Failed(); {
		if len(hand) == 0 {
			pace = 800 * time.Millisecond // A deck then lasts about as long as its faults of the bus.
			for _, i := range random.Perm(len(st.deck)) {
				hand = append(hand, st.deck[i])
			}
		}
		time.Sleep(between(random, 100*time.Millisecond, pace))
		st.tend()
		if next := hand[0]; next.deal(random) {
			s.bus.Logger().Info("fault", "number", n+1, "kind", next.name)
			dealt[next.name]++
			n, last, hand = n+1, time.Now(), hand[1:]
		} else if hand = append(hand[1:], next); time.Since(last) > testenv.Patience {
			t.Fatalf("could not %s for %s", next.name, testenv.Patience)
		}
	}
	close(calm)
	testenv.Until(t, "the bus to be whole", st.tend)
	t.Logf("seed %d, faults in %s: %v", *seedFlag, time.Since(began).Round(time.Second), dealt)
	if v := l.finish().judge(t); v.changes == 0 {
		t.Error("no thread changed its files, so no tree was checked")
	}
}

// clusterFaults breaks a cluster in one way at a time.
type clusterFaults struct {
	site    *site
	cluster testnats.Cluster

	since, until time.Time // since is zero while the cluster is whole
	mend         func()
	calm         time.Time // until when it is left whole, so that work goes on
	made         int
}

func (c *clusterFaults) begin(d time.Duration, mend func()) bool {
	c.since, c.until, c.mend = time.Now(), time.Now().Add(d), mend
	c.made++
	return true
}

func (c *clusterFaults) due() bool {
	return c.since.IsZero() && (c.made < 3 || time.Now().After(c.calm))
}

func (c *clusterFaults) tend() bool {
	if c.mend != nil && time.Now().After(c.until) {
		c.mend()
		c.mend = nil
	}
	if c.mend == nil && !c.since.IsZero() && c.cluster.Leader("RONDO_LOG") != nil && c.cluster.Leader("RONDO_QUEUE") != nil {
		c.site.note(fault{life: theBus, from: c.since, to: time.Now()})
		c.since, c.calm = time.Time{}, time.Now().Add(time.Duration(c.made%3)*time.Second)
	}
	return c.since.IsZero()
}

func (c *clusterFaults) leader(random *rand.Rand) *testnats.Server {
	if !c.due() {
		return nil
	}
	return c.cluster.Leader([]string{"RONDO_LOG", "RONDO_QUEUE"}[random.IntN(2)])
}

func (c *clusterFaults) killLeader(random *rand.Rand) bool {
	leader := c.leader(random)
	if leader == nil {
		return false
	}
	leader.Kill()
	return c.begin(between(random, 0, 8*time.Second), leader.Start)
}

func (c *clusterFaults) freezeLeader(random *rand.Rand) bool {
	leader := c.leader(random)
	if leader == nil {
		return false
	}
	leader.Signal(syscall.SIGSTOP)
	return c.begin(between(random, time.Second, 12*time.Second), func() { leader.Signal(syscall.SIGCONT) })
}

func (c *clusterFaults) restart(random *rand.Rand) bool {
	if !c.due() {
		return false
	}
	c.cluster.Kill()
	return c.begin(between(random, 0, 2*time.Second), c.cluster.Start)
}
