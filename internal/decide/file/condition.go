package file

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

const (
	maxCondition = 16 << 10 // characters
	// maxCost is in CEL's own units, about one per operation. Unlike a timeout,
	// it gives the same answer in a replay.
	maxCost = 5_000_000
	// Each map with a computed key can double the size of a type, and so the time
	// that CEL's checker takes.
	maxComputedKeys = 10
)

var (
	variables = []string{"meta", "round", "maxRounds"}

	baseEnv = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(mixedArithmetic(),
			cel.Variable("round", cel.IntType),
			cel.Variable("maxRounds", cel.IntType),
			cel.CrossTypeNumericComparisons(true),
			cel.ParserExpressionSizeLimit(maxCondition),
			cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
			// A fixed version keeps a pinned file's meaning over upgrades.
			ext.Strings(ext.StringsVersion(4)),
		)...)
	})

	undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	loneEquals = regexp.MustCompile(`[^=!<>]=[^=]`)
	wordLogic  = regexp.MustCompile(`\b(and|or|not)\b`)
)

// A condition is a compiled "if".
type condition struct {
	source  string
	at      position
	meta    *metatype.Type
	program cel.Program
	reads   []path
}

// condition compiles the "if" of a route from a role or START.
func (r *reader) condition(edge schemas.Edge, at position) *condition {
	c, from := &condition{source: edge.Condition, at: at}, edge.From
	if c.source == "" || r.full() {
		return nil
	}
	schema, owner := "{}", "role "+quote(from) // Meta that cannot be known passes for anything.
	if i, ok := r.file.index[from]; ok && !r.declared[i].badMeta {
		schema = r.file.Roles[i].Schema
	} else if from == schemas.START {
		schema, owner = startSchema, "START"
	}
	checker, err := r.checker(schema)
	if err == nil {
		c.meta, err = checker.meta, r.compile(c, checker, owner)
	}
	if err != nil {
		r.refuse(c.at, "condition %s: %w", quote(c.source), err)
	}
	return c
}

func (r *reader) compile(c *condition, checker *checker, owner string) error {
	parsed, issues := checker.env.Parse(c.source)
	if issues.Err() != nil {
		return fmt.Errorf("%s%s", issues.Errors()[0].Message, syntaxFix(c.source))
	}
	tree := newTree(parsed)
	if tree.computedKeys() > maxComputedKeys {
		return fmt.Errorf("it is %w of %d computed map keys; let the role work it out, and put the answer in meta", schemas.ErrLimit, maxComputedKeys)
	}
	tree.selectLiteralKeys()
	c.reads = tree.paths()
	checked, issues := checker.env.Check(parsed)
	for issues.Err() != nil && tree.reconcile(issues.Errors()) {
		checked, issues = checker.env.Check(parsed)
	}
	if issues.Err() != nil {
		for _, e := range issues.Errors() {
			r.refuse(c.at, "%s", r.explain(c, checker, owner, e, tree.byID[e.ExprID]))
		}
		return nil
	}
	if t := checked.OutputType(); t.Kind() != types.BoolKind && t.Kind() != types.DynKind {
		r.refuse(c.at, "condition %s is %s, not boolean; compare it with something", quote(c.source), t)
		return nil
	}
	if err := finishNumbers(checked.NativeRep()); err != nil {
		return err
	}
	var err error
	c.program, err = checker.env.Program(checked, cel.CostLimit(maxCost))
	return err
}

func syntaxFix(source string) string {
	switch {
	case strings.Contains(source, "${"), strings.Contains(source, "{{"):
		return "; write the expression bare, as in meta.ok"
	case wordLogic.MatchString(source):
		return "; CEL writes and, or and not as &&, || and !"
	case loneEquals.MatchString(source), strings.Contains(source, "==="):
		return "; compare with =="
	}
	return "; a condition is CEL, as in meta.score > 7 && round < 5"
}

// explain puts the type checker's error about expr in the words of the file.
func (r *reader) explain(c *condition, checker *checker, owner string, e *cel.Error, expr ast.Expr) string {
	if strings.HasPrefix(e.Message, "undefined field") && expr != nil && expr.Kind() == ast.SelectKind {
		field, name := expr.AsSelect().FieldName(), expr.AsSelect().FieldName()
		if p, ok := pathOf(expr); ok {
			name = strings.TrimPrefix(p.String(), "meta.")
		}
		fix := r.hint(field, checker.lacking[field].Names())
		if fix == "" {
			fix = "; declare it under the role's meta"
		}
		return fmt.Sprintf("%s has no meta field %s%s", owner, quote(name), fix)
	}
	message := e.Message
	if m := undeclared.FindStringSubmatch(message); m != nil {
		switch name := m[1]; {
		case expr != nil && expr.Kind() == ast.CallKind:
			message = "unknown function " + quote(name)
		case checker.meta.Field(name) != nil:
			message = fmt.Sprintf("unknown name %s (did you mean %s?)", quote(name), quote("meta."+name))
		default:
			message = fmt.Sprintf("unknown name %s%s; text needs quotes, as in '%[3]s'", quote(name), r.hint(name, variables), name)
		}
	} else if m := mismatch.FindStringSubmatch(message); m != nil {
		message = fmt.Sprintf("%s cannot be applied to (%s); check the types under the role's meta", strings.Trim(m[1], "_@"), m[2])
	} else if strings.Contains(message, "does not support field selection") {
		message += "; for a length write size(...)"
	}
	return fmt.Sprintf("condition %s: %s", quote(c.source), message)
}
