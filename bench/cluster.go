package main

import (
	"fmt"
	"strings"

	"github.com/rondo/rondo/bus"
)

func (b *bench) replicas() error {
	return each(b.runs, []int{1, 3}, func(replicas int, column string) error {
		sys := b.clustered(replicas)
		sys.Name, sys.AtOnce = column, 64
		return sys.measure(b.ctx, b.seconds, &b.report)
	})
}

// clustered is rondo moderator and a driver, beside NATS servers that sync every write.
func (b *bench) clustered(servers int) *system {
	sys := b.rondo()
	sys.atOnce = []int{64, 256, 1024}
	sys.start = func(s *site, _ string) error {
		url, err := s.cluster(b, servers)
		if err != nil {
			return err
		}
		if err := s.await("the cluster", func() error {
			conn, err := bus.Open(b.ctx, bus.Options{URL: url, Replicas: servers, Prefix: prefix})
			if err == nil {
				conn.Close()
			}
			return err
		}); err != nil {
			return err
		}
		if err := s.start(s.command(b.program, "moderator", "--nats", url)); err != nil {
			return err
		}
		return s.drive(b.self, "rondo-driver", url)
	}
	return sys
}

// cluster starts NATS servers, routed to each other if there are several.
func (s *site) cluster(b *bench, servers int) (string, error) {
	ports, err := freePorts(2 * servers)
	if err != nil {
		return "", err
	}
	var urls, routes []string
	for _, port := range ports[servers:] {
		routes = append(routes, fmt.Sprintf(`"nats://%s:%s"`, loopback, port))
	}
	for i, port := range ports[:servers] {
		settings := "jetstream {sync_interval: always}"
		if servers > 1 {
			settings += fmt.Sprintf("\ncluster {name: bench, listen: %s:%s, routes: [%s]}", loopback, ports[servers+i], strings.Join(routes, ", "))
		}
		url, err := s.natsServer(b, "nats-server", fmt.Sprint("n", i), port, settings)
		if err != nil {
			return "", err
		}
		urls = append(urls, url)
	}
	return strings.Join(urls, ","), nil
}
