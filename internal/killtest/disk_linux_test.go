package killtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

// A disk is an ext4 file system on a loop device. It writes as late as it may, so that a power
// cut loses all that was not synced.
type disk struct{ image, dir string }

// EXT4_IOC_SHUTDOWN with EXT4_GOING_FLAGS_NOLOGFLUSH stops a file system at once, and writes neither
// its data nor its journal. The kernel's own tests cut the power so.
const (
	shutdownRequest = 0x8004587D
	shutdownNoFlush = 2
)

// addDisk gives a host a disk, which is mounted at a folder of the site.
func (l *lab) addDisk(h *host, dir string) {
	d := &disk{image: "/run/" + h.name + ".img", dir: l.path(dir)}
	must(l.t, os.MkdirAll(d.dir, 0o700))
	must(l.t, command("mkfs.ext4", "-q", "-m", "0", "-b", "4096", "-J", "size=16", "-E", "lazy_journal_init", d.image, "1G"))
	must(l.t, d.mount())
	l.t.Cleanup(func() {
		if l.t.Failed() { // For whoever looks into it.
			_ = os.CopyFS(d.dir+"-copy", os.DirFS(d.dir))
		}
		_ = unix.Unmount(d.dir, unix.MNT_DETACH) // It ends with the namespace in any case.
	})
	h.disk = d
}

func (d *disk) mount() error {
	return command("mount", "-o", "loop,noauto_da_alloc,noinit_itable,commit=600", d.image, d.dir)
}

// loseUnsynced leaves the disk as it is after a power cut. Its users must have been killed.
func (d *disk) loseUnsynced() error {
	root, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdownRequest, shutdownNoFlush), root.Close()); err != nil {
		return fmt.Errorf("shutting down %s: %w", d.dir, err)
	}
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) { // A worker's programs outlive it by a moment.
		if err := unix.Unmount(d.dir, 0); err == nil {
			return d.mount()
		} else if time.Since(began) > testenv.Patience {
			return fmt.Errorf("unmounting %s: %w", d.dir, err)
		}
	}
}

// fill takes all the room that is left, and for the given time all that is freed.
func (d *disk) fill(length time.Duration) error {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	if err != nil {
		return err
	}
	var size int64
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for more := int64(1 << 26); more >= 4096; {
			if err = unix.Fallocate(int(filler.Fd()), 0, size, more); err == nil {
				size += more
			} else {
				more /= 4
			}
		}
	}
	if errors.Is(err, unix.ENOSPC) {
		err = nil
	}
	// The blocks are free only once the journal has their release.
	return errors.Join(err, filler.Truncate(0), filler.Sync(), filler.Close(), os.Remove(filler.Name()))
}

// newBootID gives the processes that start from now on another ID of the machine's boot.
func newBootID() error { return os.WriteFile(bootFile, []byte(rand.Text()), 0o600) }

// bootFile stands in for the kernel's, within the lab.
const bootFile = "/run/boot_id"

// cutPower stops hosts for a time. They say nothing more on the network, and lose what they have not synced.
func (l *lab) cutPower(length time.Duration, hosts ...*host) (err error) {
	for _, h := range hosts {
		for _, v := range h.services {
			defer v.keepDown()()
		}
	}
	defer l.network.spoil(partition(hosts, nil)...)()
	for _, h := range hosts {
		for _, v := range h.services {
			v.kill(0)
		}
	}
	for _, h := range hosts {
		err = errors.Join(err, h.disk.loseUnsynced())
	}
	time.Sleep(length)
	return errors.Join(err, newBootID())
}
