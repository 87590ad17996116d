package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/bench/internal/load"
)

const (
	temporalVersion = "1.7.0"
	loopback        = "127.0.0.1"
)

// postgres returns the folder of PostgreSQL's programs.
func (b *bench) postgres() (string, error) {
	const debian = "/usr/lib/postgresql/*/bin/initdb"
	found, _ := filepath.Glob(debian)
	if len(found) == 0 && os.Geteuid() == 0 {
		if err := b.execute([]string{"apt-get", "update"}, []string{"apt-get", "install", "-y", "postgresql"}); err != nil {
			return "", err
		}
		found, _ = filepath.Glob(debian)
	}
	if len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", fmt.Errorf("%w; install PostgreSQL, as with: sudo apt-get install postgresql", err)
	}
	return filepath.Dir(initdb), nil
}

func (b *bench) dbos() error {
	bin, err := b.postgres()
	if err != nil {
		return err
	}
	driver, err := b.build(".", "./drivers/dbos")
	if err != nil {
		return err
	}
	return b.compare(b.rondo(), &system{
		Name: "DBOS", Durability: "every commit is synced, as is PostgreSQL's default",
		settings: []string{"polling=10ms", "polling=50ms"}, atOnce: []int{64, 256, 1024, 2048}, inline: true,
		start: func(s *site, polling string) error {
			ports, err := freePorts(1)
			if err != nil {
				return err
			}
			var as []string
			if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
				as = []string{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=keep"}
				if _, err := output(s.command("chown", "postgres", s.dir)); err != nil {
					return err
				}
			}
			program := func(name string, args ...string) *exec.Cmd {
				return s.command(slices.Concat(as, []string{filepath.Join(bin, name)}, args)...)
			}
			if _, err := output(program("initdb", "--no-sync", "--auth=trust", "--username=bench", "--locale=C", "--encoding=UTF8", s.data)); err != nil {
				return err
			}
			if err := s.start(program("postgres", "-D", s.data, "-h", loopback, "-p", ports[0], "-k", "",
				"--shared_buffers=512MB", "--max_wal_size=4GB", "--jit=off")); err != nil {
				return err
			}
			if err := s.await("PostgreSQL", func() error { return program("pg_isready", "-h", loopback, "-p", ports[0], "-U", "bench").Run() }); err != nil {
				return err
			}
			return s.drive(driver, "postgres://bench@"+loopback+":"+ports[0]+"/postgres?sslmode=disable", strings.TrimPrefix(polling, "polling="))
		},
	})
}

// temporalSettings lift the limits by which the development server throttles itself,
// and let it hand tasks straight to the worker that asked for them.
var temporalSettings = []string{
	"history.transferProcessorMaxPollRPS=100000", "history.timerProcessorMaxPollRPS=100000", "history.visibilityProcessorMaxPollRPS=100000",
	"history.rps=100000", "matching.rps=100000", "frontend.rps=100000", "frontend.namespaceRPS=100000",
	"history.persistenceMaxQPS=100000", "matching.persistenceMaxQPS=100000", "frontend.persistenceMaxQPS=100000",
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	"system.enableActivityEagerExecution=true", "system.enableEagerWorkflowStart=true",
}

func (b *bench) temporal() error {
	conda, missing := firstOf("micromamba", "mamba", "conda")
	dir, err := b.install("temporal-"+temporalVersion, func(dir string) [][]string {
		return [][]string{{conda, "create", "-y", "-p", dir, "--override-channels", "-c", "conda-forge", "temporalio-cli=" + temporalVersion}}
	})
	if err != nil {
		return errors.Join(err, missing)
	}
	driver, err := b.build(".", "./drivers/temporal")
	if err != nil {
		return err
	}
	temporal := filepath.Join(dir, "bin", "temporal")
	return b.compare(b.rondo(), &system{
		Name: "Temporal", Durability: "SQLite in WAL mode, synced at each commit. This is the development server, and not a production Temporal",
		atOnce: []int{2, 4, 8, 32}, inline: true,
		start: func(s *site, _ string) error {
			ports, err := freePorts(1)
			if err = errors.Join(err, os.Mkdir(s.data, 0o700)); err != nil {
				return err
			}
			// Without its web page it does not look for new versions.
			args := []string{temporal, "server", "start-dev", "--headless", "--ip", loopback, "--port", ports[0], "--log-level=error",
				"--db-filename", filepath.Join(s.data, "db"), "--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"}
			for _, setting := range temporalSettings {
				args = append(args, "--dynamic-config-value", setting)
			}
			if err := s.start(s.command(args...)); err != nil {
				return err
			}
			address := loopback + ":" + ports[0]
			if err := s.await("Temporal", func() error {
				return s.command(temporal, "operator", "namespace", "describe", "--address", address, "--namespace", "default", "--disable-config-file").Run()
			}); err != nil {
				return err
			}
			return s.drive(driver, address)
		},
	})
}

func (b *bench) langgraph() error {
	source, err := filepath.Abs("drivers/langgraph")
	if err != nil {
		return err
	}
	dir, err := b.install("langgraph-1.3.6", func(dir string) [][]string {
		return [][]string{{"python3", "-m", "venv", dir}, {filepath.Join(dir, "bin", "pip"), "install", "-r", filepath.Join(source, "requirements.txt")}}
	})
	if err != nil {
		return err
	}
	ours, theirs := b.rondo(), &system{
		Name: "LangGraph", Durability: "SQLite in WAL mode, synced at each commit; by default the next step does not wait for that",
		settings: []string{"channel=list", "channel=delta"}, atOnce: []int{1, 4},
		start: func(s *site, channel string) error {
			return errors.Join(os.Mkdir(s.data, 0o700),
				s.drive(filepath.Join(dir, "bin", "python"), filepath.Join(source, "driver.py"), filepath.Join(s.data, "db"), channel))
		},
	}
	if err := b.compare(ours, theirs); err != nil {
		return err
	}
	for _, sys := range b.Systems {
		for _, setting := range sys.settings {
			bytes, err := b.conversation(sys, setting, 200)
			if err != nil {
				return err
			}
			b.add(strings.TrimSpace("disk kB for 200 rounds "+setting), sys.Name, bytes/1000)
		}
	}
	return nil
}

// conversation returns the size of a system's files after one thread and a clean stop.
func (b *bench) conversation(sys *system, setting string, rounds int) (bytes float64, err error) {
	err = onSite(b.ctx, func(s *site) error {
		if err := sys.start(s, setting); err != nil {
			return err
		}
		_, err := s.order(load.Order{Threads: 1, Rounds: rounds})
		s.stop()
		bytes = s.disk()
		return err
	})
	return bytes, err
}
