package client_test

import (
	"context"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

func TestACostLimitWarnsOnceOfWhatItCannotCount(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	w := roleworkers.New(l.bus, roleworkers.Options{})
	for name, usage := range map[string]workflow.Usage{"tokens": {OutputTokens: 5}, "priced": {OutputTokens: 5, CostUSD: 0.01}} {
		w.Role("review", name, roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
			return roleworkers.Response{Usage: usage}, nil
		}))
	}
	testbus.Run(t, w.Run)

	agents := l.script(`await agent('a'); await agent('b')`)
	for name, c := range map[string]struct {
		workflow *client.Workflow
		maxCost  float64
		warnings int
	}{
		"agents":                 {agents, 1, 1},
		"agents with no limit":   {agents, 0, 0},
		"a role that has tokens": {l.file("coder", "tokens"), 1, 1},
		"a role that has a cost": {l.file("coder", "priced"), 1, 0},
	} {
		logs := l.run(c.workflow, "", client.StartOptions{Limits: client.Limits{MaxCost: c.maxCost}}).Logs
		if strings.Count(strings.Join(logs, "\n"), "reported no cost") != c.warnings {
			t.Errorf("%s: got %q, want %d warnings", name, logs, c.warnings)
		}
	}
}
