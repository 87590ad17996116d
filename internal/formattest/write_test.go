package formattest

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

var write = flag.Bool("write", false, "write the fixture of the present format version")

// TestWriteFixture writes to a scratch folder unless it is told otherwise, so the
// generator is known to work on the day that it is needed.
func TestWriteFixture(t *testing.T) {
	dir, here := t.TempDir(), must(os.Getwd())(t)
	if *write {
		dir = filepath.Join(here, "testdata", fmt.Sprint("v", schemas.LogVersion))
		check(t, os.Mkdir(dir, 0o755)) // It fails rather than replace one.
	}
	opts := testbus.Options(t)
	opts.LazySync = false
	b := must(bus.Open(t.Context(), opts))(t)
	closeBus := sync.OnceFunc(b.Close)
	t.Cleanup(closeBus)
	g := &generator{t: t, ctx: client.As(t.Context(), author), bus: b, client: client.New(b), store: store.New(b), ids: map[string]string{}}
	stop := moderate(t, b)
	g.fill()
	g.fillFormat2()
	stop()

	shown := map[string]facts{}
	for name, id := range g.ids {
		if shown[name] = factsOf(must(g.client.Get(t.Context(), id))(t)); shown[name].CalledBy != "" {
			continue // It is in its caller's export.
		}
		var export bytes.Buffer
		check(t, g.client.Export(t.Context(), id, &export))
		check(t, os.WriteFile(filepath.Join(dir, name+".jsonl"), export.Bytes(), 0o644))
	}
	check(t, os.WriteFile(filepath.Join(dir, "threads.json"), append(must(json.MarshalIndent(shown, "", " "))(t), '\n'), 0o644))
	must(g.client.List(t.Context(), client.Filter{}))(t) // That writes the index.
	closeBus()
	writeArchive(t, opts.Data, filepath.Join(dir, "data.zip"), append(g.private, here))
	if got := len(open(t, dir).threads); got != len(g.ids) {
		t.Errorf("the fixture has %d threads, want %d", got, len(g.ids))
	}
}

// writeArchive packs a data folder without its token, port and locks. It fails if that
// holds any of the private texts, or names this machine.
func writeArchive(t *testing.T, data, path string, private []string) {
	host, _ := os.Hostname()
	private = append(private, strings.TrimSpace(string(must(os.ReadFile(filepath.Join(data, "token")))(t))), data)
	if u, err := user.Current(); err == nil {
		private = append(private, u.Username+"@"+host)
	}
	if len(host) > 7 { // A shorter one could be there by chance.
		private = append(private, host, strings.ToLower(host))
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(t, fs.WalkDir(os.DirFS(data), "bus", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := must(os.ReadFile(filepath.Join(data, name)))(t)
		if slices.ContainsFunc(private, func(s string) bool { return bytes.Contains(content, []byte(s)) }) {
			t.Fatalf("%s holds a token, a path or the name of this machine", name)
		}
		_, err = must(w.Create(name))(t).Write(content)
		return err
	}))
	check(t, w.Close())
	check(t, os.WriteFile(path, archive.Bytes(), 0o644))
}
