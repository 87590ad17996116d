package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
)

const restateVersion = "1.8.1"

func (b *bench) restate() error { return b.besideRestate(b.rondo(), 1, 64, 256, 1024) }

func (b *bench) restate64() error {
	ours := b.rondo()
	ours.atOnce = []int{64}
	return b.besideRestate(ours, 1, 64)
}

func (b *bench) restateCluster() error { return b.besideRestate(b.clustered(3), 3, 64, 256, 1024) }

func (b *bench) besideRestate(ours *system, nodes int, atOnce ...int) error {
	dir, err := b.install("restate-"+restateVersion, func(dir string) [][]string {
		// The package's only install script reports the installation.
		return [][]string{{"npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "@restatedev/restate-server@" + restateVersion}}
	})
	if err != nil {
		return err
	}
	server, _ := filepath.Glob(filepath.Join(dir, "node_modules/@restatedev/restate-server-*/bin/restate-server"))
	if len(server) == 0 {
		return fmt.Errorf("%s has no restate-server for this machine", dir)
	}
	driver, err := b.build(".", "./drivers/restate")
	if err != nil {
		return err
	}
	return b.compare(ours, &system{
		Name: "Restate", Durability: "its log is synced, on most of its nodes, before a call or a result is acted on",
		settings: []string{"default-num-partitions=1", "default-num-partitions=4"}, atOnce: atOnce, inline: nodes == 1,
		start: func(s *site, partitions string) error {
			ingress, admin, err := s.restateNodes(server[0], nodes, partitions)
			if err != nil {
				return err
			}
			return s.drive(driver, ingress, admin)
		},
	})
}

// restateNodes starts Restate, and returns the URLs of its first node.
func (s *site) restateNodes(program string, nodes int, partitions string) (ingress, admin string, err error) {
	ports, err := freePorts(3 * nodes)
	if err != nil {
		return "", "", err
	}
	address := func(node, kind int) string { return loopback + ":" + ports[3*node+kind] }
	var peers, checks []string
	for i := range nodes {
		peers = append(peers, "http://"+address(i, 0))
		checks = append(checks, "http://"+address(i, 1)+"/restate/health", "http://"+address(i, 2)+"/health")
	}
	peerList, _ := json.Marshal(peers) // They are strings.
	for i := range nodes {
		cmd := s.command(program, "--no-logo", "--base-dir", s.data, "--listen-mode=tcp", "--log-filter=error", "--"+partitions,
			"--bind-ip", loopback, "--advertised-host", loopback, "--bind-port", ports[3*i],
			"--node-name", fmt.Sprint("n", i), "--auto-provision", strconv.FormatBool(i == 0))
		cmd.Env = append(cmd.Env, "RESTATE_INGRESS__BIND_ADDRESS="+address(i, 1), "RESTATE_ADMIN__BIND_ADDRESS="+address(i, 2),
			fmt.Sprint("RESTATE_DEFAULT_REPLICATION=", nodes/2+1), "RESTATE_METADATA_CLIENT__ADDRESSES="+string(peerList),
			"RESTATE_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=1", "RESTATE_DISABLE_PROMETHEUS=true", "RESTATE_ROCKSDB_PERF_LEVEL=disable",
			"RESTATE_WORKER__STORAGE__ROCKSDB_DISABLE_STATISTICS=true", "RESTATE_LOG_SERVER__ROCKSDB_DISABLE_STATISTICS=true")
		if err := s.start(cmd); err != nil {
			return "", "", err
		}
	}
	for _, url := range checks {
		if err := s.await("Restate", func() error { return healthy(url) }); err != nil {
			return "", "", err
		}
	}
	return "http://" + address(0, 1), "http://" + address(0, 2), nil
}

func healthy(url string) error {
	resp, err := http.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}
