package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rondo/rondo/internal/text"
)

const maxTypeFile = 2 << 20

// An agentType is a kind of agent that a script's call can name.
type agentType struct {
	name, instructions  string
	model, effort       string
	noEdits, noCommands bool
	unknown             bool
}

var (
	builtIn = map[string]agentType{
		"general-purpose": {},
		"Explore": {noEdits: true, noCommands: true,
			instructions: "You explore code. Search and read, change nothing, and report what you find with its file and line."},
		"Plan": {noEdits: true, noCommands: true,
			instructions: "You plan changes to code. Search and read, change nothing, and answer with the steps to take."},
	}
	editTool    = regexp.MustCompile(`(?i)\b(\w*Edit|Write)\b|^\W*\*\W*$`)
	commandTool = regexp.MustCompile(`(?i)\b(Bash|PowerShell)\b|^\W*\*\W*$`)
)

// findType looks in .claude/agents at and above each of dirs, then in the home
// folder. The name comes from the bus, so it is compared and never opened.
func findType(name string, dirs ...string) (agentType, error) {
	if name == "" {
		return agentType{}, nil
	}
	var places []string
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return agentType{}, err
		}
		for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
			places = append(places, dir)
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, home)
	}
	for _, place := range places {
		if kind, err := typeIn(filepath.Join(place, ".claude", "agents"), name); err != nil || !kind.unknown {
			return kind, err
		}
	}
	if kind, ok := builtIn[name]; ok {
		return kind, nil
	}
	return agentType{unknown: true, instructions: fmt.Sprintf("Work as an agent of the type %q would.", name)}, nil
}

func typeIn(dir, name string) (agentType, error) {
	found := agentType{unknown: true}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".md" {
			return nil
		}
		stem := strings.TrimSuffix(entry.Name(), ".md")
		source, err := text.ReadFile(filepath.Join(dir, path), maxTypeFile)
		if err != nil && stem == name {
			return fmt.Errorf("agentType %q: %w", name, err)
		}
		if kind := parseType(source); kind.name == name || stem == name {
			found = kind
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
	tools, denied := cmp.Or(field("tools"), "*"), field("disallowedTools")
	return agentType{
		name: field("name"), model: field("model"), effort: field("effort"),
		instructions: strings.TrimSpace(body),
		noEdits:      !editTool.MatchString(tools) || editTool.MatchString(denied),
		noCommands:   !commandTool.MatchString(tools) || commandTool.MatchString(denied),
	}
}
