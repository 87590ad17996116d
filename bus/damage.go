package bus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// restartSubject is where the host of the embedded bus is asked to start it again.
const restartSubject = "$RONDO.restart"

func readReport(f *folder) []string {
	data, _ := os.ReadFile(f.path(reportFile)) // A sound folder has none.
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

func (b *Bus) warnOfDamage() {
	const mostShown = 10
	if b.folder == nil {
		return
	}
	report := readReport(b.folder)
	if len(report) > mostShown {
		report = append(report[:mostShown], fmt.Sprintf("and %d more", len(report)-mostShown))
	}
	if len(report) > 0 {
		b.Logger().Warn(fmt.Sprintf("the data folder %s is damaged: %s; see: rondo doctor", b.opts.Data, strings.Join(report, "; ")))
	}
}

// CheckFolder returns a sentence for each fault that has been found in the data folder's
// files since EndRepair. Files are checked only while the server is stopped, so this
// restarts a bus that another process hosts. On an existing server it returns nothing.
func (b *Bus) CheckFolder(ctx context.Context) ([]string, error) {
	if b.folder == nil {
		return nil, nil
	}
	if locked(b.folder, &b.folder.host) == nil {
		if err := b.restartHost(ctx); err != nil {
			return nil, err
		}
	}
	return readReport(b.folder), nil
}

func (b *Bus) restartHost(ctx context.Context) error {
	link := b.Link()
	// If this fails, the host has gone, and the next one checks the files.
	_ = b.nc.Publish(restartSubject, nil)
	select {
	case <-link.Replaced():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(hostPatience):
		return fmt.Errorf("%w: %w", ErrUnavailable, nats.ErrTimeout)
	}
}

// EndRepair ends the warnings about the faults that CheckFolder has returned, and keeps
// their report beside the damaged files. It restarts the bus for a new manifest, since
// Delete makes the manifest forget the whole stream.
func (b *Bus) EndRepair(ctx context.Context) error {
	if b.folder == nil {
		return nil
	}
	kept := filepath.Join(b.folder.path(damagedDir), time.Now().UTC().Format("20060102-150405.000")+".txt")
	if err := os.Rename(b.folder.path(reportFile), kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return b.restartHost(ctx)
}

// KeepAside writes a file beside the damaged ones in the data folder, and returns its
// path. On an existing server that is the folder that the embedded bus would use.
func (b *Bus) KeepAside(name string, data []byte) (string, error) {
	dir, err := DataDir(b.opts.Data)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, damagedDir, time.Now().UTC().Format("20060102-150405.000-")+name)
	return path, writeFile(path, data, true)
}
