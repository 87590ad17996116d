package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
)

// A workload is what a worker serves: roles of one workflow and of those that it names,
// or the calls of scripts.
type workload struct {
	workflow client.Workflow
	roles    []servedRole
	agent    roleworkers.Handler
}

type servedRole struct {
	workflow client.Workflow
	name     string
	handler  roleworkers.Handler
}

func (f *workerFlags) workload(files, argv []string) (s workload, err error) {
	if f.workflow != "" || len(argv) > 0 {
		if f.workflow == "" || len(f.roles) == 0 || len(argv) == 0 || len(files) > 0 || f.setup.Agent != "" {
			return s, errors.New("to serve a role with a program: rondo worker --workflow NAME --role NAME -- PROGRAM ARGS")
		}
		return f.programWorkload(argv)
	}
	var w client.Workflow
	switch {
	case len(files) > 1:
		return s, errors.New("a worker serves one workflow file, and those that it names; start one for each")
	case len(files) == 1:
		if w, err = client.Load(files[0]); err != nil {
			return s, err
		}
	case f.setup.Agent == "" && os.Getenv("RONDO_AGENT") == "":
		return s, errors.New("say what to serve: FILE, --agent SPEC, or --workflow NAME --role NAME -- PROGRAM ARGS")
	}
	all := append([]client.Workflow{w}, w.Descendants()...)
	isScript := func(w client.Workflow) bool { return w.File == nil }
	if !slices.ContainsFunc(all, func(w client.Workflow) bool { return !isScript(w) }) && len(f.roles) > 0 {
		return s, errors.New("--role needs a workflow file, or --workflow NAME and a program; scripts have no roles")
	}
	if i := slices.IndexFunc(all, isScript); i == 0 && len(all) == 1 || f.setup.Agent != "" || i >= 0 && len(f.roles) == 0 && os.Getenv("RONDO_AGENT") != "" {
		if s.agent, err = roles.ScriptAgent(&f.setup); err != nil {
			return s, err
		}
	} else if i >= 0 && len(f.roles) == 0 {
		note("%s is a script, whose agent() calls this worker leaves to others; to answer them here, add --agent SPEC", all[i].Path)
	}
	if !isScript(w) || len(all) > 1 {
		s.workflow = w
	}
	if s.roles, err = f.fileRoles(slices.DeleteFunc(all, isScript)); err == nil && s.roles == nil && s.agent == nil {
		err = fmt.Errorf("%s has no role that a worker can play from it: none has run, check, agent or http", w.Path)
	}
	return s, err
}

func (f *workerFlags) programWorkload(argv []string) (s workload, err error) {
	if filepath.Base(argv[0]) != argv[0] { // It is this worker's program, whatever files a thread has.
		if argv[0], err = filepath.Abs(argv[0]); err != nil {
			return s, err
		}
	}
	s.workflow = client.Named(f.workflow)
	for _, role := range slices.Compact(slices.Sorted(slices.Values(f.roles))) {
		s.roles = append(s.roles, servedRole{s.workflow, role, program.Role(argv)})
	}
	return s, nil
}

// fileRoles returns the roles of files that --role chooses, or all that a worker can play.
func (f *workerFlags) fileRoles(files []client.Workflow) (served []servedRole, err error) {
	for _, w := range files {
		handlers, err := roles.Handlers(&f.setup, w)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(handlers)) {
			if len(f.roles) == 0 || slices.Contains(f.roles, name) {
				served = append(served, servedRole{w, name, handlers[name]})
			}
		}
	}
	for _, name := range f.roles {
		if !slices.ContainsFunc(served, func(role servedRole) bool { return role.name == name }) {
			return nil, whyNotServed(files, name)
		}
	}
	return served, nil
}

// workspaceFor says whether a worker with that load opts in to workspaces.
func (f *workerFlags) workspaceFor(load workload) string {
	coding := load.agent != nil && slices.ContainsFunc(append([]string{f.setup.Agent}, f.setup.Fallback...), agent.IsCodingAgent)
	for _, served := range load.roles {
		if own := served.workflow.File; own != nil {
			role, _ := own.Role(served.name)
			coding = coding || role.HasCodingAgent()
		}
	}
	if f.workspace == "" && (coding || load.workflow.Workspace(true) == schemas.WorkspaceGit) {
		return schemas.WorkspaceGit
	}
	return f.workspace
}

// whyNotServed explains a --role that none of files says how to run.
func whyNotServed(files []client.Workflow, name string) error {
	for _, w := range files {
		switch role, ok := w.File.Role(name); {
		case !ok:
		case role.Kind == schemas.RoleHuman:
			return fmt.Errorf("%s: role %q is a person, who answers with: rondo answer", w.Path, name)
		case !role.Kind.Dispatched():
			return fmt.Errorf("%s: role %q has %q, which takes no worker of its own; name the roles that do the work", w.Path, name, role.Kind)
		default:
			return fmt.Errorf("%s: role %q has no command here; serve it with: rondo worker --workflow %q --role %[2]q -- PROGRAM", w.Path, name, w.Name)
		}
	}
	return decide.NoSuchRole(name, files...)
}
