package killtest

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// natsVar names the NATS server's program, and is set only in a test that isolate started.
const natsVar = "KILLTEST_NATS_SERVER"

// isolate runs the calling test again with a network, mounts and processes of its own, all of which
// end with it. It returns true in that process, and false in the first, once the other has ended.
func isolate(t *testing.T) bool {
	if os.Getenv(natsVar) != "" {
		return true
	}
	t.Parallel()
	for _, program := range []string{"unshare", "nsenter", "ip", "mount", "mkfs.ext4"} {
		testenv.Need(t, program)
	}
	unshare := []string{"--net", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-c"}
	if out, err := exec.Command("unshare", append(unshare, "ls /dev/net/tun /dev/loop-control")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("root's rights to namespaces, TUN and loop devices (%s)", bytes.TrimSpace(out)))
	}
	self, err := os.Executable()
	must(t, err)
	// The shell stays, to reap the programs of workers that were killed.
	args := append(unshare, `"$@"; exit`, "sh", self, "-test.v", "-test.timeout=0", "-rondo="+rondo(t),
		"-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	var out bytes.Buffer
	cmd := exec.Command("unshare", args...)
	cmd.Env = append(os.Environ(), natsVar+"="+testnats.Build(t, "github.com/nats-io/nats-server/v2"))
	cmd.Stdout, cmd.SysProcAttr = io.MultiWriter(&out, t.Output()), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil || !strings.Contains(out.String(), "--- PASS: "+t.Name()+" ") {
		t.Errorf("it did not pass in its namespaces: %v", err)
	}
	return false
}

func command(argv ...string) error {
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, out)
	}
	return nil
}

// A lab is an isolated site whose services run on hosts, each with a network namespace.
type lab struct {
	*site
	network *network
}

// A host is a machine of the lab.
type host struct {
	name     string
	number   byte // the last of its address
	disk     *disk
	services []*service
}

// testHost is where the test itself is, with its client.
var testHost = &host{name: "test", number: 1}

func (h *host) address() string { return fmt.Sprint("10.0.0.", h.number) }

func newLab(t *testing.T) *lab {
	must(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, "")) // For the namespaces' names and the disks.
	must(t, newBootID())
	must(t, syscall.Mount(bootFile, "/proc/sys/kernel/random/boot_id", "", syscall.MS_BIND, ""))
	l := &lab{network: new(network)}
	l.site = newSite(t)
	must(t, l.network.attach(testHost))
	return l
}

func (l *lab) addHost(name string) *host {
	h := &host{name: name, number: byte(len(l.network.attached()) + 1)}
	must(l.t, l.network.attach(h))
	return h
}

// startOn starts a service on a host, with more variables.
func (l *lab) startOn(h *host, name string, env []string, argv ...string) *service {
	// On a busy machine the bus comes first, as if it had cores of its own.
	nice := "10"
	if name == "serve" || strings.HasPrefix(name, "nats-") {
		nice = "0"
	}
	v := l.start(name, slices.Concat([]string{"nice", "-n", nice, "nsenter", "--net=/run/netns/" + h.name, "env"}, env, argv)...)
	h.services = append(h.services, v)
	return v
}

// startAlone starts a service on a new host of the same name.
func (l *lab) startAlone(name string, argv ...string) *host {
	h := l.addHost(name)
	l.startOn(h, name, nil, argv...)
	return h
}
