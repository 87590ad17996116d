package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	"github.com/rondo/rondo/roleworkers/internal/fault"
)

// A session's name is its agent with its access, the agent's own ID for it, a hash of its
// folder, and its sessionTotal. It comes from the bus, and the ID goes into argv.
var sessionName = regexp.MustCompile(`^(\w+/\w+):(\w[\w-]{0,100}):(\w+):(.*)$`)

var errSessionGone = errors.New("it is not on this machine")

// sessionName names the session that the run has left, if it was to keep one.
func (r *run) sessionName() string {
	if !r.keepSession || r.sessionID == "" {
		return ""
	}
	t := &r.sessionTotal
	return fmt.Sprintf("%s:%s:%s:%d %d %d %d %g", r.owner(), r.sessionID, r.folderHash(), t.Input, t.CacheRead, t.CacheWrite, t.Output, t.CostUSD)
}

// owner has the access too, so that no session brings its rights to a run that has fewer.
func (r *run) owner() string { return r.name + "/" + string(r.access) }

func (r *run) folderHash() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(r.folder()))) }

// resume goes on with the task's session. It returns nil if the agent must start afresh,
// and then nothing was paid for.
func (r run) resume(ctx context.Context) (*run, error) {
	m := sessionName.FindStringSubmatch(r.Session)
	if !r.keepSession || m == nil || m[1] != r.owner() {
		return nil, nil
	}
	r.resumeID, r.prompt, r.moved = m[2], r.News, m[3] != r.folderHash()
	t := &r.sessionTotal
	_, _ = fmt.Sscan(m[4], &t.Input, &t.CacheRead, &t.CacheWrite, &t.Output, &t.CostUSD) // With no total, all that it reports counts.
	if r.moved {
		r.prompt += fmt.Sprintf("\n\nYour working folder is now %s. The files are there: do not use the earlier folder's paths.", r.folder())
	}
	err := r.execute(ctx)
	if err == nil || ctx.Err() != nil || r.outputTokens() > 0 || len(r.calls) > 0 || fault.Unavailable(err) {
		return &r, err
	}
	r.Notice(fmt.Sprintf("The session cannot go on (%s); starting afresh with the chain.", r.brief(err.Error())))
	return nil, nil
}
