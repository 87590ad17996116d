package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/unattended"
	"github.com/rondo/rondo/moderator"
)

func (a *app) moderatorCommand() *cobra.Command {
	var s moderatorService
	cmd := &cobra.Command{
		Use:     "moderator",
		Short:   "Run one more moderator for files and scripts",
		Long:    "Route started threads, fire schedules and send notices. Any number of moderators may run at once, and any may be killed.",
		Example: "  rondo moderator --nats nats://nats.internal:4222 --replicas 3 --http :8080 --retain 30d",
		RunE: func(cmd *cobra.Command, _ []string) error {
			signals, release := notify()
			defer release()
			if err := s.listen(); err != nil {
				return err
			}
			if err := s.open(cmd.Context(), a); err != nil {
				return err
			}
			return s.moderate(cmd.Context(), a, signals, unattended.New(a.bus, unattended.Options{}))
		},
	}
	s.flags(cmd, "", healthUsage)
	return cmd
}

// A moderatorService is what serve and moderator share.
type moderatorService struct {
	service
	retain   time.Duration
	monitors []string
	trusting bool
}

func (s *moderatorService) flags(cmd *cobra.Command, address, usage string) {
	s.service.flags(cmd, address, usage)
	cmd.Flags().Var(duration(&s.retain), "retain", "delete threads this `duration` after they finish, such as 30d (default: keep them)")
	cmd.Flags().StringSliceVar(&s.monitors, "nats-monitor", nil, "check the sync setting of each NATS server at its monitoring `URL`; may be repeated")
	cmd.Flags().BoolVar(&s.trusting, "trust-bus", false, "do not warn of NATS settings that can lose acknowledged work")
}

func (s *moderatorService) moderate(ctx context.Context, a *app, signals <-chan os.Signal, triggers *unattended.Service, attrs ...any) error {
	if !s.trusting {
		var checking sync.WaitGroup
		defer checking.Wait()
		checking.Go(func() {
			for _, risk := range a.bus.Risks(ctx, s.monitors...) {
				s.log.Warn(risk, "check_with", "--nats-monitor URL", "silence_with", "--trust-bus")
			}
		})
	}
	s.monitor.CountThreads()
	m := moderator.New(a.bus, moderator.Options{Retain: s.retain, OnAttempt: s.monitor.Attempt})
	return s.run(ctx, signals, moderatorLoop{m, triggers}, func() {}, attrs...)
}

// A moderatorLoop routes threads, and meanwhile fires schedules and sends notices.
type moderatorLoop struct {
	*moderator.Moderator
	triggers *unattended.Service
}

func (l moderatorLoop) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var beside sync.WaitGroup
	beside.Go(func() { l.triggers.Run(ctx) })
	defer beside.Wait()
	defer stop()
	return l.Moderator.Run(ctx)
}
