package file

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
)

const (
	dirMark        = "${dir}"
	notInArguments = `a command's arguments stay as they are written; pass the value in "env"`
)

var (
	codingAgents = []string{"claude", "codex", "gemini", "pi", "cursor"}
	agents       = append(slices.Clip(codingAgents), "anthropic", "openai", "exec")

	anyMark = regexp.MustCompile(`\$\{[^}]*\}?`)
	// placeholder matches what is more likely to be a template of Rondo's than of another program's.
	placeholder = regexp.MustCompile(`\{\{\s*((inputs|last|runs|item)[.[][^}]*|(item|index)\s*)\}\}`)
)

func (r *reader) argv(p pair) []string {
	n := p.value
	if words := strings.Fields(n.text); n.scalar() && len(words) > 0 {
		for i, word := range words {
			if strings.ContainsAny(word, "{}[],#") {
				words[i] = quote(word)
			}
		}
		fix := strings.Join(words, ", ")
		if strings.ContainsAny(n.text, "|&;<>'\"*") {
			fix = "sh, -c, " + quote(n.text)
		}
		r.refuse(n.at, "%s must be a list, since there is no shell to split it; write [%s]", p.key, text.Head(fix, 200))
		return nil
	}
	if len(n.items) == 0 {
		r.refuse(n.at, "%s must be a list of a program and its arguments, such as [make, test]", p.key)
		return nil
	}
	argv := make([]string, len(n.items))
	for i, item := range n.items {
		word, ok := r.text(item, "each word of "+p.key)
		if argv[i] = r.word(item.at, word); ok && i == 0 {
			r.program(item.at, word)
		}
		r.warnOfPlaceholders(item, notInArguments)
	}
	return argv
}

// word leaves alone any other ${...}, which may be meant for a shell.
func (r *reader) word(at position, word string) string {
	if strings.ContainsRune(word, 0) {
		r.refuse(at, "a program cannot be given a NUL character; remove it")
	}
	return strings.ReplaceAll(word, dirMark, r.dir)
}

func (r *reader) program(at position, name string) {
	if strings.TrimSpace(name) == "" {
		r.refuse(at, "the program's name is empty; give it one")
	}
	if mark := anyMark.FindString(strings.ReplaceAll(name, dirMark, "")); mark != "" {
		r.refuse(at, "%s in a program's name is not replaced; only %s is, and there is no shell", quote(mark), dirMark)
	}
}

// Agents returns an agent role's SPECs, in the order in which they are tried.
func (role Role) Agents() []string {
	if role.Agent == "" {
		return nil
	}
	return append([]string{role.Agent}, role.Fallbacks...)
}

// HasCodingAgent reports whether a coding agent may answer for the role.
func (role Role) HasCodingAgent() bool {
	return slices.ContainsFunc(role.Agents(), func(spec string) bool {
		name, _, _ := strings.Cut(spec, ":")
		return slices.Contains(codingAgents, name)
	})
}

// isProgram is false for the SPEC of a model.
func isProgram(spec string) bool {
	return !strings.HasPrefix(spec, "anthropic:") && !strings.HasPrefix(spec, "openai:")
}

// warnOfPlaceholders is no refusal, since other programs have templates that look the same.
func (r *reader) warnOfPlaceholders(n *node, why string) {
	if found := placeholder.FindString(n.text); found != "" && len(r.file.Warnings) < maxMistakes {
		r.file.Warnings = append(r.file.Warnings, fmt.Sprintf("%s: %s is not filled in: %s", r.file.place(n.at), quote(found), why))
	}
}

// agents reads one SPEC, or a list of them.
func (r *reader) agents(p pair) (first string, fallbacks []string) {
	if p.value.kind != list {
		return r.agent(p), nil
	}
	if len(p.value.items) == 0 {
		r.refuse(p.value.at, "the list of agents is empty; name some, as in [claude, codex]")
	}
	for i, item := range p.value.items {
		if spec := r.agent(pair{p.key, p.at, item}); i == 0 {
			first = spec
		} else {
			fallbacks = append(fallbacks, spec)
		}
	}
	return first, fallbacks
}

func (r *reader) agent(p pair) string {
	spec, at := strings.TrimSpace(r.filled(p)), p.value.at
	name, rest, colon := strings.Cut(spec, ":")
	switch {
	case spec == "":
	case !slices.Contains(agents, name):
		r.refuse(at, "unknown agent %s%s", quote(name), r.hint(name, agents))
	case name == "exec":
		r.warnOfPlaceholders(p.value, notInArguments)
		return "exec:" + r.commandLine(at, rest)
	case rest == "" && (colon || !slices.Contains(codingAgents, name)):
		r.refuse(at, "agent %s needs a model; write %s:MODEL", quote(spec), name)
	case strings.TrimSpace(rest) != rest:
		r.refuse(at, "agent %s has a space before its model; remove it", quote(spec))
	}
	return spec
}

// commandLine replaces ${dir} in a line that the worker splits into words. It quotes
// each word, so that the folder stays within it.
func (r *reader) commandLine(at position, line string) string {
	words, err := text.Words(line)
	if err != nil {
		r.refuse(at, "agent exec needs a program and its arguments: %w", err)
		return ""
	}
	r.program(at, words[0])
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(strings.ReplaceAll(word, dirMark, r.dir), "'", `'"'"'`) + "'"
	}
	return strings.Join(words, " ")
}
