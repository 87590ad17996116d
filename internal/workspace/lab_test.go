//go:build unix

package workspace

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TEMPLATE_DIR": "", "GIT_TEST_FSYNC": "0",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
		"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always",
		"GIT_CONFIG_KEY_1": "maintenance.auto", "GIT_CONFIG_VALUE_1": "false",
	} {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// A lab has the repository "origin", its clones "mine" and "x", and one thread.
type lab struct {
	testing.TB
	dir   string
	files Files
	setup Setup
	// notes are those of the last capture or step.
	notes string
}

// newLab runs a script in the origin before its first commit.
func newLab(t testing.TB, script string) *lab {
	testenv.Need(t, "git")
	l := &lab{TB: t, dir: t.TempDir()}
	l.sh("", "git init -qb main origin; cd origin; seq 9 >notes; echo old >old; echo cache >.gitignore\n"+script+`
		git add -A; git commit -qm first; cd ..; for c in mine x; do git clone -q --recurse-submodules origin $c; done`)
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// sh runs a script in a folder of the lab, or in one given in full.
func (l *lab) sh(dir, script string) string {
	l.Helper()
	cmd := exec.Command("sh", "-ec", script)
	if cmd.Dir, cmd.Env = dir, append(os.Environ(), "LAB="+l.dir); !filepath.IsAbs(dir) {
		cmd.Dir = l.path(dir)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimRight(string(out), "\n")
}

func (l *lab) start(dir string) {
	l.Helper()
	base, notes, err := Capture(l.Context(), l.path(dir))
	l.must(err)
	l.files, l.notes = Files{Base: base}, strings.Join(notes, "\n")
}

func (l *lab) cache(worker string) Cache {
	l.must(os.MkdirAll(l.path(worker), 0o777))
	return Cache{Dir: l.path(worker + "-state"), Folder: l.path(worker)}
}

// attempt runs a script on a worker, and returns its output and its change.
func (l *lab) attempt(worker, script string) (string, *schemas.Change, error) {
	l.Helper()
	w, err := l.cache(worker).Open(l.Context(), "T", l.files, l.setup)
	if err != nil {
		return "", nil, err
	}
	defer w.Close()
	out := l.sh(w.Dir, script)
	change, err := w.Record(l.Context(), "Step")
	l.notes = strings.Join(w.Notes, "\n")
	return out, change, err
}

// try is an attempt whose change is not yet accepted.
func (l *lab) try(worker, script string) *schemas.Change {
	l.Helper()
	_, change, err := l.attempt(worker, script)
	l.must(err)
	return change
}

// step is an attempt whose change is accepted.
func (l *lab) step(worker, script string) string {
	l.Helper()
	out, change, err := l.attempt(worker, script)
	l.must(err)
	l.accept(change)
	return out
}

func (l *lab) accept(changes ...*schemas.Change) {
	for _, c := range changes {
		if c != nil {
			l.files.Changes = append(l.files.Changes, c)
		}
	}
}

func (l *lab) merge(worker string, c *schemas.Change) (*schemas.Change, error) {
	theirs, err := l.files.With(c)
	l.must(err)
	return l.cache(worker).Merge(l.Context(), "T", l.files, theirs)
}

func (l *lab) diff(folder string, stat bool) string {
	l.Helper()
	var out strings.Builder
	l.must(Diff(l.Context(), &out, l.path(folder), l.path("mine"), l.files.First(0), l.files, stat))
	return out.String()
}

func (l *lab) checkout(folder, branch string) {
	l.Helper()
	l.must(Checkout(l.Context(), l.path(folder), l.files, branch, true))
}

func (l *lab) useSetup(script string) {
	argv := []string{"sh", "-ec", script}
	l.setup = Setup{Argv: argv, Run: func(ctx context.Context, dir string) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LAB="+l.dir)
		return cmd.Run()
	}}
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) equal(got, want string) {
	l.Helper()
	if got != want {
		l.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func (l *lab) contains(got string, parts ...string) {
	l.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			l.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func (l *lab) fails(err error, outcome schemas.Outcome, parts ...string) {
	l.Helper()
	if marked, ok := errors.AsType[*workflow.Error](err); !ok || marked.Outcome != outcome {
		l.Fatalf("want an error that is %s, got: %v", outcome, err)
	}
	l.contains(err.Error(), parts...)
}

func size(parts []*schemas.Blob) (bytes int) {
	for _, part := range parts {
		bytes += len(part.Text)
	}
	return bytes
}

// listing prints each file's name, kind and content, less what the lab ignores.
const listing = `find . \( -name .git -o -name cache \) -prune -o -type l -exec sh -c 'echo "$0 -> $(readlink "$0")"' {} \; \
	-o -type f -exec cksum {} + -perm -100 -print | LC_ALL=C sort`
