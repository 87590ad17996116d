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
	// watched counts the uses of watched names so far. A finding stands in place
	// of a line with the number of its use, since the tree has no positions.
	watched  int
	findings []mistake
	imports  []mistake
	tries    int
	probes   bool // whether it asks if there is a require
}

var watchedNames = regexp.MustCompile(`\b(Date|Math|require|import)\b`)

func (s *Script) inspect(body string, tree *js.AST) []mistake {
	in := &inspector{}
	js.Walk(in, tree)
	s.references = in.references
	if !in.probes {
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
	for _, statement := range tree.List {
		if decl, ok := statement.(*js.VarDecl); ok {
			if _, ok := bare(decl.List[0].Default).(*js.ObjectExpr); !ok || len(decl.List) > 1 {
				in.findings = append(in.findings, mistake{newTokens(body).line, "meta must be a pure literal, alone in its statement; end that with a semicolon"})
			}
			break
		}
	}
	return in.findings
}

// linesOfUses returns the line of each use of a watched name, in the order of a
// walk. It parses the script again, with the line written into each such name.
func linesOfUses(body string) []int {
	const mark = "$at$"
	lines := strings.Split(body, "\n")
	for i, line := range lines {
		lines[i] = watchedNames.ReplaceAllString(line, "${1}$$at$$"+strconv.Itoa(i+1))
	}
	var uses []int
	if tree, err := parseBody(strings.Join(lines, "\n")); err == nil {
		js.Walk(visit(func(n js.INode) {
			if v, ok := n.(*js.Var); ok {
				name, number, _ := strings.Cut(string(v.Data), mark)
				if line, err := strconv.Atoi(number); err == nil && isWatched(name) {
					uses = append(uses, line)
				}
			}
		}), tree)
	}
	return uses
}

type visit func(js.INode)

func (v visit) Enter(n js.INode) js.IVisitor {
	if call, ok := n.(*js.CallExpr); ok {
		walkCall(v, call)
		return nil
	}
	v(n)
	return v
}

func (visit) Exit(js.INode) {}

// walkCall takes the callee first, so that its name is the next use.
func walkCall(v js.IVisitor, call *js.CallExpr) {
	js.Walk(v, call.X)
	js.Walk(v, &call.Args)
}

func isWatched(name string) bool { return name != "" && watchedNames.FindString(name) == name }

func (in *inspector) Enter(n js.INode) js.IVisitor {
	switch n := n.(type) {
	case *js.Var:
		if isWatched(string(n.Data)) {
			in.watched++
		}
	case *js.LiteralExpr:
		if n.TokenType == js.ImportToken {
			in.watched++
		}
	case *js.TryStmt:
		in.tries++
	case *js.UnaryExpr:
		in.probes = in.probes || n.Op == js.TypeofToken && global(n.X) == "require"
	case *js.NewExpr:
		if global(n.X) == "Date" && (n.Args == nil || len(n.Args.List) == 0) {
			in.clock("new Date()")
		}
	case *js.CallExpr:
		in.call(n)
		walkCall(in, n)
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
	in.findings = append(in.findings, mistake{in.watched, what + " is not available: a script must be deterministic, so pass the value in args"})
}

func (in *inspector) call(n *js.CallExpr) {
	switch name := global(n.X); name {
	case "Date", "Date.now", "Math.random":
		in.clock(name + "()")
	case "require", "import":
		if in.tries == 0 { // Otherwise the script is ready to do without.
			in.imports = append(in.imports, mistake{in.watched, noImport})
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
	object, ok := bare(target).(*js.ObjectExpr)
	if !ok {
		return constant(target)
	}
	var name string
	for _, p := range object.List {
		if p.Name == nil || p.Name.IsComputed() {
			continue
		}
		switch value := constant(p.Value); strings.Trim(string(p.Name.Literal.Data), `'"`) {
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
		if _, direct := bare(object).(*js.Var); direct && global(object) != "" {
			return global(object) + "." + name
		}
		return ""
	}
	switch e := bare(e).(type) {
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
	switch e := bare(e).(type) {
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

func bare(e js.IExpr) js.IExpr {
	for {
		group, ok := e.(*js.GroupExpr)
		if !ok {
			return e
		}
		e = group.X
	}
}
