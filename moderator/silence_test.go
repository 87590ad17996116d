package moderator

import (
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/queue"
	"github.com/rondo/rondo/schemas"
)

func TestHowLongASilentWorkerIsWaitedFor(t *testing.T) {
	link, now := new(bus.Link), time.Now()
	claim := func(seq uint64, ran time.Duration) *queue.Claim {
		return &queue.Claim{Seq: seq, Holder: schemas.Holder{RanMs: ran.Milliseconds()}}
	}
	// verdict asks at each sweep, and returns how long that went on.
	verdict := func(s *silence, link *bus.Link, claim *queue.Claim) (waited time.Duration) {
		for ; !s.unanswered(now, link, claim) && waited < time.Hour; waited += sweepInterval {
			now = now.Add(sweepInterval)
		}
		return waited
	}
	for ran, want := range map[time.Duration]time.Duration{
		0: 15 * time.Second, 6 * time.Minute: 36 * time.Second, 40 * time.Minute: 4 * time.Minute, 9 * time.Hour: 5 * time.Minute,
	} {
		if got := verdict(new(silence), link, claim(1, ran)); got != want {
			t.Errorf("a step that ran for %s: waited %s, want %s", ran, got, want)
		}
	}
	if got := verdict(new(silence), link, nil); got != time.Hour {
		t.Errorf("a dispatch that nobody claimed was lost after %s", got)
	}

	for what, c := range map[string]struct {
		pause time.Duration
		link  *bus.Link
		claim *queue.Claim
		want  time.Duration
	}{
		"its claim expired":        {sweepInterval, link, nil, 12 * time.Second},
		"the moderator was frozen": {time.Hour, link, claim(1, 0), 9 * time.Second},
		"the bus was down":         {time.Hour, new(bus.Link), claim(1, 0), 15 * time.Second},
		"its claim was renewed":    {sweepInterval, link, claim(2, 0), 15 * time.Second},
	} {
		s := new(silence)
		s.unanswered(now, link, claim(1, 0))
		now = now.Add(c.pause)
		if got := verdict(s, c.link, c.claim); got != c.want {
			t.Errorf("after %s: waited %s more, want %s", what, got, c.want)
		}
	}
}
