package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

const (
	maxReplicas = 5
	minMaxBytes = 1e6
	// maxConsumers stands for no limit. A server takes -1 to mean its default, which is 1,000.
	maxConsumers = 1 << 30
	// formatKey, in a stream's metadata, says which format version it holds.
	formatKey = "rondo.format"
	// openPatience bounds Open's wait for a cluster. Its servers take up to nine seconds
	// to miss a leader, and a try that began just before that is lost too.
	openPatience = 20 * time.Second
)

var errNoJetStream = errors.New("JetStream is not enabled on this NATS server or account; start the server with -js, or add a jetstream block to its configuration")

func (b *Bus) streamConfigs(replicas int) []jetstream.StreamConfig {
	p := b.Prefix()
	// The queue and the index can be rebuilt from the log, so they need not wait
	// for the disk. A cluster has no such mode, and cannot change to replicas from it.
	rebuildable := jetstream.AsyncPersistMode
	if replicas > 1 || b.nc.ConnectedClusterName() != "" {
		rebuildable = jetstream.DefaultPersistMode
	}
	// A worker on another machine outlives the server's power cut, and may reconnect long
	// after the others. Only its claim then keeps them from running its step again.
	claims := jetstream.DefaultPersistMode
	if b.onEmbeddedServer() && !b.marked(remoteMark) {
		claims = rebuildable
	}
	var tellHost *jetstream.RePublish // for the manifest
	if b.onEmbeddedServer() {
		tellHost = &jetstream.RePublish{Source: ">", Destination: storedSubject + ">", HeadersOnly: true}
	}
	percent := func(share int64) int64 { return b.opts.MaxBytes / 100 * share }
	configs := []jetstream.StreamConfig{{
		Name: p.LogStream(), Description: "Rondo: the log of every thread",
		Subjects: []string{p.Log("*")}, AllowAtomicPublish: b.onEmbeddedServer(),
		MaxBytes: percent(40), RePublish: tellHost,
	}, {
		Name: p.ContentStream(), Description: "Rondo: large content and idempotency keys",
		Subjects: []string{p.Subject("content", ">"), p.Subject("key", "*")},
		MaxBytes: percent(32), RePublish: tellHost,
		MaxMsgsPerSubject: 1, DiscardNewPerSubject: true,
	}, {
		Name: p.QueueStream(), Description: "Rondo: signals and results on their way",
		Subjects:  []string{p.Subject("signal", ">"), p.Subject("result", ">")},
		Retention: jetstream.WorkQueuePolicy, PersistMode: rebuildable,
		MaxBytes: percent(15), MaxConsumers: maxConsumers,
		MaxMsgsPerSubject: 1, DiscardNewPerSubject: true,
	}, {
		Name: p.IndexStream(), Description: "Rondo: the list of threads",
		Subjects: []string{p.Subject("index", ">")},
		MaxBytes: percent(8), MaxMsgsPerSubject: 1, PersistMode: rebuildable,
	}, {
		Name: p.ClaimStream(), Description: "Rondo: which worker holds each step",
		Subjects: []string{p.Subject("claim", ">")},
		MaxBytes: percent(2), MaxMsgsPerSubject: 1, PersistMode: claims, AllowMsgTTL: true,
	}, {
		Name: p.RegistryStream(), Description: "Rondo: registered workflows, tokens and all else that outlives threads",
		Subjects: []string{p.Subject("registry", ">")},
		MaxBytes: percent(3), MaxMsgsPerSubject: 1,
	}}
	for i := range configs {
		configs[i].Replicas, configs[i].AllowDirect, configs[i].Discard = replicas, true, jetstream.DiscardNew
		// Rondo sends no message IDs, and a server that starts reads all messages within this window.
		configs[i].Duplicates = 100 * time.Millisecond
		configs[i].Metadata = map[string]string{formatKey: strconv.Itoa(schemas.LogVersion)}
	}
	return configs
}

func (b *Bus) openStreams(ctx context.Context) error {
	b.streamsChecked.Store(math.MaxInt64) // Keeps restoreStreams from running meanwhile.
	defer b.streamsChecked.Store(0)
	err := b.repeat(ctx, openPatience, func() error { return b.try(ctx, b.ensureStreams) })
	switch {
	case isDenial(err) && !strings.Contains(err.Error(), "STREAM.INFO"):
		return fmt.Errorf("%w, or first start a moderator, which creates and upgrades the streams", err)
	case errors.Is(err, ErrUnavailable) && b.nc.ConnectedClusterName() != "":
		return fmt.Errorf("%w; a cluster answers only while most of its servers are up, with JetStream, and routed to each other", err)
	}
	return err
}

// restoreStreams looks for streams that have gone missing, at most every few seconds.
func (b *Bus) restoreStreams(ctx context.Context) {
	last, now := b.streamsChecked.Load(), time.Now().Unix()
	if now-last >= 3 && b.streamsChecked.CompareAndSwap(last, now) {
		if err := b.try(ctx, b.ensureStreams); err != nil {
			b.Logger().Debug("cannot check the streams", "error", err)
		}
	}
}

// ensureStreams creates the streams that are missing, and upgrades the others. Any number
// of processes may do so at once.
func (b *Bus) ensureStreams(ctx context.Context) error {
	replicas := max(b.opts.Replicas, 1)
	found := map[string]jetstream.StreamConfig{}
	for _, want := range b.streamConfigs(replicas) { // Look at all before touching any.
		stream, err := b.js.Stream(ctx, want.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return b.streamError(want, err)
		}
		have := stream.CachedInfo().Config
		if err := checkSettings(have, want); err != nil {
			return err
		}
		found[want.Name] = have
	}
	if log, ok := found[b.Prefix().LogStream()]; ok && formatOf(log) < schemas.LogVersion {
		if err := b.checkUnused(ctx); err != nil {
			return err
		}
	}
	replicas = max(replicas, found[b.Prefix().LogStream()].Replicas)
	for _, want := range b.streamConfigs(replicas) {
		var err error
		if have, ok := found[want.Name]; !ok {
			err = b.saveStream(ctx, want, b.js.CreateStream)
		} else if _, differs := b.upgraded(have, want); differs {
			err = b.upgrade(ctx, want)
		}
		if err != nil {
			return b.streamError(want, err)
		}
	}
	b.replicated.Store(b.nc.ConnectedClusterName() != "" || replicas > 1)
	return nil
}

// checkUnused refuses to upgrade the format under processes of an older release, which
// would run on without being able to read what is written next.
func (b *Bus) checkUnused(ctx context.Context) error {
	answers, err := b.AskAll(ctx, b.Prefix().RollCall(), time.Second)
	if err != nil || len(answers) == 0 {
		return err
	}
	// A process of this release answers only after it has upgraded the log.
	log, err := b.js.Stream(ctx, b.Prefix().LogStream())
	if err != nil {
		return err
	}
	config := log.CachedInfo().Config
	if formatOf(config) >= schemas.LogVersion {
		return checkNotNewer(config)
	}
	var names []string
	for _, data := range answers {
		var p schemas.Presence
		_ = schemas.Decode(data, &p) // One that gives no name is still there.
		kind := "worker"
		if p.Inbox != "" {
			kind = "moderator"
		}
		names = append(names, fmt.Sprintf("%s %.100q", kind, p.ID))
	}
	slices.Sort(names)
	return fmt.Errorf("the store has format %d, and cannot be upgraded while processes of an older Rondo use it: %s; stop them first, and then try again",
		formatOf(config), strings.Join(slices.Compact(names), ", "))
}

func formatOf(config jetstream.StreamConfig) int {
	format, _ := strconv.Atoi(config.Metadata[formatKey])
	return format
}

// upgraded returns an existing stream's settings with what is wanted of these: the format, republishing,
// batches, synced claims, and more replicas and room. It takes nothing away, and keeps an operator's other settings.
func (b *Bus) upgraded(have, want jetstream.StreamConfig) (_ jetstream.StreamConfig, differs bool) {
	if formatOf(have) < schemas.LogVersion {
		have.Metadata, differs = maps.Clone(have.Metadata), true
		maps.Copy(have.Metadata, want.Metadata)
		if have.MaxConsumers <= 0 {
			have.MaxConsumers = want.MaxConsumers
		}
	}
	if have.RePublish == nil && want.RePublish != nil {
		have.RePublish, differs = want.RePublish, true
	}
	if !have.AllowAtomicPublish && want.AllowAtomicPublish {
		have.AllowAtomicPublish, differs = true, true
	}
	if have.Name == b.Prefix().ClaimStream() && want.PersistMode != jetstream.AsyncPersistMode {
		differs = differs || have.PersistMode == jetstream.AsyncPersistMode
		have.PersistMode = want.PersistMode
	}
	if have.Replicas < b.opts.Replicas {
		have.Replicas, differs = want.Replicas, true
	}
	if 0 < have.MaxBytes && have.MaxBytes < want.MaxBytes {
		have.MaxBytes, differs = want.MaxBytes, true
	}
	return have, differs
}

// saveStream creates or updates a stream. An account with a limit on consumers refuses a
// higher one, and a server before 2.15 refuses a change to it but has no limit of its own.
func (b *Bus) saveStream(ctx context.Context, config jetstream.StreamConfig, save func(context.Context, jetstream.StreamConfig) (jetstream.Stream, error)) error {
	_, err := save(ctx, config)
	if config.MaxConsumers == maxConsumers && err != nil && strings.Contains(strings.ToLower(err.Error()), "consumers") {
		config.MaxConsumers = -1
		_, err = save(ctx, config)
	}
	return err
}

func (b *Bus) upgrade(ctx context.Context, want jetstream.StreamConfig) error {
	// An update cannot be made conditional, so look again: another process may have asked for more.
	stream, err := b.js.Stream(ctx, want.Name)
	if err != nil {
		return err
	}
	have := stream.CachedInfo().Config
	if format := formatOf(have); format < schemas.LogVersion && have.Name == b.Prefix().IndexStream() {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(b.Prefix().Subject("index", strconv.Itoa(format), ">"))); err != nil {
			return err
		}
	}
	config, _ := b.upgraded(have, want)
	if config.Replicas == have.Replicas && config.PersistMode == have.PersistMode || have.PersistMode != jetstream.AsyncPersistMode {
		return b.saveStream(ctx, config, b.js.UpdateStream)
	}
	// Its mode cannot be changed. The log has its replicas by now, so the cluster is large enough.
	b.Logger().Info("making a stream again so that it can be synced or have replicas; what it held is rebuilt", "stream", want.Name)
	if err = b.js.DeleteStream(ctx, want.Name); err == nil {
		want.MaxBytes = max(want.MaxBytes, have.MaxBytes)
		err = b.saveStream(ctx, want, b.js.CreateStream)
	}
	return err
}

func checkNotNewer(config jetstream.StreamConfig) error {
	if format := formatOf(config); format > schemas.LogVersion {
		return fmt.Errorf("stream %s has format version %d: %w", config.Name, format, schemas.ErrNewer)
	}
	return nil
}

// checkSettings refuses an existing stream that would lose or double work.
func checkSettings(have, want jetstream.StreamConfig) error {
	if err := checkNotNewer(have); err != nil {
		return err
	}
	var fault string
	switch {
	case formatOf(have) == 0:
		return fmt.Errorf("stream %s was not made by Rondo; remove it, or choose another prefix", have.Name)
	case have.Retention != want.Retention || have.DiscardNewPerSubject != want.DiscardNewPerSubject ||
		max(have.MaxMsgsPerSubject, 0) != want.MaxMsgsPerSubject:
		fault = "its retention or its limit per subject was changed"
	case have.MaxAge > 0 || have.Discard == jetstream.DiscardOld && (have.MaxMsgs > 0 || have.MaxBytes > 0):
		fault = "it discards old messages, which would delete the first records of a thread that is still running"
	case have.Storage != want.Storage:
		fault = "it is not kept in files"
	case have.NoAck:
		fault = "it does not acknowledge writes"
	case !have.AllowDirect:
		fault = "it does not allow direct gets"
	default:
		return nil
	}
	return fmt.Errorf("stream %s cannot be used: %s; put that setting back", have.Name, fault)
}

func (b *Bus) streamError(want jetstream.StreamConfig, err error) error {
	switch code := server.ErrorIdentifier(errorCode(err)); {
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return fmt.Errorf("%w: another process is creating stream %s", errAgain, want.Name)
	case code == server.JSStreamReplicasNotSupportedErr:
		return fmt.Errorf("%d replicas need a cluster of at least %[1]d servers, and this is a single server; add servers, or ask for fewer replicas", want.Replicas)
	case code == server.JSClusterNoPeersErrF:
		return fmt.Errorf("the cluster has too few servers for %d replicas (%w); add servers, or ask for fewer replicas", want.Replicas, err)
	case code == server.JSStreamMaxBytesRequired:
		return errors.New("this NATS account requires a max_bytes on each stream; say how much the streams may hold in all, as in: --max-bytes 1GB")
	case code == server.JSStreamMaxStreamBytesExceeded || code == server.JSStorageResourcesExceededErr && want.MaxBytes > 0:
		return fmt.Errorf("the NATS account or server has no room for stream %s with a max_bytes of %d (%s); give a smaller --max-bytes", want.Name, want.MaxBytes, err.Error())
	case code == server.JSStreamSubjectOverlapErr:
		return fmt.Errorf("another stream already takes the subjects of %s (%s); choose another prefix", want.Name, strings.Join(want.Subjects, ", "))
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount),
		errors.Is(err, nats.ErrNoResponders) && b.nc.ConnectedClusterName() == "" && b.folder == nil:
		return errNoJetStream
	case errors.Is(err, nats.ErrNoResponders) && b.folder == nil: // Those of its servers that have JetStream may be down.
		return fmt.Errorf("%w (%w)", errNoJetStream, err)
	default:
		return fmt.Errorf("stream %s: %w", want.Name, err)
	}
}
