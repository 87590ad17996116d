package textfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
)

func TestReadKeepsToItsLimit(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "flow.yaml")
	if _, err := textfile.Read(path, limit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
	for size, want := range map[int]error{0: nil, limit: nil, limit + 1: schemas.ErrLimit} {
		if err := os.WriteFile(path, []byte(strings.Repeat("a", size)), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := textfile.Read(path, limit); !errors.Is(err, want) || err == nil && len(got) != size {
			t.Errorf("%d bytes: read %d, %v; want %v", size, len(got), err, want)
		}
	}
}
