package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A server tells its sync setting only to its system account, which may export
// this subject, and on its monitoring port. No answer of the JetStream API has it.
const serverReport = "$SYS.REQ.SERVER.PING.JSZ"

const (
	reportWait  = 300 * time.Millisecond
	monitorWait = 3 * time.Second
	syncAdvice  = "set sync_interval: always in the jetstream block of every server"
)

// A report is the part of a server's JSZ that matters here.
type report struct{ Config server.JetStreamConfig }

// Risks returns a sentence for each way in which an existing server may lose a
// record that it has acknowledged, or may for all that can be seen. Monitors are the
// URLs of the servers' monitoring ports, if the caller knows any.
func (b *Bus) Risks(ctx context.Context, monitors ...string) []string {
	if b.Embedded() {
		return nil
	}
	risks := b.syncRisks(ctx, monitors)
	if b.nc.ConnectedClusterName() != "" {
		if log, err := b.js.Stream(ctx, b.Prefix().LogStream()); err == nil && log.CachedInfo().Config.Replicas < 3 {
			risks = append(risks, fmt.Sprintf("the log is on only %d of the cluster's servers, so it stops when one of those does; "+
				"ask for 3 replicas", log.CachedInfo().Config.Replicas))
		}
	}
	return risks
}

func (b *Bus) syncRisks(ctx context.Context, monitors []string) (risks []string) {
	switch {
	case b.marked(lazyMark):
		return []string{"this embedded bus syncs lazily, so a power cut can lose the last seconds of acknowledged work; serve it without lazy sync"}
	case b.onEmbeddedServer():
		return nil
	}
	reports := map[string]report{}
	for _, monitor := range monitors {
		if host, r, err := readMonitor(ctx, monitor); err != nil {
			risks = append(risks, fmt.Sprintf("cannot read a NATS server's sync setting from its monitoring port: %v", err))
		} else {
			reports[host] = r
		}
	}
	if len(monitors) == 0 {
		if reports = b.askServers(ctx); len(reports) == 0 {
			return []string{"cannot see how often the NATS server syncs, and by default a power cut can lose two minutes of acknowledged work; " + syncAdvice}
		}
	}
	for name, r := range reports {
		if !r.Config.SyncAlways && r.Config.SyncInterval > 0 { // A server with no JetStream has neither.
			risks = append(risks, fmt.Sprintf("NATS server %s syncs only every %s, so a power cut can lose that much acknowledged work; %s",
				name, r.Config.SyncInterval, syncAdvice))
		}
	}
	slices.Sort(risks)
	return risks
}

func (b *Bus) askServers(ctx context.Context) map[string]report {
	reports := map[string]report{}
	answers, _ := b.AskAll(ctx, serverReport, reportWait) // No answer is what most accounts get.
	for _, data := range answers {
		var answer struct {
			Server struct{ Name string }
			Data   *report
		}
		if json.Unmarshal(data, &answer) == nil && answer.Data != nil {
			reports[answer.Server.Name] = *answer.Data
		}
	}
	return reports
}

func readMonitor(ctx context.Context, monitor string) (host string, r report, err error) {
	if !strings.Contains(monitor, "://") {
		monitor = "http://" + monitor
	}
	u, err := url.Parse(monitor)
	if err != nil { // Its text would quote any password.
		return "", r, fmt.Errorf("%w: the URL must look like http://HOST:8222", ErrOptions)
	}
	ctx, cancel := context.WithTimeout(ctx, monitorWait)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.JoinPath("jsz").String(), nil)
	if err != nil {
		return "", r, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", r, err
	}
	defer resp.Body.Close()
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&r) != nil || r.Config.SyncInterval == 0 {
		return "", r, fmt.Errorf("%s answered %s with no JetStream configuration", u.Host, resp.Status)
	}
	return u.Host, r, nil
}
