package bus

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	leaderPoll = 5 * time.Second
	// leaderlessPolls outlast two elections, and end before a moderator that has just started runs out of patience.
	leaderlessPolls = 5
)

// MendStreams makes a cluster's queue, claims or index again whenever that can get no leader, until ctx ends.
//
// When a replicated stream runs empty, as the queue does all the time, a server deletes its last block, and does
// not sync the note of its sequence (nats-server 2.15.3, removeMsgBlock). After a power cut it may be behind
// its own snapshot, and then waits for a leader to catch up from. If all servers do, none is ever elected.
func (b *Bus) MendStreams(ctx context.Context) {
	p, polls := b.Prefix(), map[string]int{}
	for sleep(ctx, leaderPoll) == nil {
		for _, name := range []string{p.QueueStream(), p.ClaimStream(), p.IndexStream()} {
			if config := b.leaderless(ctx, name); config == nil {
				polls[name] = 0
			} else if polls[name]++; polls[name] == leaderlessPolls {
				polls[name] = 0
				b.remake(ctx, *config)
			}
		}
	}
}

func (b *Bus) remake(ctx context.Context, config jetstream.StreamConfig) {
	b.Logger().Warn("making a stream again, since the cluster elects no leader for it; what it held is rebuilt", "stream", config.Name)
	if err := b.try(ctx, func(ctx context.Context) error { return b.js.DeleteStream(ctx, config.Name) }); err != nil {
		b.Logger().Warn("cannot delete the stream", "stream", config.Name, "error", err)
	}
	// If this fails, the next process that misses the stream creates it, without an operator's settings.
	_ = b.try(ctx, func(ctx context.Context) error { return b.saveStream(ctx, config, b.js.CreateStream) })
}

// leaderless returns a stream's settings if it has no leader, although the log has one that hears from all its servers.
func (b *Bus) leaderless(ctx context.Context, name string) *jetstream.StreamConfig {
	if !b.Replicated() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, name)
	if err != nil || stream.CachedInfo().Cluster == nil || stream.CachedInfo().Cluster.Leader != "" {
		return nil
	}
	log, err := b.js.Stream(ctx, b.Prefix().LogStream())
	if err != nil {
		return nil
	}
	// In a larger cluster the stream may be on other servers, which are merely down.
	c, silent := log.CachedInfo().Cluster, func(p *jetstream.PeerInfo) bool { return p.Offline || p.Active > leaderPoll }
	offline := func(p *jetstream.PeerInfo) bool { return p.Offline }
	if c == nil || c.Leader == "" || slices.ContainsFunc(c.Replicas, silent) || slices.ContainsFunc(stream.CachedInfo().Cluster.Replicas, offline) {
		return nil
	}
	return &stream.CachedInfo().Config
}
