// Package setup is how this machine plays a workflow's roles: from which file, in
// which folder, with which agent. None of that is ever read from the bus, since
// whoever can write there could then run commands here.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	routes "github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/roleworkers/httprole"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

// A Setup is what a foreground command needs to run a thread again.
type Setup struct {
	// File and Dir are absolute. A script is pinned whole, so its File is never read again.
	File   string            `json:"file,omitempty"`
	Dir    string            `json:"dir"`
	Agent  string            `json:"agent,omitempty"`
	Access agent.Access      `json:"access,omitempty"`
	Models map[string]string `json:"models,omitempty"`
}

// Over returns s, with what it lacks taken from base.
func (s Setup) Over(base Setup) Setup {
	models := map[string]string{}
	maps.Copy(models, base.Models)
	maps.Copy(models, s.Models)
	return Setup{
		File: cmp.Or(s.File, base.File), Dir: cmp.Or(s.Dir, base.Dir),
		Agent: cmp.Or(s.Agent, base.Agent), Access: cmp.Or(s.Access, base.Access), Models: models,
	}
}

// ScriptAgent returns who answers a script's calls. Without an Agent it takes, and
// keeps, that of $RONDO_AGENT.
func (s *Setup) ScriptAgent() (roleworkers.Handler, error) {
	if s.Agent = cmp.Or(s.Agent, os.Getenv("RONDO_AGENT")); s.Agent == "" {
		return nil, errors.New("say who answers the script's agent() calls, with --agent SPEC or RONDO_AGENT: " + agent.Choices)
	}
	return agent.New(s.Agent, agent.Options{Access: s.Access, Models: s.Models})
}

// Roles returns the handlers of the named roles of a file, or with no names, of
// all those that the file says how to play.
func (s *Setup) Roles(file *routes.File, names ...string) (map[string]roleworkers.Handler, error) {
	handlers := map[string]roleworkers.Handler{}
	var all []string
	for _, role := range file.Roles {
		all = append(all, role.Name)
		if len(names) > 0 && !slices.Contains(names, role.Name) {
			continue
		}
		h, err := s.handler(role)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: role %q: %w", file.Path, role.Name, err)
		case h != nil:
			handlers[role.Name] = h
		case len(names) > 0 && role.Kind == schemas.RoleHuman:
			return nil, fmt.Errorf("%s: role %q is a person, who answers with: rondo answer", file.Path, role.Name)
		case len(names) > 0:
			return nil, fmt.Errorf("%s: role %q has no command here; serve it with: rondo worker --workflow %q --role %[2]q -- PROGRAM",
				file.Path, role.Name, file.Name)
		}
	}
	for _, name := range names {
		if handlers[name] == nil {
			hint := "its roles are " + strings.Join(all, ", ")
			if near := text.Suggest(name, all); near != "" {
				hint = fmt.Sprintf("did you mean %q?", near)
			}
			return nil, fmt.Errorf("%s has no role %q (%s)", file.Path, name, hint)
		}
	}
	return handlers, nil
}

func (s *Setup) handler(role routes.Role) (roleworkers.Handler, error) {
	switch role.Kind {
	case schemas.RoleRun:
		return prompted(role.Prompt, program.Role(role.Argv)), nil
	case schemas.RoleCheck:
		return program.Check(role.Argv), nil
	case schemas.RoleHTTP:
		return prompted(role.Prompt, httprole.Role(role.HTTP.URL, role.HTTP.Headers)), nil
	case schemas.RoleAgent:
		return agent.New(role.Agent, agent.Options{Prompt: role.Prompt, Access: cmp.Or(agent.Access(role.Access), s.Access), Models: s.Models})
	default:
		return nil, nil
	}
}

// prompted gives h the prompt of this machine's file.
func prompted(prompt string, h roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		req.Prompt = prompt
		return h.Handle(ctx, req)
	})
}
