//go:build unix

package deploy_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

func TestOnlyAModeratorWarnsOfTheSyncSetting(t *testing.T) {
	t.Parallel()
	lazy, shipped := testnats.New(t, "jetstream { store_dir: store }"), testnats.NewDeployed(t, 1, "nats")[0]
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"moderator", "--nats", lazy.URL("")}, "cannot see"},
		{[]string{"moderator", "--nats", lazy.URL(""), "--nats-monitor", lazy.Monitor}, "syncs only every 2m"},
		{[]string{"moderator", "--nats", lazy.URL(""), "--trust-bus"}, ""},
		{[]string{"moderator", "--nats", shipped.URL(testnats.User("moderator")), "--nats-monitor", shipped.Monitor}, ""},
		{[]string{"ls", "--nats", lazy.URL("")}, ""},
	} {
		dir := t.TempDir()
		p, err := testnats.Start(t, dir, filepath.Join(dir, "log"), []string{"RONDO_DATA=" + dir}, append([]string{rondo(t)}, c.args...)...)
		must(t, err)
		if c.args[0] == "moderator" {
			testenv.Until(t, "the moderator", func() bool { return strings.Contains(p.Output(), "msg=ready") })
			p.Signal(syscall.SIGTERM)
		}
		if code, out := p.Wait(), p.Output(); code != 0 || !strings.Contains(out, c.want) || strings.Count(out, "sync_interval") != min(len(c.want), 1) {
			t.Errorf("rondo %s exited with %d; want 0 and the warning %q:\n%s", c.args, code, c.want, out)
		}
	}
}
