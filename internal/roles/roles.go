// Package roles makes the handlers of a workflow file's roles and of a script's
// calls. It is apart from runner so that workflow/local links no coding agent.
package roles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Handlers returns, by name, the handlers of all the roles that w's file says how
// to run. If w has no file, it returns the one that answers a script's calls.
func Handlers(s *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
	if w.File == nil {
		s.Agent = cmp.Or(s.Agent, os.Getenv("RONDO_AGENT"))
		if handlers := WithoutAgent(s, w, errNoAgent); handlers != nil {
			return handlers, nil
		}
		h, err := ScriptAgent(s)
		return map[string]roleworkers.Handler{schemas.AgentRole: h}, err
	}
	handlers := map[string]roleworkers.Handler{}
	for _, role := range w.File.Roles {
		if h, err := handler(s, w.File, role); err != nil {
			return nil, fmt.Errorf("%s: role %q: %w", w.Path, role.Name, err)
		} else if h != nil {
			handlers[role.Name] = roleworkers.InPool(h, pools(role)...)
		}
	}
	return handlers, nil
}

var errNoAgent = errors.New("say who answers the script's agent() calls, with --agent SPEC or RONDO_AGENT: " + agent.Choices)

// WithoutAgent returns the handlers of a script that has no agent and is seen to need none, or else
// nil. Should it make a call all the same, as in a script that it names at run time, its thread stops with why.
func WithoutAgent(s *runner.Setup, w client.Workflow, why error) map[string]roleworkers.Handler {
	if w.Kind() == schemas.KindScript { // At a resume the script is not at hand.
		s.NoAgentCalls = !decide.CallsAgent(w)
	}
	if s.Agent != "" || !s.NoAgentCalls {
		return nil
	}
	return map[string]roleworkers.Handler{schemas.AgentRole: roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{}, workflow.Misconfigured(why)
	})}
}

// ScriptAgent returns the handler of a script's calls. If s names no agent, it
// gets that of $RONDO_AGENT.
func ScriptAgent(s *runner.Setup) (roleworkers.Handler, error) {
	if s.Agent = cmp.Or(s.Agent, os.Getenv("RONDO_AGENT")); s.Agent == "" {
		return nil, errNoAgent
	}
	return agent.New(s.Agent, agent.Options{Access: agent.Access(s.Access), Models: s.Models, Fallback: s.Fallback})
}

// handler returns nil for a role that no worker plays, or another one.
func handler(s *runner.Setup, f *file.File, role file.Role) (h roleworkers.Handler, err error) {
	switch role.Kind {
	case schemas.RoleRun:
		h = program.Role(role.Argv)
	case schemas.RoleCheck:
		h = program.Check(role.Argv)
	case schemas.RoleHTTP:
		return httpRole(f, role), nil
	case schemas.RoleAgent:
		h, err = agent.New(role.Agent, agent.Options{Access: agent.Access(LowerAccess(role.Access, s.Access)), Models: s.Models, Fallback: role.Fallbacks, Session: role.Session})
	default:
		return nil, nil
	}
	return placed(f, role.Name, h), err
}

// pools returns what a role counts against: one pool for each of its agents.
func pools(role file.Role) []string {
	if role.Pool == "" {
		return agent.Pools(role.Agents())
	}
	return slices.Repeat([]string{role.Pool}, max(len(role.Agents()), 1))
}
