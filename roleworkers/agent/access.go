package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/workflow"
)

// Tools have Claude Code's names here, as they do in scripts and agent types.
var (
	readTools = []string{"Read", "Grep", "Glob"}
	editTools = []string{"Edit", "Write", "NotebookEdit"}
	// Below full access, the agent's own rules decide about these.
	webTools = []string{"WebFetch", "WebSearch"}

	knownTools = slices.Concat(readTools, editTools, webTools, []string{"Bash", "PowerShell"})
	// editTool matches each agent's own names for editTools.
	editTool = regexp.MustCompile(`^(?i:\w*edit|write|write_file|replace|patch|delete)$`)
	// An entry comes from the bus or a checkout, and goes into argv.
	toolEntry = regexp.MustCompile(`^[\w*][\w*.-]*(\([^"&|<>^%()\n]*\))?$`)
	toolRule  = regexp.MustCompile(`\(.*?\)`)

	// What is written to these can make git or an agent run a command later.
	settingsDirs  = []string{".agents", ".claude", ".codex", ".cursor", ".gemini", ".husky", ".pi"}
	settingsNames = append([]string{".git", ".gitconfig", ".claude.json", ".mcp.json"}, settingsDirs...)
)

// checkTools returns tools with each known name in its proper case.
func checkTools(tools task.Tools) (task.Tools, error) {
	tools = task.Tools{Only: slices.Clone(tools.Only), Denied: slices.Clone(tools.Denied)}
	for _, list := range [][]string{tools.Only, tools.Denied} {
		for i, entry := range list {
			if !toolEntry.MatchString(entry) {
				return tools, fmt.Errorf("%q is no tool: write a name such as Bash, or a rule such as Bash(git log *)", entry)
			}
			if known := slices.IndexFunc(knownTools, func(name string) bool { return strings.EqualFold(name, entry) }); known >= 0 {
				list[i] = knownTools[known]
			}
		}
	}
	return tools, nil
}

// lowerAccess takes the least access that the listed tools need.
func (r *run) lowerAccess() {
	needsMoreThan := func(tools ...string) bool {
		return r.tools.Only == nil || slices.ContainsFunc(r.tools.Only, func(name string) bool { return !slices.Contains(tools, name) })
	}
	switch {
	case !needsMoreThan(readTools...):
		r.access = Read
	case r.access == Full && !needsMoreThan(slices.Concat(readTools, editTools)...):
		r.access = Write
	}
}

// allowed lists the tools that the access and the agentType allow. It is nil if
// they allow all. The call's denied tools are not taken out.
func (r *run) allowed() []string {
	tools := slices.Concat(readTools, webTools)
	switch r.access {
	case Full:
		return r.tools.Only
	case Write:
		tools = append(tools, editTools...)
	}
	return slices.DeleteFunc(tools, func(name string) bool { return r.tools.Only != nil && !slices.Contains(r.tools.Only, name) })
}

// leftOut reports whether the call or its agentType forbids any use of a tool.
func (r *run) leftOut(name string) bool {
	return r.tools.Only != nil && !slices.Contains(r.tools.Only, name) || r.denies(name)
}

func (r *run) denies(name string) bool {
	return slices.ContainsFunc(r.tools.Denied, func(entry string) bool { return toolName(entry) == name || entry == "*" })
}

// noEdits is for an agent to which Edit and Write are one tool.
func (r *run) noEdits() bool {
	return r.denies("Edit") || r.denies("Write") || r.leftOut("Edit") && r.leftOut("Write")
}

func toolName(entry string) string { return toolRule.ReplaceAllString(entry, "") }

func isMCP(entry string) bool { return strings.HasPrefix(entry, "mcp__") }

// toolsAs returns the allowed and the denied tools under an agent's own names.
// Only Claude Code can apply a rule, so here a rule allows nothing of its tool,
// or denies all of it.
func (r *run) toolsAs(own map[string][]string) (allowed, denied []string) {
	names := func(entry string) []string {
		if isMCP(entry) && strings.Count(entry, "__") == 1 {
			return []string{entry + "__*"}
		}
		if names, ok := own[entry]; ok || slices.Contains(knownTools, entry) {
			return names
		}
		return []string{entry}
	}
	for _, entry := range r.allowed() {
		if !toolRule.MatchString(entry) {
			allowed = append(allowed, names(entry)...)
		}
	}
	for _, entry := range r.tools.Denied {
		denied = append(denied, names(toolName(entry))...)
	}
	return allowed, denied
}

// cannotLeaveOut fails the call if it forbids a tool that the agent always has.
func (r *run) cannotLeaveOut(names ...string) {
	if i := slices.IndexFunc(names, r.leftOut); i >= 0 {
		r.abort = workflow.Permanent(fmt.Errorf(
			"%s cannot work without %s, which the call's agentType or disallowedTools leaves out: allow it, or use claude, gemini or pi", r.name, names[i]))
	}
}

// deny logs a call that the agent was not allowed to make, and how to allow it.
func (r *run) deny(call string) {
	need := Full
	if tool, path, _ := strings.Cut(call, " "); editTool.MatchString(tool) && r.access == Read && !touchesSettings(path) {
		need = Write
	}
	fix := fmt.Sprintf("to allow it, use --access %s (in a workflow file, access: %[1]s)", need)
	switch limited := r.tools.Only != nil || r.tools.Denied != nil; {
	case r.repair:
		return
	case limited:
		fix += ", and see that the call's agentType and disallowedTools leave it in"
	case r.access == Full:
		fix = "it has --access full, so allow it in the agent's own settings"
	}
	r.Log("[denied] %s: %s; %s", r.name, call, fix)
}

func touchesSettings(path string) bool {
	parts := strings.FieldsFunc(strings.ToLower(path), func(c rune) bool { return c == '/' || c == '\\' })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(settingsNames, part) })
}
