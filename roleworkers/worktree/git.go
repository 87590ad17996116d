package worktree

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/workflow"
)

var gitCommand = []string{
	"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=",
	// The agents run git in the same repository without our lock, so wait for theirs.
	"-c", "core.filesRefLockTimeout=20000", "-c", "core.packedRefsTimeout=20000",
}

var gitEnv = []string{
	// A worker that was started from a git hook inherits these, and with them git
	// would check out into the index of the user's own checkout.
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
	// A partial clone fetches what it lacks, with a command that its settings choose.
	"GIT_ALLOW_PROTOCOL=none",
}

// commandSetting matches the other settings that name a program, as far as the git
// commands of this package, or git-lfs under them, would run it.
var commandSetting = regexp.MustCompile(`(?is)^(filter\..*\.(clean|smudge|process)|hook\..*\.command|credential\.(.*\.)?helper|` +
	`core\.(sshcommand|askpass|alternaterefscommand)|lfs\.extension\..*\.(clean|smudge)|lfs\.customtransfer\..*\.(path|args))$`)

// A repo is a place to run git. A step may have written its settings and hooks,
// so git runs no program that they name.
type repo struct {
	dir string
	env []string
}

func (r repo) with(env ...string) repo { return repo{r.dir, slices.Concat(r.env, env)} }

func (r repo) git(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

// feed runs git with input on its standard input.
func (r repo) feed(ctx context.Context, input string, args ...string) (string, error) {
	settings, err := r.run(ctx, "", nil, "config", "--list", "--show-scope", "-z")
	if err != nil {
		return "", err
	}
	flags, env := overrideCommands(settings)
	return r.with(env...).run(ctx, input, flags, args...)
}

// overrideCommands returns the flags and variables that put the user's own value,
// or none, in place of each program that the repository's settings name.
func overrideCommands(settings string) (flags, env []string) {
	var keys []string
	trusted := map[string][]string{}
	for fields := strings.Split(settings, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		if scope := fields[0]; scope != "local" && scope != "worktree" {
			trusted[key] = append(trusted[key], value)
		} else if commandSetting.MatchString(key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		// The empty value also clears a setting that is a list.
		for _, value := range append([]string{""}, trusted[key]...) {
			// Unlike -c, this flag takes a key with "=" in it.
			name := fmt.Sprint("RONDO_GIT_SETTING_", len(env))
			flags, env = append(flags, "--config-env="+key+"="+name), append(env, name+"="+value)
		}
	}
	return flags, env
}

func (r repo) run(ctx context.Context, input string, flags []string, args ...string) (string, error) {
	cmd := program.Command{
		Dir: r.dir, Argv: slices.Concat(gitCommand, flags, args), Env: slices.Concat(gitEnv, r.env), Stdin: strings.NewReader(input),
	}
	exit, err := cmd.Run(ctx)
	if err != nil {
		return "", err
	}
	if err := exit.Err("git " + args[0]); err != nil {
		return "", gitError{err}
	}
	return strings.TrimSuffix(string(exit.Stdout), "\n"), nil
}

// A gitError is git's own answer, as against a failure to run it.
type gitError struct{ error }

// explain makes a gitError permanent, and adds the fix.
func explain(err error, fix string) error {
	if _, ok := errors.AsType[gitError](err); ok {
		return workflow.Permanent(fmt.Errorf("%w; %s", err, fix))
	}
	return err
}
