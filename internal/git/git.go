// Package git runs the git program so that it runs no hook, asks no question and, unless
// told otherwise, reaches no remote.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/workflow"
)

var settings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	// Agents run git in the same repository without our locks, so wait for theirs.
	"-c", "core.filesRefLockTimeout=20000", "-c", "core.packedRefsTimeout=20000",
}

// inherited matches the variables that a process started from a git hook has. With them,
// git would work on the index of the user's own checkout.
var inherited = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|OBJECT_DIRECTORY|` +
	`ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|DIFF_OPTS|[A-Z]+_PATHSPECS)=`)

// commandSetting matches the other settings that name a program, as far as Rondo's git
// commands, or git-lfs under them, would run it.
var commandSetting = regexp.MustCompile(`(?is)^(filter\..*\.(clean|smudge|process)|hook\..*\.command|credential\.(.*\.)?helper|` +
	`core\.(sshcommand|askpass|alternaterefscommand)|lfs\.extension\..*\.(clean|smudge)|lfs\.customtransfer\..*\.(path|args))$`)

const maxStderr = 1 << 20

// A Repo is a place to run git.
type Repo struct {
	Dir string
	// Online lets git reach remotes. Otherwise a partial clone cannot even fetch what it
	// lacks, which would run a command that its settings choose.
	Online bool

	env, flags []string
}

// With returns r with more NAME=VALUE variables.
func (r Repo) With(env ...string) Repo {
	r.env = slices.Concat(r.env, env)
	return r
}

// Set returns r with one more setting, which outranks those in any file.
func (r Repo) Set(key, value string) Repo {
	// Unlike -c, this flag takes a key with "=" in it.
	name := fmt.Sprint("RONDO_GIT_SETTING_", len(r.flags))
	r.flags = slices.Concat(r.flags, []string{"--config-env=" + key + "=" + name})
	return r.With(name + "=" + value)
}

// AsRondo returns r with Rondo as the author of commits.
func (r Repo) AsRondo() Repo {
	return r.With("GIT_AUTHOR_NAME=Rondo", "GIT_AUTHOR_EMAIL=rondo@localhost", "GIT_COMMITTER_NAME=Rondo", "GIT_COMMITTER_EMAIL=rondo@localhost")
}

// A Setting is one line of git's configuration. Local says that it is the repository's own.
type Setting struct {
	Key, Value string
	Local      bool
}

// Settings returns all that apply, with those that win last.
func (r Repo) Settings(ctx context.Context) (all []Setting, err error) {
	out, err := r.Run(ctx, "config", "--list", "--show-scope", "-z")
	for fields := Split(out); len(fields) >= 2; fields = fields[2:] {
		key, value, found := strings.Cut(fields[1], "\n")
		if !found {
			value = "true"
		}
		all = append(all, Setting{key, value, fields[0] == "local" || fields[0] == "worktree"})
	}
	return all, err
}

// Untrusted returns r for a repository whose settings a step may have written. The user's
// own value, or none, takes the place of each program that they name.
func (r Repo) Untrusted(ctx context.Context) (Repo, error) {
	all, err := r.Settings(ctx)
	for _, s := range all {
		if s.Local && commandSetting.MatchString(s.Key) {
			r = r.Set(s.Key, "") // This also clears a setting that is a list.
			for _, own := range all {
				if own.Key == s.Key && !own.Local {
					r = r.Set(s.Key, own.Value)
				}
			}
		}
	}
	return r, err
}

// Run returns git's output, less its last line end.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	return r.Feed(ctx, "", args...)
}

// Feed is Run with input on git's standard input.
func (r Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	var out bytes.Buffer
	_, err := r.Stream(ctx, strings.NewReader(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Stream runs git between a reader and a writer, either of which may be nil, and returns
// its warnings. If there is no git, the error is [workflow.Misconfigured].
func (r Repo) Stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) (warnings string, err error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", r.Dir}, settings, r.flags, args)...)
	stderr := &text.Tail{Limit: maxStderr}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, stderr
	cmd.Env = append(slices.DeleteFunc(os.Environ(), inherited.MatchString), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1")
	if r.Online {
		cmd.WaitDelay = 5 * time.Second // A shared ssh connection may keep the pipes open.
	} else {
		cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL=none")
	}
	cmd.Env = append(cmd.Env, r.env...)
	detach(cmd)
	runtime.LockOSThread() // On Linux, git ends with the thread that started it.
	err = cmd.Run()
	runtime.UnlockOSThread()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stderr.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case exited:
		return "", &Error{args[0], exit.ExitCode(), strings.TrimSpace(stderr.String())}
	case errors.Is(err, exec.ErrNotFound):
		return "", workflow.Misconfigured(fmt.Errorf("git is not installed, or not on PATH; install git %d.%d or later", minMajor, minMinor))
	}
	return "", fmt.Errorf("git %s: %w", args[0], err)
}

// An Error is git's own answer, as against a failure to run it.
type Error struct {
	Command string
	Code    int
	Stderr  string
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("git %s exited with code %d: %s", e.Command, e.Code, text.End(e.Stderr, 2000)), ": ")
}

// Exited reports whether err is git's exit with that code.
func Exited(err error, code int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Split returns the fields of output that was asked for with -z.
func Split(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// Join makes input for a command that is given -z.
func Join(fields []string) string {
	if len(fields) == 0 {
		return ""
	}
	return strings.Join(fields, "\x00") + "\x00"
}

// Git 2.38 brought merge-tree --write-tree.
const minMajor, minMinor = 2, 38

// recent holds the paths of the programs that passed. A failure is not kept, so that an
// upgrade needs no restart.
var recent sync.Map

// CheckVersion returns a [workflow.Misconfigured] error if git is missing or too old for workspaces.
func CheckVersion(ctx context.Context) error {
	path, _ := exec.LookPath("git")
	if _, ok := recent.Load(path); ok {
		return nil
	}
	out, err := Repo{}.Run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	_, _ = fmt.Sscanf(out, "git version %d.%d", &major, &minor)
	if major < minMajor || major == minMajor && minor < minMinor {
		return workflow.Misconfigured(fmt.Errorf("%s is %.60q, which is too old for a workspace; install git %d.%d or later", path, out, minMajor, minMinor))
	}
	recent.Store(path, true)
	return nil
}
