package moderator

import (
	"strconv"
	"time"
)

// Held returns how many threads the moderator has at rest in its memory.
func (m *Moderator) Held() (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.threads {
		if t.running || t.watched {
			n++
		}
	}
	return n
}

// Remembers reports whether the moderator keeps anything of a thread, if only a timer.
func (m *Moderator) Remembers(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.threads[id] != nil || m.asleep[id] != sleep{}
}

// SleepBeyond sets the wait that counts as far off. Call it before Run.
func (m *Moderator) SleepBeyond(wait time.Duration) { m.farOff = wait }

// Asleep reports whether a thread has neither a runner nor a timer, and is to be woken.
func (m *Moderator) Asleep(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.asleep[id] != sleep{}
}

// Lend makes another moderator the owner of a thread, until takeBack is called.
func (m *Moderator) Lend(id string) (takeBack func()) {
	name := "peer"
	for i := 0; weight(name, id) <= weight(m.peers.self, id); i++ {
		name = "peer-" + strconv.Itoa(i)
	}
	m.peers.mu.Lock()
	defer m.peers.mu.Unlock()
	m.peers.heard[name] = time.Now().Add(time.Hour)
	return func() { m.peers.drop(func(string, time.Time) bool { return true }) }
}
