package unattended

import (
	"context"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestAServiceIdlesUntilSomethingIsRegistered(t *testing.T) {
	s := newSite(t)
	service, hints := s.service(Options{}), must(s.bus.Conn().SubscribeSync(s.bus.Prefix().Registered()))
	s.register("")
	must(hints.NextMsgWithContext(s.ctx))
	if idle := service.pass(s.ctx); idle != idlePoll {
		t.Errorf("with no schedule and no notify it looks again after %s", idle)
	}
	testbus.Run(t, func(ctx context.Context) error {
		New(s.bus, Options{}).Run(ctx)
		return nil
	})
	s.register("triggers: [{cron: '@every 1s'}]")
	if idle := service.pass(s.ctx); idle > pollEvery {
		t.Errorf("with a schedule it looks again after %s", idle)
	}
	testenv.Until(t, "the schedule to fire", func() bool { return must(service.registry.Get(s.ctx, "w")).Schedules[0].Last != nil })
}
