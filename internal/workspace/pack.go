package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/internal/git"
	"github.com/rondo/rondo/schemas"
)

const (
	// maxChange bounds the files that one step writes, and those that are uncommitted at a start.
	maxChange = 256 << 20
	// maxHistory bounds the commits that no remote has.
	maxHistory = 1 << 30
	// partSize keeps each part of a pack within schemas.MaxContent.
	partSize = 32 << 20
)

// strict makes git refuse a tree with a path such as ".git/config" or "..". It lets pass
// what old commits have, and what .gitmodules says, from which Rondo takes no URL.
var strict = "--strict=" + strings.Join([]string{
	"badDate", "badEmail", "badName", "badTimezone", "missingEmail", "missingNameBeforeEmail", "missingSpaceBeforeDate",
	"missingSpaceBeforeEmail", "zeroPaddedDate", "zeroPaddedFilemode", "gitmodulesName", "gitmodulesPath", "gitmodulesUpdate", "gitmodulesUrl=ignore",
}, "=ignore,")

// pack returns the objects of a commit that the others lack, as differences from theirs.
func pack(ctx context.Context, r git.Repo, limit int64, commit string, others ...string) ([]schemas.Blob, error) {
	revs := revisions(commit, others)
	// Files at the limit that do not compress take a little more room in a pack.
	w := &partWriter{room: limit + limit/32}
	_, err := r.Stream(ctx, strings.NewReader(revs), w, "pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--no-use-bitmap-index", "--stdout")
	if w.room < 0 {
		return nil, packTooLarge(ctx, r, limit, revs)
	}
	w.flush(w.rest.Len())
	return w.parts, err
}

func revisions(commit string, others []string) string {
	return strings.Join(append([]string{commit}, others...), "\n^") + "\n"
}

type partWriter struct {
	parts []schemas.Blob
	rest  bytes.Buffer
	room  int64
}

func (w *partWriter) Write(p []byte) (int, error) {
	if w.room -= int64(len(p)); w.room < 0 {
		return 0, schemas.ErrLimit
	}
	if w.rest.Write(p); w.rest.Len() > partSize {
		w.flush(partSize)
	}
	return len(p), nil
}

func (w *partWriter) flush(n int) {
	w.parts = append(w.parts, schemas.Inline(string(w.rest.Next(n))))
}

// unpack adds a pack to a repository, whole or not at all.
func (f Files) unpack(ctx context.Context, r git.Repo, parts []schemas.Blob, flags ...string) error {
	if len(parts) == 0 {
		return nil
	}
	in := &partReader{ctx: ctx, files: f, parts: parts, part: strings.NewReader("")}
	_, err := r.Stream(ctx, in, nil, append([]string{"index-pack", "--stdin", "--fix-thin"}, flags...)...)
	if in.err != nil {
		return busError{in.err}
	}
	return err
}

// A partReader holds one part in memory at a time.
type partReader struct {
	ctx   context.Context
	files Files
	parts []schemas.Blob
	part  *strings.Reader
	err   error
}

func (r *partReader) Read(p []byte) (int, error) {
	for r.part.Len() == 0 {
		if len(r.parts) == 0 || r.err != nil {
			return 0, io.EOF
		}
		var text string
		text, r.err = r.files.text(r.ctx, r.parts[0])
		r.part, r.parts = strings.NewReader(text), r.parts[1:]
	}
	return r.part.Read(p)
}

func (f Files) text(ctx context.Context, part schemas.Blob) (string, error) {
	if part.Stored() {
		return f.Fetch(ctx, part)
	}
	return part.Text, nil
}

type sizedFile struct {
	path string
	size int64
}

// tooLarge names the largest of the files.
func tooLarge(limit int64, files []sizedFile) error {
	slices.SortFunc(files, func(a, b sizedFile) int { return cmp.Compare(b.size, a.size) })
	var largest []string
	for _, f := range files[:min(len(files), 5)] {
		largest = append(largest, fmt.Sprintf("%s (%s)", f.path, humanize.IBytes(uint64(f.size))))
	}
	return fmt.Errorf("%w of %d MiB; the largest files are %s", schemas.ErrLimit, limit>>20, list(largest))
}

// checkSize refuses files that are too large together, before any is read.
func checkSize(root string, paths []string) error {
	var total int64
	var files []sizedFile
	for _, path := range paths {
		if info, err := os.Lstat(filepath.Join(root, path)); err == nil && info.Mode().IsRegular() {
			total, files = total+info.Size(), append(files, sizedFile{path, info.Size()})
		}
	}
	if total > maxChange {
		return tooLarge(maxChange, files)
	}
	return nil
}

func packTooLarge(ctx context.Context, r git.Repo, limit int64, revs string) error {
	// The limit is the error, even if the files cannot be named.
	objects, _ := r.Feed(ctx, revs, "rev-list", "--objects", "--stdin")
	sizes, _ := r.Feed(ctx, objects, "cat-file", "--batch-check=%(objecttype) %(objectsize) %(rest)")
	var files []sizedFile
	for line := range strings.SplitSeq(sizes, "\n") {
		if f := strings.SplitN(line, " ", 3); len(f) == 3 && f[0] == "blob" {
			size, _ := strconv.ParseInt(f[1], 10, 64)
			files = append(files, sizedFile{f[2], size})
		}
	}
	return tooLarge(limit, files)
}
