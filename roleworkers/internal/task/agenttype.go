package task

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const maxTypeFile = 2 << 20

// Tools are the limits that a call and its agentType put on an agent's tools.
// Each entry is a name, such as Bash, or a rule, such as Bash(git log *).
type Tools struct {
	// Only is nil if every tool is allowed.
	Only, Denied []string
}

// An agentType is a kind of agent that a script's call can name.
type agentType struct {
	name, instructions string
	model, effort      string
	tools              Tools
}

var (
	readOnly = Tools{Only: []string{"Read", "Grep", "Glob"}}
	builtIn  = map[string]agentType{
		"general-purpose": {},
		"Explore":         {tools: readOnly, instructions: "You explore code. Search and read, change nothing, and report what you find with its file and line."},
		"Plan":            {tools: readOnly, instructions: "You plan changes to code. Search and read, change nothing, and answer with the steps to take."},
	}
	toolEntry = regexp.MustCompile(`[\w*][\w*.-]*(\([^)]*\))?`)
)

// findType looks in .claude/agents at and above each of dirs, then in the home
// folder. The name comes from the bus, so it is compared and never opened.
func findType(name string, dirs ...string) (agentType, error) {
	if name == "" {
		return agentType{}, nil
	}
	for _, place := range textfile.Roots(dirs...) {
		if kind, err := typeIn(filepath.Join(place, ".claude", "agents"), name); err != nil {
			return agentType{}, workflow.Misconfigured(err)
		} else if kind != nil {
			return *kind, nil
		}
	}
	if kind, ok := builtIn[name]; ok {
		return kind, nil
	}
	return agentType{}, &workflow.Error{Outcome: schemas.OutcomeInvalid, Err: fmt.Errorf(
		"unknown agentType %q: use general-purpose, Explore, Plan, or an agent in a .claude/agents folder on the worker", name)}
}

func typeIn(dir, name string) (found *agentType, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".md" {
			return nil
		}
		stem := strings.TrimSuffix(entry.Name(), ".md")
		source, err := textfile.Read(filepath.Join(dir, path), maxTypeFile)
		if err != nil && stem == name {
			return fmt.Errorf("agentType %q: %w", name, err)
		}
		if kind := parseType(source); kind.name == name || stem == name {
			found = &kind
			return fs.SkipAll
		}
		return nil
	})
	return found, err
}

// parseType reads the front matter by lines. Many such files are not valid
// YAML, because their descriptions hold unquoted colons.
func parseType(source string) agentType {
	rest, opened := strings.CutPrefix(source, "---\n")
	front, body, closed := strings.Cut("\n"+rest, "\n---")
	if !opened || !closed {
		return agentType{instructions: strings.TrimSpace(source)}
	}
	fields, key := map[string]string{}, ""
	for line := range strings.Lines(front) {
		if name, value, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(line[:1], " \t-#") {
			key, line = name, value
		}
		line, _, _ = strings.Cut(" "+line, " #")
		fields[key] += line
	}
	field := func(name string) string { return strings.Trim(fields[name], " \t\n\"'") }
	tools := Tools{Only: toolEntry.FindAllString(field("tools"), -1), Denied: toolEntry.FindAllString(field("disallowedTools"), -1)}
	switch {
	case slices.Contains(tools.Only, "*"):
		tools.Only = nil
	case field("tools") == "[]":
		tools.Only = []string{}
	}
	return agentType{name: field("name"), model: field("model"), effort: field("effort"), instructions: strings.TrimSpace(body), tools: tools}
}
