package killtest

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rondo/rondo/schemas"
)

// The bus's clock jumps by less than others, since timers and schedules go by it, and are late by as much.
const (
	busClockJump     = schemas.LocalClaimTTL + 5*time.Second
	serviceClockJump = time.Hour
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func short(random *rand.Rand) time.Duration {
	return between(random, 50*time.Millisecond, 1500*time.Millisecond)
}

// long is longer than a moderator waits for a worker.
func long(random *rand.Rand) time.Duration {
	return schemas.AckWait + between(random, time.Second, 9*time.Second)
}

func (st *storm) hostOf(v *service) *host {
	hosts := st.network.attached()
	return hosts[slices.IndexFunc(hosts, func(h *host) bool { return slices.Contains(h.services, v) })]
}

// oneWay returns a flaw of what a host sends, or of what it is sent.
func oneWay(random *rand.Rand, h *host, loss float64, delay time.Duration) *flaw {
	if random.IntN(2) == 0 {
		return &flaw{from: []*host{h}, loss: loss, delay: delay}
	}
	return &flaw{to: []*host{h}, loss: loss, delay: delay}
}

// noteCutOff notes that a host was out of reach. TCP backs off meanwhile, so it
// may stay silent for as long again, or until its client gives up on the connection.
func (st *storm) noteCutOff(h *host, from time.Time, length time.Duration) {
	st.note(fault{life: h.name, from: from, to: from.Add(length + min(length, 8*time.Second))})
}

func (st *storm) after(length time.Duration, mend func()) {
	st.mending.Go(func() {
		time.Sleep(length)
		mend()
	})
}

func (st *storm) spoilHost(h *host, length time.Duration, flaws ...*flaw) bool {
	st.noteCutOff(h, time.Now(), length)
	st.after(length, st.network.spoil(flaws...))
	return true
}

func (st *storm) cutOff(h *host, length time.Duration) bool {
	return st.spoilHost(h, length, partition([]*host{h}, nil)...)
}

// lullFaults are made as a lull begins, so that the workers are taken for dead, and then come back with their results.
func (st *storm) lullFaults() []blow {
	return []blow{{"network: partition of two workers, for 30 s", 1, func(r *rand.Rand) bool {
		for _, i := range r.Perm(len(st.workers))[:2] {
			st.cutOff(st.hostOf(st.workers[i]), 30*time.Second)
		}
		return true
	}}}
}

// serviceFaults return at once, so that they overlap.
func (st *storm) serviceFaults() []blow {
	services := slices.Concat(st.workers, st.moderators)
	anyHost := func(random *rand.Rand) *host { return pick(random, st.network.attached()[1:]) }
	worker := func(random *rand.Rand) *host { return st.hostOf(pick(random, st.workers)) }
	var powerIsOut sync.Mutex
	blows := []blow{
		{"network: delay, one way", 120, func(r *rand.Rand) bool {
			st.after(short(r), st.network.spoil(oneWay(r, anyHost(r), 0, between(r, 5*time.Millisecond, 300*time.Millisecond))))
			return true
		}},
		{"network: loss, one way", 70, func(r *rand.Rand) bool {
			h := anyHost(r)
			return st.spoilHost(h, short(r)/2, oneWay(r, h, pick(r, []float64{0.05, 0.3, 1}), 0))
		}},
		{"network: loss, one way, over 15 s", 1, func(r *rand.Rand) bool {
			h := worker(r)
			return st.spoilHost(h, long(r), oneWay(r, h, 1, 0))
		}},
		{"network: partition of a service", 50, func(r *rand.Rand) bool { return st.cutOff(st.hostOf(pick(r, services)), short(r)) }},
		{"network: partition of a worker, over 15 s", 1, func(r *rand.Rand) bool { return st.cutOff(worker(r), long(r)) }},
		{"network: partition of a moderator, over 15 s", 1, func(r *rand.Rand) bool {
			return !st.inLull() && st.cutOff(st.hostOf(pick(r, st.moderators)), long(r))
		}},
		{"kill -9: a worker", 6, func(r *rand.Rand) bool { return pick(r, st.workers[1:]).kill(between(r, 0, time.Second)) }},
		{"kill -9: a moderator", 5, func(r *rand.Rand) bool {
			return !st.inLull() && pick(r, st.moderators).kill(between(r, 0, time.Second))
		}},
		{"kill -9: the moderators, as one sends a notice", 1, func(*rand.Rand) bool {
			return !st.inLull() && st.outside.duringNextNotice(func() {
				for _, m := range st.moderators {
					m.kill(0)
				}
			})
		}},
		{"freeze: a worker", 25, func(r *rand.Rand) bool { return pick(r, st.workers).freeze(2 * short(r)) }},
		{"freeze: a moderator", 20, func(r *rand.Rand) bool { return pick(r, st.moderators).freeze(2 * short(r)) }},
		{"freeze: a worker, over 15 s", 1, func(r *rand.Rand) bool { return pick(r, st.workers).freeze(long(r)) }},
		{"freeze: a moderator, over 15 s", 1, func(r *rand.Rand) bool { return !st.inLull() && pick(r, st.moderators).freeze(long(r)) }},
		{"power cut: a worker, with its copies of files", 2, func(r *rand.Rand) bool {
			if !powerIsOut.TryLock() {
				return false
			}
			length := short(r)
			st.mending.Go(func() {
				defer powerIsOut.Unlock()
				st.check(st.cutPower(length, st.hostOf(st.workers[1])))
			})
			return true
		}},
	}
	if !canShiftClocks {
		st.t.Log("going on without jumps of clocks, which need amd64")
		return blows
	}
	return append(blows,
		blow{"clock: a jump of up to an hour, in a service", 130, func(r *rand.Rand) bool {
			return pick(r, services).shiftClock(between(r, -serviceClockJump, serviceClockJump))
		}},
		blow{"clock: a jump of up to 20 s and back, in a server", 15, func(r *rand.Rand) bool {
			server := pick(r, st.servers).services[0]
			st.after(2*short(r), func() { server.shiftClock(0) })
			return server.shiftClock(between(r, -busClockJump, busClockJump))
		}})
}

func (st *storm) check(err error) bool {
	if err != nil {
		st.t.Error(err)
	}
	return true
}

// outage returns a kind of fault that strikes the leader of a stream, and returns once its cause is over.
func (st *storm) outage(name string, copies int, strike func(r *rand.Rand, leader *host) error) blow {
	return blow{name, copies, func(r *rand.Rand) bool {
		leader := st.leader(pick(r, []string{"RONDO_LOG", "RONDO_QUEUE", "RONDO_CLAIMS"}))
		return leader != nil && st.check(strike(r, leader))
	}}
}

// outageLength is now and then longer than a claim lasts, except in a short run.
func outageLength(r *rand.Rand) time.Duration {
	if *faultsFlag >= longRun && r.IntN(6) == 0 {
		return long(r)
	}
	return between(r, time.Second, 6*time.Second)
}

// spoilBus gives the network flaws for an outage's time.
func (st *storm) spoilBus(r *rand.Rand, flaws ...*flaw) {
	defer st.network.spoil(flaws...)()
	time.Sleep(outageLength(r))
}

// withoutServer notes that a server's clients are cut off while the others may work. It has
// no routes for a while afterwards too, so the fault is counted twice over.
func (st *storm) withoutServer(server *host, strike func()) error {
	from := time.Now()
	strike()
	for _, h := range st.network.clientsOf(server, from) {
		st.noteCutOff(h, from, time.Since(from))
	}
	return nil
}

func (st *storm) clusterOutages() []blow {
	others := func(h *host) []*host {
		return slices.DeleteFunc(slices.Clone(st.servers), func(s *host) bool { return s == h })
	}
	outages := []blow{
		st.outage("network: partition or one-way loss between a leader and its peers", 1, func(r *rand.Rand, leader *host) error {
			flaws := partition([]*host{leader}, others(leader))
			return st.withoutServer(leader, func() { st.spoilBus(r, pick(r, [][]*flaw{flaws, flaws, flaws[:1], flaws[1:]})...) })
		}),
		st.outage("power cut: the whole bus", 1, func(r *rand.Rand, _ *host) error { return st.cutPower(short(r), st.servers...) }),
		st.outage("full disk: the bus", 1, func(r *rand.Rand, leader *host) error {
			defer leader.services[0].kill(0) // The operator's restart.
			return leader.disk.fill(outageLength(r))
		}),
	}
	if *faultsFlag < longRun {
		return outages
	}
	return append(outages,
		st.outage("network: partition of every server from the others", 1, func(r *rand.Rand, _ *host) error {
			st.spoilBus(r, &flaw{from: st.servers, to: st.servers, loss: 1})
			return nil
		}),
		st.outage("power cut: a leader", 1, func(r *rand.Rand, leader *host) (err error) {
			_ = st.withoutServer(leader, func() { err = st.cutPower(outageLength(r), leader) })
			return err
		}),
		st.outage("freeze: a leader", 1, func(r *rand.Rand, leader *host) error {
			length := outageLength(r)
			return st.withoutServer(leader, func() {
				leader.services[0].freeze(length)
				time.Sleep(length)
			})
		}))
}

func (st *storm) singleOutages(external bool) []blow {
	return []blow{
		st.outage("kill -9: the bus", 2, func(r *rand.Rand, h *host) error {
			pause := 2 * short(r)
			h.services[0].kill(pause)
			time.Sleep(pause)
			return nil
		}),
		st.outage("power cut: the whole bus", 2, func(r *rand.Rand, h *host) error { return st.cutPower(outageLength(r)/2, h) }),
		st.outage("full disk: the bus", 1, func(r *rand.Rand, h *host) error {
			if external {
				defer h.services[0].kill(0) // The operator's restart.
			}
			return h.disk.fill(outageLength(r))
		}),
	}
}
