package file

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/internal/text"
)

// maxRewrites bounds how often one expression is checked again.
const maxRewrites = 32

var (
	// mismatch matches the checker's error for a call with the wrong types. It
	// gives the types in no other form.
	mismatch   = regexp.MustCompile(`^found no matching overload for '(.*)' applied to '\((.*)\)'$`)
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	factory = ast.NewExprFactory()
)

// A tree is a parsed expression, which is rewritten in place wherever CEL's types
// are stricter than those of JSON.
type tree struct {
	root     ast.Expr
	byID     map[int64]ast.Expr
	lastID   int64
	rewrites int
}

func newTree(parsed *cel.Ast) *tree {
	t := &tree{root: parsed.NativeRep().Expr(), byID: map[int64]ast.Expr{}, lastID: ast.MaxID(parsed.NativeRep())}
	visit(t.root, func(e ast.Expr) { t.byID[e.ID()] = e })
	return t
}

func (t *tree) newID() int64 {
	t.lastID++
	return t.lastID
}

// visit calls f for each expression after those inside it.
func visit(root ast.Expr, f func(ast.Expr)) { ast.PostOrderVisit(root, ast.NewExprVisitor(f)) }

// computedKeys counts the maps whose keys are not all literals.
func (t *tree) computedKeys() (n int) {
	computed := func(e ast.EntryExpr) bool { return e.AsMapEntry().Key().Kind() != ast.LiteralKind }
	for _, e := range t.byID {
		if slices.ContainsFunc(e.AsMap().Entries(), computed) {
			n++
		}
	}
	return n
}

// selectLiteralKeys makes meta["exit code"] a field selection, to be checked
// like any other.
func (t *tree) selectLiteralKeys() {
	visit(t.root, func(e ast.Expr) {
		if call := e.AsCall(); call.FunctionName() == operators.Index {
			if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
				e.SetKindCase(factory.NewSelect(e.ID(), call.Args()[0], string(key)))
			}
		}
	})
}

// reconcile adds the conversions that let integers meet other numbers, and
// objects act as maps. It reports whether checking again may help.
func (t *tree) reconcile(errs []*cel.Error) (changed bool) {
	if t.rewrites++; t.rewrites > maxRewrites {
		return false
	}
	for _, err := range errs {
		m, e := mismatch.FindStringSubmatch(err.Message), t.byID[err.ExprID]
		if m == nil || e == nil || e.AsCall().IsMemberFunction() {
			continue
		}
		function, args, argTypes := m[1], slices.Clone(e.AsCall().Args()), strings.Split(m[2], ", ")
		if len(argTypes) != len(args) {
			continue
		}
		for i := range args {
			if to := conversion(function, argTypes, i); to != "" {
				args[i], changed = factory.NewCall(t.newID(), to, args[i]), true
			}
		}
		e.SetKindCase(factory.NewCall(e.ID(), function, args...))
	}
	return changed
}

// conversion names the function, if any, that makes a call's i'th argument fit.
func conversion(function string, args []string, i int) string {
	object := strings.HasPrefix(args[i], "object#")
	switch function {
	case operators.Equals, operators.NotEquals:
		// Compared as dyn, numbers are equal by value, and big ones stay exact.
		if numeric(args[0]) && numeric(args[1]) {
			return "dyn"
		}
	case operators.In:
		if numeric(args[0]) && numeric(unwrap(args[1], "list")) || object && i == 1 {
			return "dyn"
		}
	case operators.Index, "size":
		if object && i == 0 {
			return "dyn"
		}
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Conditional:
		last := len(args) - 1
		if numeric(args[last-1]) && numeric(args[last]) && i >= last-1 {
			return "double"
		}
	}
	return ""
}

func numeric(typeName string) bool {
	return slices.Contains([]string{"int", "uint", "double"}, unwrap(typeName, "wrapper"))
}

func unwrap(typeName, outer string) string {
	if inner, ok := strings.CutPrefix(typeName, outer+"("); ok {
		return strings.TrimSuffix(inner, ")")
	}
	return typeName
}

// A path is a variable and the fields selected from it.
type path []string

func (p path) String() string {
	name := p[0]
	for _, field := range p[1:] {
		if identifier.MatchString(field) {
			name += "." + field
		} else {
			name += "[" + text.JSON(field) + "]"
		}
	}
	return name
}

func pathOf(e ast.Expr) (path, bool) {
	if e.Kind() == ast.SelectKind {
		p, ok := pathOf(e.AsSelect().Operand())
		return append(p, e.AsSelect().FieldName()), ok
	}
	return path{e.AsIdent()}, isVariable(e.AsIdent())
}

// paths returns what the expression reads, from left to right.
func (t *tree) paths() (paths []path) {
	inner := map[int64]bool{}
	ast.PreOrderVisit(t.root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.SelectKind {
			inner[e.AsSelect().Operand().ID()] = true
		}
		if inner[e.ID()] {
			return
		}
		if p, ok := pathOf(e); ok {
			paths = append(paths, p)
		}
	}))
	return paths
}
