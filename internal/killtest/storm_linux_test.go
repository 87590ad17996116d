package killtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

const (
	// meanPause is the time between two faults of services.
	meanPause = 230 * time.Millisecond
	// A moderator takes a worker for dead only after it has watched it for 15 s. So the end of
	// each wave has no outage, and no fault that makes a moderator begin again.
	wave = 100 * time.Second
	lull = 22 * time.Second
)

// A storm deals faults from two decks at once. Those of services overlap, and the bus's outages
// come one after another.
type storm struct {
	*lab
	servers             []*host
	leader              func(stream string) *host // nil during an election
	outages             []blow
	workers, moderators []*service
	pages               []string // two addresses of serve
	outside             *outside
	began               time.Time
	mending             sync.WaitGroup

	mu    sync.Mutex
	dealt map[string]int
}

// A blow is a kind of fault.
type blow struct {
	name   string
	copies int // in the deck
	// deal reports whether the fault could be made just now.
	deal func(*rand.Rand) bool
}

// A deck gives one of each kind first, so that a short run has them all too. Then it is
// shuffled whenever it runs out.
type deck struct {
	kinds, hand []blow
	random      *rand.Rand
	shuffled    bool // the first hand is over
	last        time.Time
}

func newDeck(kinds []blow, stream uint64) *deck {
	d := &deck{kinds: kinds, hand: slices.Clone(kinds), random: rand.New(rand.NewPCG(*seedFlag, stream)), last: time.Now()}
	d.shuffle()
	return d
}

func (d *deck) shuffle() {
	d.random.Shuffle(len(d.hand), func(i, j int) { d.hand[i], d.hand[j] = d.hand[j], d.hand[i] })
}

// deal makes the next fault, or puts it back for later. It reports whether it was made.
func (st *storm) deal(d *deck) bool {
	next, at := d.hand[0], time.Now()
	if d.hand = d.hand[1:]; !next.deal(d.random) {
		if d.hand = append(d.hand, next); time.Since(d.last) > wave+testenv.Patience {
			st.t.Errorf("could not make the fault %q", next.name)
		}
	} else {
		d.last = time.Now()
		st.bus.Logger().Info("fault", "kind", next.name, "began", at)
		st.mu.Lock()
		st.dealt[next.name]++
		st.mu.Unlock()
	}
	// What cannot be made for now does not hold up the other kinds.
	if len(d.hand) == 0 || st.inLull() && time.Since(d.last) > time.Second && len(d.hand) < 20 {
		for _, kind := range d.kinds {
			d.hand = append(d.hand, slices.Repeat([]blow{kind}, kind.copies)...)
		}
		d.shuffled = true
		d.shuffle()
	}
	return d.last.After(at)
}

func (st *storm) inLull() bool { return time.Since(st.began)%wave > wave-lull }

func (st *storm) total() (n int) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, count := range st.dealt {
		n += count
	}
	return n
}

func (st *storm) startServices() {
	alone := func(name string, argv ...string) *service { return st.startAlone(name, argv...).services[0] }
	st.moderators = append(st.moderators, alone("go-moderator", st.path("self"), "moderator"))
	// The first is never killed, so that no death excuses what its steps do.
	st.workers = []*service{alone("steady-worker", st.path("self"), "worker")}
	h := st.addHost("go-worker")
	st.addDisk(h, "go-worker-state")
	st.workers = append(st.workers, st.startOn(h, h.name, nil, st.path("self"), "worker"), alone("worker", st.commandWorker()...))
	for _, sdk := range st.installedSDKs() {
		st.workers = append(st.workers, alone(sdk+"-worker", sdkCommand(st.t, sdk)...))
	}
	if *workerFlag != "" {
		st.workers = append(st.workers, alone("given-worker", strings.Fields(*workerFlag)...))
	}
}

func (st *storm) run() {
	t := st.t
	st.startServices()
	defer func() {
		if t.Failed() {
			for _, v := range slices.Concat(st.moderators, st.workers[:3], st.servers[0].services) {
				v.end(syscall.SIGQUIT) // A Go program then leaves its stacks in its log.
			}
		}
	}()
	chat, err := net.Listen("tcp", testHost.address()+":0")
	must(t, err)
	threads, calm := st.newLoad(), make(chan struct{})
	st.outside = st.newOutside(chat)
	must(t, st.client.SetLimit(t.Context(), crewPool, 3))
	threads.keepUp(*seedFlag, calm)
	st.outside.keepUp(st.pages, calm)
	testenv.Until(t, "roles to run", func() bool { return len(st.ledger()) >= 12 })

	st.began = time.Now()
	ofServices, ofBus, ofLulls := newDeck(st.serviceFaults(), 1), newDeck(st.outages, 2), newDeck(st.lullFaults(), 3)
	endCalm := sync.OnceFunc(func() { close(calm) })
	defer st.mending.Wait()
	defer endCalm()
	st.mending.Go(func() {
		// A short run leaves its services alone once they have had enough, and waits for the outages.
		for wasInLull := false; !t.Failed() && (!ofServices.shuffled || st.total() < *faultsFlag); {
			inLull := st.inLull()
			if inLull && !wasInLull && *faultsFlag >= longRun {
				st.deal(ofLulls)
			}
			if wasInLull = inLull; st.deal(ofServices) {
				time.Sleep(between(ofServices.random, 0, 2*meanPause))
			} else {
				time.Sleep(10 * time.Millisecond)
			}
		}
	})
	for !t.Failed() && (!ofBus.shuffled || st.total() < *faultsFlag) {
		if st.inLull() && ofBus.shuffled || !st.deal(ofBus) {
			time.Sleep(100 * time.Millisecond)
		} else if st.awaitBus(); ofBus.shuffled && st.total() < *faultsFlag {
			st.awaitWork()
		}
	}
	endCalm()
	st.mending.Wait()
	st.awaitBus()
	took := time.Since(st.began)

	if report, err := os.ReadFile(st.path("data/damaged/report.txt")); err == nil {
		t.Errorf("no disk has lost what it had synced, but the embedded bus reports:\n%s", report)
	}
	st.outside.endSchedule()
	v := threads.finish().judge(t)
	times, deliveries, repeats := st.outside.judge()
	lost, delayed := st.network.counts()
	st.mu.Lock()
	dealt := maps.Clone(st.dealt)
	st.mu.Unlock()
	t.Logf("seed %d, %d faults in %s\n%s\n%s", *seedFlag, st.total(), took.Round(time.Second), table("Faults", dealt), table("Checked", v.counts(), map[string]int{
		"times of a schedule, each with one thread": times, "deliveries of a webhook, each with one thread": deliveries,
		"notices, each under one ID": times + deliveries, "notices that came again": repeats, "packets lost": lost, "packets delayed": delayed,
	}))
	if v.results < st.total()/10 {
		t.Error("the threads made too little progress; run it on a machine that is less busy")
	}
	if v.changes == 0 || v.costs == 0 || v.pooled == 0 || lost == 0 || delayed == 0 {
		t.Error("no file, cost, pool or packet was affected, so not all was checked")
	}
}

// awaitWork leaves the bus alone until some roles have run, so that threads go on also on a busy machine.
func (st *storm) awaitWork() {
	enough, until := len(st.ledger())+15, time.Now().Add(lull)
	for time.Sleep(2 * time.Second); len(st.ledger()) < enough && time.Now().Before(until); {
		time.Sleep(time.Second)
	}
}

// awaitBus waits until the streams that a step needs have leaders, and take writes.
func (st *storm) awaitBus() {
	testenv.Until(st.t, "the bus to be whole", func() bool {
		time.Sleep(200 * time.Millisecond)
		return st.leader("RONDO_LOG") != nil && st.leader("RONDO_QUEUE") != nil && st.bus.Renew(st.t.Context(), "rondo.claim.probe.0", nil, time.Second) == nil
	})
}

func table(title string, parts ...map[string]int) string {
	rows := []string{"| " + title + " | Count |", "|---|---|"}
	for _, counts := range parts {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			rows = append(rows, fmt.Sprintf("| %s | %d |", name, counts[name]))
		}
	}
	return strings.Join(rows, "\n") + "\n"
}
