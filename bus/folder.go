package bus

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
)

// The files of a data folder.
const (
	hostLock  = "host.lock"  // held by the process that hosts the bus
	serveLock = "serve.lock" // held by a process that insists on hosting it
	urlFile   = "url"        // there while the bus is hosted, or after a crash
	crashFile = "crashed"    // there after a crash, until the folder has been checked
	tokenFile = "token"
	portFile  = "port"
	storeDir  = "bus"
	holdsDir  = "runs"

	streamsDir   = storeDir + "/jetstream/$G/streams"
	settingsFile = "meta.inf" // in a stream's folder
	manifestFile = storeDir + "/manifest"
	checkedFile  = storeDir + "/checked"
	damagedDir   = "damaged"
	reportFile   = damagedDir + "/report.txt" // there until the damage is repaired
)

const (
	// hostPatience is how long Open waits for another process to bring the bus up.
	hostPatience = 30 * time.Second
	handOverPoll = 20 * time.Millisecond
)

// A folder is this process's part in sharing an embedded bus. Whoever holds the
// lock hosts the bus and writes its URL. It is the connection's dialer, so every
// reconnect first tries to take over.
type folder struct {
	opts      Options
	serve     *flock.Flock // held, if opts.Listen is set
	noteFault func(error)
	retired   atomic.Bool // keeps a process that is leaving from taking the bus over

	mu        sync.Mutex
	host      *host
	token     string
	fault     error     // why this process could not host
	nextStart time.Time // after a fault, since each start reads the whole folder
}

// openFolders has the data folders that this process uses, since Ctrl-Z is for all of it.
var openFolders sync.Map

func (b *Bus) embed(ctx context.Context) error {
	f := &folder{opts: b.opts, noteFault: b.noteFault}
	b.folder = f
	err := MakeDataDir(f.opts.Data)
	if err == nil && f.opts.Listen != "" {
		f.serve = flock.New(f.path(serveLock))
		err = f.insist(ctx)
	}
	if err != nil {
		return err
	}
	openFolders.Store(f, true)
	handOverOnSuspend()
	options := append(b.natsOptions(handOverPoll), nats.SetCustomDialer(f), nats.SkipHostLookup(), nats.TokenHandler(func() string { return locked(f, &f.token) }))
	for deadline := time.Now().Add(hostPatience); ; {
		if b.nc, err = nats.Connect("nats://embedded", options...); err == nil {
			return nil
		}
		if fault := locked(f, &f.fault); fault != nil {
			return fault
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another process holds %s but its bus does not answer (%w); "+
				"if that process is stopped, continue it or end it", f.path(hostLock), err)
		}
		if err := sleep(ctx, handOverPoll); err != nil {
			return err
		}
	}
}

func (f *folder) path(name string) string { return filepath.Join(f.opts.Data, name) }

// MakeDataDir makes a data folder that only its owner can read. One that already
// holds other things keeps its mode; what Rondo puts there is private either way.
func MakeDataDir(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		entries, _ := os.ReadDir(dir)
		if len(entries) == 0 {
			_ = os.Chmod(dir, 0o700) // It may be a mount that is not ours.
		}
		err = os.MkdirAll(filepath.Join(dir, holdsDir), 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot use the data folder %s: %w", dir, roomError(err))
	}
	return nil
}

// insist makes any other host step down.
func (f *folder) insist(ctx context.Context) error {
	// Others hold this lock for a moment when they test it.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if won, _ := f.serve.TryLockContext(ctx, handOverPoll); !won {
		return fmt.Errorf("another process already serves %s; stop it, or use another data folder", f.opts.Data)
	}
	return nil
}

// Dial connects to the host of the bus, which this process becomes if it can.
func (f *folder) Dial(network, _ string) (net.Conn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.host == nil && !f.retired.Load() && !f.claimed() && time.Now().After(f.nextStart) {
		if f.host, f.fault = startHost(f); f.fault != nil {
			if f.nextStart = time.Now().Add(restartPause); f.token != "" { // Otherwise Open returns the error.
				f.noteFault(f.fault)
			}
			return nil, f.fault
		}
	}
	if f.insists() && f.host == nil {
		return nil, errors.New("the present host has not stepped down")
	}
	u, err := readURL(f.opts.Data)
	if err != nil {
		return nil, err
	}
	f.token = u.User.Username()
	dialer := &net.Dialer{Timeout: 2 * time.Second}
	if u.Scheme == "tls" {
		return tls.DialWithDialer(dialer, network, u.Host, ownHost())
	}
	return dialer.Dial(network, u.Host)
}

// SkipTLSHandshake leaves TLS to Dial, since one host of the bus may use it and the next not.
func (*folder) SkipTLSHandshake() bool { return true }

// ownHost is for the address in the folder's private file, which is one of this machine.
// The certificate there is for the name by which other machines know it.
func ownHost() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func (f *folder) insists() bool { return f.serve != nil && f.serve.Locked() }

// claimed reports whether another process insists on hosting.
func (f *folder) claimed() bool { return !f.insists() && isLocked(f.path(serveLock)) }

// stepDown stops hosting, if h still is the host.
func (f *folder) stepDown(h *host) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.host == h {
		f.stopHost()
	}
}

func (f *folder) stopHost() {
	if f.host != nil {
		f.host.stop()
		f.host = nil
	}
}

// pause hands the bus over, and keeps this process from hosting until resume is called.
func (f *folder) pause() (resume func()) {
	f.mu.Lock()
	f.stopHost()
	if f.serve == nil || f.retired.Load() {
		return f.mu.Unlock
	}
	_ = f.serve.Unlock()
	return func() {
		defer f.mu.Unlock()
		_ = f.insist(context.Background()) // If another process serves the folder by now, this one uses its bus.
	}
}

func (f *folder) close() {
	openFolders.Delete(f)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopHost()
	if f.serve != nil {
		_ = f.serve.Unlock()
	}
}

// locked returns one of the fields that the folder's lock guards.
func locked[T any](f *folder, field *T) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *field
}

// makeToken returns the folder's token, which lasts as long as the folder. Only
// the host calls it.
func (f *folder) makeToken() (string, error) {
	data, err := os.ReadFile(f.path(tokenFile))
	if token := strings.TrimSpace(string(data)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := rand.Text()
	return token, writeFile(f.path(tokenFile), []byte(token+"\n"), true)
}

// EmbeddedURL returns the nats://TOKEN@HOST:PORT of the embedded bus that runs
// in a data folder (see DataDir), or an error if none does.
func EmbeddedURL(dir string) (string, error) {
	dir, err := DataDir(dir)
	if err != nil {
		return "", err
	}
	if isLocked(filepath.Join(dir, hostLock)) {
		if u, err := readURL(dir); err == nil {
			// The file may be that of a host that crashed.
			options := []nats.Option{nats.NoReconnect()}
			if u.Scheme == "tls" {
				options = append(options, nats.Secure(ownHost()))
			}
			if nc, err := nats.Connect(u.String(), options...); err == nil {
				nc.Close()
				return u.String(), nil
			}
		}
	}
	return "", fmt.Errorf("no embedded bus is running in %s; start one with: rondo serve", dir)
}

func readURL(dir string) (*url.URL, error) {
	data, err := os.ReadFile(filepath.Join(dir, urlFile))
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimSpace(string(data)))
	if err != nil {
		return nil, fmt.Errorf("%s holds no URL", filepath.Join(dir, urlFile))
	}
	return u, nil
}

// writeFile replaces a private file in one step, and if durable is set waits for the disk.
func writeFile(path string, data []byte, durable bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	if err = os.Rename(file.Name(), path); err == nil && durable {
		if dir, err := os.Open(filepath.Dir(path)); err == nil {
			_, _ = dir.Sync(), dir.Close() // Windows cannot sync a folder.
		}
	}
	return err
}

// isLocked reports whether a process holds the lock file, without making one.
func isLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if free {
		_ = lock.Unlock()
	}
	return err == nil && !free
}

// Hold marks name as alive until release is called or the process dies. Unlike
// an answer on the bus, the mark holds through a hand-over and while the process
// is suspended. On an existing server only this Bus sees it.
func (b *Bus) Hold(name string) (release func(), err error) {
	if b.folder == nil {
		b.held.Store(name, true)
		return func() { b.held.Delete(name) }, nil
	}
	dir := b.folder.path(holdsDir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries { // Left by processes that were killed.
		info, err := entry.Info()
		if path := filepath.Join(dir, entry.Name()); err == nil && time.Since(info.ModTime()) > time.Minute && !isLocked(path) {
			_ = os.Remove(path)
		}
	}
	lock := flock.New(filepath.Join(dir, filepath.Base(name)))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("cannot use the data folder %s: %w", b.opts.Data, err)
	}
	return func() {
		_ = lock.Unlock()
		_ = os.Remove(lock.Path())
	}, nil
}

// Held reports whether this Bus, or a process that shares the embedded bus's
// folder, holds name.
func (b *Bus) Held(name string) bool {
	_, here := b.held.Load(name)
	return here || b.folder != nil && isLocked(filepath.Join(b.folder.path(holdsDir), filepath.Base(name)))
}

// Embedded reports whether this is the embedded bus, reached through its folder.
func (b *Bus) Embedded() bool { return b.folder != nil }
