package killtest

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

const pagePort = ":8080"

func TestFaults(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*storm){"cluster": (*storm).onCluster, "server": (*storm).onServer, "embedded": (*storm).onEmbedded} {
		t.Run(name, func(t *testing.T) {
			if name == "server" && *faultsFlag < longRun {
				t.Skipf("skipped: give -faults %d or more", longRun)
			}
			if isolate(t) {
				st := &storm{lab: newLab(t), dealt: map[string]int{}}
				st.leader = func(string) *host { return st.servers[0] }
				setUp(st)
				st.run()
			}
		})
	}
	t.Run("upgrade", testUpgrades)
}

func (st *storm) onCluster() {
	cluster := st.deploy(3, "cluster.conf")
	st.leader = func(stream string) *host {
		if i := slices.Index(cluster, cluster.Leader(stream)); i >= 0 {
			return st.servers[i]
		}
		return nil
	}
	st.outages = st.clusterOutages()
}

func (st *storm) onServer() {
	st.deploy(1, "server.conf")
	st.outages = st.singleOutages(true)
}

// deploy runs servers on the files of deploy/nats, unchanged, and two of serve.
func (st *storm) deploy(servers int, config string) (cluster testnats.Cluster) {
	var routes, env []string
	for i := range servers {
		h := st.addHost(fmt.Sprint("nats-", i+1))
		must(st.t, os.CopyFS(st.path(h.name), os.DirFS(deployed)))
		st.addDisk(h, h.name+"/store")
		st.servers, routes = append(st.servers, h), append(routes, fmt.Sprintf(`"nats://%s@%s:6222"`, testnats.User("route"), h.address()))
		cluster = append(cluster, &testnats.Server{Name: h.name, Addr: fmt.Sprint(h.address(), ":", clientPort), Monitor: "http://" + h.address() + ":8222"})
	}
	for _, user := range []string{"moderator", "client", "worker", "admin", "route"} {
		env = append(env, strings.ToUpper(user)+"_PASSWORD="+strings.TrimPrefix(testnats.User(user), user+":"))
	}
	for _, h := range st.servers {
		st.startOn(h, h.name, slices.Concat([]string{"--chdir", h.name, "ROUTES=[" + strings.Join(routes, ",") + "]"}, env),
			os.Getenv(natsVar), "-c", config, "--name", h.name)
	}
	testenv.Until(st.t, "the servers to be ready", func() bool {
		time.Sleep(100 * time.Millisecond)
		return cluster.Healthy()
	})
	st.url = func(user string) string { return cluster.URL(testnats.User(user)) }
	st.connect(st.url("moderator"), len(cluster))
	for _, name := range []string{"moderator-a", "moderator-b"} {
		h := st.startAlone(name, st.rondo, "serve", "--nats", st.url("moderator"), "--data", st.path(name), "--http", "0.0.0.0"+pagePort)
		st.moderators, st.pages = append(st.moderators, h.services[0]), append(st.pages, h.address()+pagePort)
	}
	return cluster
}

// onEmbedded runs serve beside a moderator that shares its folder, and so hosts the bus while serve is down.
func (st *storm) onEmbedded() {
	h := st.serveOnDisk()
	st.servers, st.pages = []*host{h}, []string{h.address() + pagePort, h.address() + pagePort}
	st.startOn(h, "moderator-a", []string{"-u", "RONDO_NATS"}, st.rondo, "moderator")
	st.moderators = st.startAlone("moderator-b", st.rondo, "moderator").services
	st.outages = st.singleOutages(false)
}

func (l *lab) serveOnDisk(flags ...string) *host {
	h := l.addHost("serve")
	l.addDisk(h, "data")
	l.startOn(h, "serve", nil, append([]string{l.rondo, "serve", "--listen", fmt.Sprint("0.0.0.0:", clientPort), "--http", "0.0.0.0" + pagePort}, flags...)...)
	var url []byte
	testenv.Until(l.t, "serve to host the bus", func() bool {
		url, _ = os.ReadFile(l.path("data/url"))
		return len(url) > 0
	})
	l.url = func(string) string {
		return strings.Replace(strings.TrimSpace(string(url)), "127.0.0.1", h.address(), 1)
	}
	l.connect(l.url(""), 0)
	return h
}

// A bus that does not sync breaks the first promise. So this shows both that a power cut
// loses writes, and that the checker sees it.
func TestCheckerCatchesALazyBus(t *testing.T) {
	if !isolate(t) {
		return
	}
	l := newLab(t)
	h, threads := l.serveOnDisk("--lazy-sync"), l.newLoad()
	testenv.Until(t, "an acknowledged start to be lost", func() bool { // It does sync now and then.
		f, _ := threads.start(threads.file(), "0:100", client.StartOptions{})
		link := l.bus.Link()
		must(t, l.cutPower(0, h))
		testenv.Until(t, "the bus to be back", func() bool { return l.bus.Link() != link })
		return slices.Contains(threads.finish().check().wrong, "thread "+f.id+": its start was acknowledged, and it is lost")
	})
}

func TestClocksJumpAndDisksFill(t *testing.T) {
	if !isolate(t) {
		return
	}
	l := newLab(t)
	h, threads := l.serveOnDisk(), l.newLoad()
	for _, offset := range []time.Duration{24 * time.Hour, -24 * time.Hour, 0} {
		testenv.Until(t, fmt.Sprint("serve's clock to be off by ", offset), func() bool {
			h.services[0].shiftClock(offset)
			resp, err := http.Get("http://" + h.address() + pagePort + "/healthz")
			if err != nil {
				return false
			}
			defer resp.Body.Close()
			date, _ := http.ParseTime(resp.Header.Get("Date"))
			return !canShiftClocks || (time.Until(date)-offset).Abs() < time.Hour
		})
	}
	testenv.Until(t, "serve to say that its disk is full", func() bool {
		filled := make(chan error, 1)
		go func() { filled <- h.disk.fill(2 * time.Second) }()
		var started sync.WaitGroup
		started.Go(func() { threads.start(threads.file(), "0:100\n"+strings.Repeat("p", 50000), client.StartOptions{}) })
		// A purge that has to write out the queue can deadlock the server, which must not be for ever.
		for n := 0; len(filled) == 0; n++ {
			subject := fmt.Sprint("rondo.result.nobody.x.", n)
			_ = l.bus.Conn().Publish(subject, make([]byte, 5000)) // The bus may be down.
			_ = l.bus.Conn().PublishRequest("$JS.API.STREAM.PURGE.RONDO_QUEUE", "_INBOX.nobody", fmt.Appendf(nil, `{"filter":%q}`, subject))
			time.Sleep(20 * time.Millisecond)
		}
		must(t, <-filled)
		started.Wait()
		first, _ := os.ReadFile(l.path("serve-1.log"))
		return strings.Contains(string(first), bus.ErrFull.Error())
	})
	testenv.Until(t, "the queue to take writes again", func() bool { return l.bus.Put(t.Context(), "rondo.result.nobody.y.1", nil) == nil })
}
