package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/schemas"
)

const (
	// maxIdle bounds the copies that no step is using, and maxHistories the cached repositories.
	maxIdle      = 32
	maxHistories = 4
	// keptFor is how long edits that could not be recorded stay.
	keptFor = 14 * 24 * time.Hour
)

// A Cache holds a worker's copies. Any number of goroutines and processes may share its folder:
//
//	threads/THREAD/KEY/repo     the thread's commits
//	threads/THREAD/KEY/N/files  a copy, whose index and state are beside it, and whose lock is N.lock
//	histories/                  packs of repositories that travel whole
//	spares/                     cleaned copies, for new threads to begin with
//	kept/                       edits that could not be recorded
//	trash/                      what is being deleted
type Cache struct {
	Dir string
	// Folder is the worker's own folder. Empty means the current one.
	Folder string
}

// boot begins the name of all that a Cache uses again. Nothing there is synced, so what was written
// before the machine last started may have lost any part in a power cut. It is left to be trimmed.
var boot = bootName(bootID())

// bootName makes up a name where the system gives no ID, so that a process trusts only what it wrote itself.
func bootName(id string) string { return schemas.Inline(cmp.Or(id, rand.Text())).Hash()[:8] }

// CacheIn returns the Cache of a state folder.
func CacheIn(state string) Cache { return Cache{Dir: filepath.Join(state, "workspaces")} }

var threadName = regexp.MustCompile(`^[\w-]+$`)

// A place is a folder of the cache that one step holds.
type place struct {
	dir  string
	lock *flock.Flock
}

func (p place) release() {
	_ = os.Chtimes(p.lock.Path(), time.Now(), time.Now())
	_ = p.lock.Close()
}

// locked runs f while nobody else takes or removes a place.
func (c Cache) locked(f func() error) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(c.Dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return f()
}

// take returns the thread's repository, and the first place with that prefix that is free.
func (c Cache) take(ctx context.Context, thread string, files Files, prefix string) (r *repo, p place, err error) {
	if !threadName.MatchString(thread) {
		return nil, p, fmt.Errorf("%.80q is no thread ID", thread)
	}
	if err := files.check(); err != nil {
		return nil, p, err
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, p, err
	}
	folder, err := filepath.Abs(c.Folder)
	if err != nil {
		return nil, p, err
	}
	// A repository borrows from one folder, and its names count from one base.
	home := filepath.Join(dir, "threads", thread, boot+schemas.Inline(files.Base.Commit + folder).Hash()[:8])
	err = c.locked(func() error {
		err := os.MkdirAll(home, 0o700)
		for n, free := 1, false; !free && err == nil; n++ {
			p.dir = filepath.Join(home, fmt.Sprint(prefix, n))
			p.lock = flock.New(p.dir + ".lock")
			free, err = p.lock.TryLock()
		}
		return err
	})
	if err != nil {
		return nil, p, fmt.Errorf("cannot keep a copy of the thread's files: %w; make %s writable, or set XDG_STATE_HOME to another folder", err, dir)
	}
	if r, err = openRepo(ctx, filepath.Join(home, "repo"), folder, files); err != nil {
		p.release()
		return nil, p, err
	}
	r.histories = filepath.Join(dir, "histories")
	return r, p, nil
}

// Threads returns the threads that have copies.
func (c Cache) Threads() (ids []string) {
	for _, dir := range children(filepath.Join(c.Dir, "threads")) {
		ids = append(ids, filepath.Base(dir))
	}
	return ids
}

// Remove deletes a thread's copies, unless one of them is in use.
func (c Cache) Remove(thread string) error {
	dir, err := filepath.Abs(filepath.Join(c.Dir, "threads", thread))
	if !threadName.MatchString(thread) || !disk.Exists(dir) {
		return err
	}
	var first *flock.Flock
	err = c.locked(func() error {
		locks := locksOf(dir)
		if len(locks) == 0 || slices.ContainsFunc(locks, held) {
			return nil
		}
		first = flock.New(locks[0])
		return first.Lock()
	})
	if err != nil {
		return err
	}
	if first != nil {
		_ = c.makeSpare(context.Background(), strings.TrimSuffix(first.Path(), ".lock")) // Failing that, it is deleted.
		_ = first.Close()
	}
	return errors.Join(c.locked(func() (err error) {
		if !slices.ContainsFunc(locksOf(dir), held) {
			err = c.discard(dir)
		}
		for _, spare := range oldest(children(filepath.Join(c.Dir, "spares")), maxSpares) {
			err = errors.Join(err, c.discard(spare))
		}
		return err
	}), c.emptyTrash())
}

// trim deletes what is past the cache's bounds, least recently used first.
func (c Cache) trim() error {
	return errors.Join(c.locked(func() (err error) {
		var idle []string
		for _, thread := range children(filepath.Join(c.Dir, "threads")) {
			locks := locksOf(thread)
			if len(locks) == 0 {
				err = errors.Join(err, c.discard(thread))
			}
			idle = append(idle, slices.DeleteFunc(locks, held)...)
		}
		for _, lock := range oldest(idle, maxIdle) {
			err = errors.Join(err, c.discard(strings.TrimSuffix(lock, ".lock")), os.Remove(lock))
			if thread := filepath.Dir(filepath.Dir(lock)); len(locksOf(thread)) == 0 {
				err = errors.Join(err, c.discard(thread))
			}
		}
		for _, dir := range oldest(children(filepath.Join(c.Dir, "histories")), maxHistories) {
			err = errors.Join(err, c.discard(dir))
		}
		for _, dir := range children(filepath.Join(c.Dir, "kept")) {
			if time.Since(modified(dir)) > keptFor {
				err = errors.Join(err, c.discard(dir))
			}
		}
		return err
	}), c.emptyTrash())
}

// discard moves a folder to the trash, so that the lock is not held while it is deleted.
func (c Cache) discard(dir string) error {
	if !disk.Exists(dir) {
		return nil
	}
	_, err := c.move(dir, "trash", "")
	return err
}

// move gives dir a new name in a folder of the cache.
func (c Cache) move(dir, to, prefix string) (string, error) {
	to, err := filepath.Abs(filepath.Join(c.Dir, to))
	if err != nil {
		return "", err
	}
	moved := filepath.Join(to, prefix+rand.Text()[:8])
	if err := os.MkdirAll(to, 0o700); err != nil {
		return "", err
	}
	return moved, os.Rename(dir, moved)
}

func (c Cache) emptyTrash() (err error) {
	for _, dir := range children(filepath.Join(c.Dir, "trash")) {
		err = errors.Join(err, removeAll(dir))
	}
	return err
}

func children(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // Most of the cache's folders are made only when needed.
	for _, e := range entries {
		paths = append(paths, filepath.Join(dir, e.Name()))
	}
	return paths
}

func locksOf(thread string) (locks []string) {
	for _, home := range children(thread) {
		locks = append(locks, slices.DeleteFunc(children(home), func(path string) bool { return filepath.Ext(path) != ".lock" })...)
	}
	return locks
}

func held(path string) bool {
	lock := flock.New(path)
	defer func() { _ = lock.Close() }()
	free, _ := lock.TryLock()
	return !free
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// oldest returns all but the newest few.
func oldest(paths []string, keep int) []string {
	if len(paths) <= keep {
		return nil
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(modified(b).Compare(modified(a)), strings.Compare(a, b)) })
	return paths[keep:]
}
