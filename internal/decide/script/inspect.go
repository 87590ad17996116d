package script

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

const noImport = "a script cannot import or require anything; let an agent do that work, or pass the data in args"

// An inspector walks a script for what it may not do, and for the scripts that
// it calls.
type inspector struct {
	references []string
	// uses has an entry for each use of a watched name so far. The tree has no positions,
	// so until linesOfUses is asked, a finding's line is the index of its use.
	uses             []int
	findings         []mistake
	imports          []mistake
	tries            int
	callsAgent       bool
	checksForRequire bool // whether it asks if there is a require
}

var watchedNames = regexp.MustCompile(`\b(Date|Math|require|import)\b`)

func (s *Script) inspect(body string, tree *js.AST) []mistake {
	in := &inspector{}
	js.Walk(in, tree)
	s.references, s.CallsAgent = in.references, in.callsAgent
	if !in.checksForRequire {
		in.findings = append(in.findings, in.imports...)
	}
	if len(in.findings) > 0 {
		lines := linesOfUses(body)
		for i, f := range in.findings {
			in.findings[i].line = 1
			if f.line < len(lines) {
				in.findings[i].line = lines[f.line]
			}
		}
	}
	return in.findings
}

// linesOfUses returns the line of each use of a watched name, in the order of a
// walk. It parses the script again, with the line written into each such name.
func linesOfUses(body string) []int {
	lines := strings.Split(body, "\n")
	for i, line := range lines {
		lines[i] = watchedNames.ReplaceAllString(line, "${1}$$at$$"+strconv.Itoa(i+1))
	}
	in := &inspector{}
	if tree, err := parseBody(strings.Join(lines, "\n")); err == nil {
		js.Walk(in, tree)
	}
	return in.uses
}

func (in *inspector) Enter(n js.INode) js.IVisitor {
	switch n := n.(type) {
	case *js.Var:
		in.callsAgent = in.callsAgent || global(n) == "agent"
		if name, number, _ := strings.Cut(string(n.Data), "$at$"); watchedNames.FindString(name) == name {
			line, _ := strconv.Atoi(number)
			in.uses = append(in.uses, line)
		}
	case *js.LiteralExpr:
		if n.TokenType == js.ImportToken {
			in.uses = append(in.uses, 0)
		}
	case *js.TryStmt:
		in.tries++
	case *js.UnaryExpr:
		in.checksForRequire = in.checksForRequire || n.Op == js.TypeofToken && global(n.X) == "require"
	case *js.NewExpr:
		if global(n.X) == "Date" && (n.Args == nil || len(n.Args.List) == 0) {
			in.clock("new Date()")
		}
	case *js.CallExpr:
		in.call(n)
		js.Walk(in, n.X) // The callee goes first, so that its name is the next use.
		js.Walk(in, &n.Args)
		return nil
	}
	return in
}

func (in *inspector) Exit(n js.INode) {
	if _, ok := n.(*js.TryStmt); ok {
		in.tries--
	}
}

func (in *inspector) clock(what string) {
	in.findings = append(in.findings, mistake{len(in.uses), what + " is not available: a script must be deterministic, so pass the value in args"})
}

func (in *inspector) call(n *js.CallExpr) {
	switch name := global(n.X); name {
	case "Date", "Date.now", "Math.random":
		in.clock(name + "()")
	case "require", "import":
		if in.tries == 0 { // Otherwise the script is ready to do without.
			in.imports = append(in.imports, mistake{len(in.uses), noImport})
		}
	case "workflow":
		if len(n.Args.List) == 0 {
			return
		}
		if reference := referenceOf(n.Args.List[0].Value); reference != "" && !slices.Contains(in.references, reference) {
			in.references = append(in.references, reference)
		}
	}
}

// referenceOf does for a literal what workflow() does at run time.
func referenceOf(target js.IExpr) string {
	object, ok := unparen(target).(*js.ObjectExpr)
	if !ok {
		return constant(target)
	}
	var name string
	for _, p := range object.List {
		if p.Name == nil || p.Name.IsComputed() {
			continue
		}
		switch value := constant(p.Value); keyOf(p.Name) {
		case "scriptPath":
			if value != "" && !isPath(value) {
				value = "./" + value
			}
			return value
		case "name":
			name = value
		}
	}
	return name
}

// global spells out a global or one of its members, such as "Date.now". It
// returns "" for anything else, and for a name that the script has declared.
func global(e js.IExpr) string {
	member := func(object js.IExpr, name string) string {
		if _, direct := unparen(object).(*js.Var); direct && global(object) != "" {
			return global(object) + "." + name
		}
		return ""
	}
	switch e := unparen(e).(type) {
	case *js.Var:
		for e.Link != nil {
			e = e.Link
		}
		if e.Decl == js.NoDecl {
			return string(e.Data)
		}
	case *js.LiteralExpr:
		if e.TokenType == js.ImportToken {
			return "import"
		}
	case *js.DotExpr:
		return member(e.X, e.Y.String())
	case *js.IndexExpr:
		return member(e.X, constant(e.Y))
	}
	return ""
}

// constant returns the value of a string that is made of literals, or "".
func constant(e js.IExpr) string {
	switch e := unparen(e).(type) {
	case *js.LiteralExpr:
		if e.TokenType == js.StringToken {
			return unquote(string(e.Data))
		}
	case *js.TemplateExpr:
		if e.Tag == nil && len(e.List) == 0 {
			return unquote(string(e.Tail))
		}
	case *js.BinaryExpr:
		if x, y := constant(e.X), constant(e.Y); e.Op == js.AddToken && x != "" && y != "" {
			return x + y
		}
	}
	return ""
}

func unparen(e js.IExpr) js.IExpr {
	for {
		group, ok := e.(*js.GroupExpr)
		if !ok {
			return e
		}
		e = group.X
	}
}
