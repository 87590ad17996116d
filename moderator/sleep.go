package moderator

import (
	"context"
	"time"
)

// A sleep is all that is kept of a thread that only waits for a time that is far off: its last record, and that time.
type sleep struct {
	seq   uint64
	until int64
}

// wakeSleepers has each sleeping thread read again shortly before its time, which sets its timer.
func (m *Moderator) wakeSleepers(ctx context.Context) {
	for ticker := time.Tick(m.farOff / 4); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
		slots := make(chan struct{}, backgroundSlots)
		for _, id := range m.dueBefore(m.bus.Now().Add(m.farOff / 2)) {
			if m.wakeInTurn(ctx, slots, id) != nil {
				return
			}
		}
	}
}

func (m *Moderator) dueBefore(limit time.Time) (ids []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, s := range m.asleep {
		if s.until < limit.UnixMilli() {
			ids = append(ids, id)
		}
	}
	return ids
}
