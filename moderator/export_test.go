package moderator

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
