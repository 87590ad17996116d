//go:build unix

package testnats

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// User returns the credentials of one of deploy/nats/users.conf's users, for URL.
func User(name string) string { return name + ":" + password(name) }

func password(user string) string { return "p0-of-" + user }

// NewDeployed runs n servers on the files in dir, which is deploy/nats, with nothing
// changed but their addresses.
func NewDeployed(t testing.TB, n int, dir string) Cluster {
	t.Helper()
	c := Prepare(t, n, "include server.conf")
	var env, routes []string
	for _, user := range []string{"moderator", "client", "worker", "admin", "route"} {
		env = append(env, strings.ToUpper(user)+"_PASSWORD="+password(user))
	}
	for _, s := range c {
		if err := os.CopyFS(s.Dir, os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		if at := slices.Index(s.Flags, "--cluster_name"); at >= 0 {
			address := "127.0.0.1:" + FreePort()
			s.Flags, routes = s.Flags[:at], append(routes, fmt.Sprintf("%q", "nats://"+User("route")+"@"+address))
			config, err := os.ReadFile(filepath.Join(dir, "cluster.conf"))
			if err == nil {
				err = os.WriteFile(filepath.Join(s.Dir, "nats.conf"), []byte(strings.Replace(string(config), "0.0.0.0:6222", address, 1)), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, s := range c {
		s.Env = slices.Concat(env, []string{"ROUTES=[" + strings.Join(routes, ", ") + "]"})
	}
	c.Start()
	testenv.Until(t, "the servers to be ready", c.Healthy)
	return c
}

// Tool returns the path of a program that .ci/deploy-tools installs, given the
// repository's root. Without it the test is skipped, or fails in CI.
func Tool(t testing.TB, root, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(root, ".tools", "deploy", "bin", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		testenv.Missing(t, name+" (.ci/deploy-tools)")
	}
	return path
}
