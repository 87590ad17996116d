package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// checkPlace refuses, at read access, a thread whose roles would run in a process
// that this server cannot hold to that.
func (s *server) checkPlace(t *client.Thread) error {
	if s.Setup.Access == roles.Read && t.Status != schemas.Completed && (onServices(t) || t.Kind == schemas.KindGo) {
		return fmt.Errorf("this server has --access read, which it cannot enforce on the workers of thread %s; "+
			"the user can go on with it from a terminal", t.ID)
	}
	return nil
}

func onServices(t *client.Thread) bool { return !(runner.Runner{}).LeavesServices(t) }

// handlers returns the handlers of w, within the server's access and folder. Every
// tool that runs a role gets it from here.
func (s *server) handlers(setup *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
	if !disk.Same(setup.Dir, s.Setup.Dir) { // Roles run in this process's folder, which all calls share.
		return nil, fmt.Errorf("the thread runs in %s, and this server in %s; the user can go on with it from a terminal, "+
			"with rondo resume", setup.Dir, s.Setup.Dir)
	}
	// Only a file that the model cannot have written may ask for more than the default.
	most, usersOwn := s.Setup.Access, w.File != nil && !s.changed(setup.File)
	if !usersOwn {
		most = cmp.Or(most, roles.Write)
	}
	if most != roles.Full {
		setup.Access = roles.LowerAccess(setup.Access, most)
	}
	if unsaved := s.unsavedChild(w); unsaved != "" && !usersOwn && most != roles.Full {
		return nil, fmt.Errorf("%s calls %s, which is not a saved workflow, and a workflow file can run any command, which takes --access full; "+
			"ask the user to save it in .rondo/workflows", w.Path, unsaved)
	}
	if w.File == nil {
		return scriptHandlers(setup, w)
	}
	switch part := roles.Unbounded(w.File); {
	case part != "" && most == roles.Read:
		return nil, fmt.Errorf("%s of %s runs a command or calls a service, and this server has --access read; "+
			"the user can run the workflow from a terminal", part, w.Path)
	case part != "" && most == roles.Write && !usersOwn:
		return nil, fmt.Errorf("%s of %s runs a command or calls a service, and that file was changed after this server started; "+
			"the user can check it, and then run it from a terminal or start the assistant again", part, w.Path)
	}
	return roles.Handlers(setup, w)
}

// unsavedChild returns the path of a workflow file that w names, and that is neither saved
// nor named by one that is.
func (s *server) unsavedChild(w client.Workflow) string {
	saved := map[string]bool{}
	for _, child := range w.Descendants() {
		if path, err := decide.Find(filepath.Base(child.Path), s.Setup.Dir); err == nil && disk.Same(path, child.Path) {
			for _, one := range append(child.Descendants(), child) {
				saved[one.Path] = true
			}
		}
	}
	for _, child := range w.Descendants() {
		if child.File != nil && !saved[child.Path] {
			return child.Path
		}
	}
	return ""
}

var errNoAgent = errors.New("nobody answers a script's agent() calls; ask the user to start this server as: rondo mcp --agent SPEC, " +
	"where SPEC is " + agent.Choices)

func scriptHandlers(setup *runner.Setup, w client.Workflow) (map[string]roleworkers.Handler, error) {
	if handlers := roles.WithoutAgent(setup, w, errNoAgent); handlers != nil {
		return handlers, nil
	} else if setup.Agent == "" {
		return nil, errNoAgent
	}
	h, err := roles.ScriptAgent(setup)
	if setup.Access != roles.Full {
		h = confined(setup.Dir, h)
	}
	return map[string]roleworkers.Handler{schemas.AgentRole: h}, err
}

// confined fails the calls whose cwd option leads out of dir. An agent may edit its
// own folder, so a script that could choose any would have more access than was given.
func confined(dir string, next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		for name, cwd := range gjson.ParseBytes(req.Options).Map() {
			// A JSON decoder takes the name in any case.
			if strings.EqualFold(name, "cwd") && leadsOut(cmp.Or(req.Dir, dir), cwd.Str) {
				return roleworkers.Response{}, workflow.Permanent(fmt.Errorf(
					"cwd %.200q is not a folder within %s; for any other, the user must give --access full", cwd.Str, dir))
			}
		}
		return next.Handle(ctx, req)
	})
}

func leadsOut(dir, path string) bool {
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path
	}
	// The two differ where ".." follows a link.
	return slices.ContainsFunc([]string{path, filepath.Clean(path)}, func(path string) bool {
		inside, err := disk.Within(dir, path)
		return err != nil || !inside
	})
}
