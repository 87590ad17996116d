package bus

import (
	"context"
	"time"
)

const clockInterval = 30 * time.Second

// A clockReading is the server's time at one moment of this process's monotonic clock.
type clockReading struct{ server, local time.Time }

// Now returns the time by the server's clock, so that the clocks of clients and workers
// need not agree. The embedded bus shares this machine's clock.
func (b *Bus) Now() time.Time {
	if reading := b.clock.Load(); reading != nil {
		return reading.server.Add(time.Since(reading.local))
	}
	return time.Now()
}

func (b *Bus) readClock(ctx context.Context) error {
	asked := time.Now()
	log, err := b.js.Stream(ctx, b.Prefix().LogStream())
	if err == nil {
		b.clock.Store(&clockReading{server: log.CachedInfo().TimeStamp.Local(), local: asked.Add(time.Since(asked) / 2)})
	}
	return err
}

// followClock reads the clock again now and then, and after each reconnect, since the
// monotonic clock stands still while a machine sleeps.
func (b *Bus) followClock() {
	for link := b.Link(); ; {
		select {
		case <-b.closed:
			return
		case <-link.Replaced():
		case <-time.After(clockInterval):
		}
		link = b.Link()
		_ = b.retry(context.Background(), b.readClock) // The last reading serves until the next.
	}
}
