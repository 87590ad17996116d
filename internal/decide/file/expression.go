package file

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

const (
	maxExpression = 16 << 10 // characters
	// maxCost is in CEL's own units, about one per operation. Unlike a timeout,
	// it gives the same answer in a replay.
	maxCost = 5_000_000
	// Each map with a computed key can double the size of a type, and so the time
	// that CEL's checker takes.
	maxComputedKeys = 10
)

var (
	variables = []string{"meta", "round", "maxRounds", "inputs", "last", "runs", "item", "index"}

	baseEnv = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(mixedArithmetic(),
			cel.CrossTypeNumericComparisons(true),
			cel.ParserExpressionSizeLimit(maxExpression),
			cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
			// A fixed version keeps a pinned file's meaning over upgrades.
			ext.Strings(ext.StringsVersion(4)),
		)...)
	})

	undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	loneEquals = regexp.MustCompile(`[^=!<>]=[^=]`)
	loneBar    = regexp.MustCompile(`[^|]\|[^|]`)
	wordLogic  = regexp.MustCompile(`\b(and|or|not)\b`)
	objectName = regexp.MustCompile(`object#\d+`)
)

// A scope is a place in a workflow at which expressions are evaluated.
type scope struct {
	// role is about to run, or is END. In a route it has just spoken, and may be START.
	role  string
	route *route
	// meta and item are nil where there is no such variable.
	meta, item *metatype.Type
	// trigger is set before there is a thread. Its fields are then the only variables.
	trigger *metatype.Type
}

// An expression is compiled CEL.
type expression struct {
	// key names the expression's place in a message, such as "condition" or "env TAG".
	key, source string
	at          position
	scope       scope

	program cel.Program // nil after a mistake
	result  *metatype.Type
	reads   []path
	// shows has the roles that have spoken if the expression is true, or is false.
	shows spoken
}

func (e *expression) String() string { return e.key + " " + quote(e.source) }

// expression compiles source. After a mistake its result passes for anything.
func (r *reader) expression(key, source string, at position, in scope) *expression {
	e := &expression{key: key, source: strings.TrimSpace(source), at: at, scope: in, result: metatype.Anything}
	if !r.full() {
		if err := r.compile(e); err != nil {
			r.refuse(at, "%s: %w", e, err)
		}
	}
	return e
}

func (r *reader) compile(e *expression) error {
	env, err := r.env(e.scope)
	if err != nil {
		return err
	}
	parsed, issues := env.Parse(e.source)
	if issues.Err() != nil {
		return fmt.Errorf("%s%s", issues.Errors()[0].Message, syntaxFix(e))
	}
	tree := newTree(parsed)
	if tree.computedKeys() > maxComputedKeys {
		return fmt.Errorf("it is %w of %d computed map keys; let the role work it out, and put the answer in meta", schemas.ErrLimit, maxComputedKeys)
	}
	tree.selectLiteralKeys()
	e.reads = tree.paths()
	tree.guardPresenceTests()
	var unguarded []string
	e.shows = guards(tree.root, nil, func(role string) { unguarded = append(unguarded, role) })
	checked, issues := env.Check(parsed)
	for issues.Err() != nil && tree.reconcile(issues.Errors()) {
		checked, issues = env.Check(parsed)
	}
	if issues.Err() != nil {
		for _, wrong := range issues.Errors() {
			r.refuse(e.at, "%s", r.explain(e, wrong.Message, tree.byID[wrong.ExprID]))
		}
		return nil
	}
	for _, role := range unguarded {
		r.unguarded[role] = append(r.unguarded[role], e)
	}
	if err := finishNumbers(checked.NativeRep()); err != nil {
		return err
	}
	e.result = r.checker.typeOf(checked.OutputType())
	e.program, err = env.Program(checked, cel.CostLimit(maxCost))
	return err
}

func syntaxFix(e *expression) string {
	switch {
	case strings.Contains(e.source, "${"), strings.Contains(e.source, "{{"):
		return "; write the expression bare, with no {{ }} or ${ } around it"
	case wordLogic.MatchString(e.source):
		return "; CEL writes and, or and not as &&, || and !"
	case loneBar.MatchString(e.source):
		return "; CEL has no filters: call a function, as in name.upperAscii(), and write or as ||"
	case loneEquals.MatchString(e.source), strings.Contains(e.source, "==="):
		return "; compare with =="
	case e.scope.route != nil:
		return "; a condition is CEL, as in meta.score > 7 && round < 5"
	}
	return `; this is CEL, as in inputs.name, so text needs quotes of its own, as in "'some text'"`
}

// explain puts the type checker's error about expr in the words of the file.
func (r *reader) explain(e *expression, message string, expr ast.Expr) string {
	if strings.HasPrefix(message, "undefined field") && expr != nil && expr.Kind() == ast.SelectKind {
		return r.unknownField(e, expr)
	}
	if m := undeclared.FindStringSubmatch(message); m != nil && expr != nil && expr.Kind() == ast.CallKind {
		message = "unknown function " + quote(m[1])
	} else if m != nil {
		message = r.unknownName(e, m[1])
	} else if m := mismatch.FindStringSubmatch(message); m != nil {
		message = fmt.Sprintf("%s cannot be applied to (%s); check the types under the role's meta", strings.Trim(m[1], "_@"), m[2])
	} else if strings.Contains(message, "does not support field selection") {
		message += "; for a length write size(...)"
	}
	return fmt.Sprintf("%s: %s", e, objectName.ReplaceAllString(message, "object"))
}

func (r *reader) unknownField(e *expression, expr ast.Expr) string {
	field := expr.AsSelect().FieldName()
	known := r.checker.lacking[field].Names()
	fix := r.hint(field, known)
	if i := slices.IndexFunc(known, func(name string) bool { return strings.HasPrefix(name, field+"-") }); i >= 0 {
		fix = fmt.Sprintf("; a name with a hyphen goes in brackets, as in ['%s']", known[i])
	}
	inMeta := func(role string, p path) string {
		owner := "role " + quote(role)
		if role == schemas.START {
			owner = "START"
		}
		if p.String() == "content" {
			fix = "; expressions never see content: the role gets it with the chain, or declare a field under meta"
		} else if fix == "" {
			fix = "; declare it under the role's meta"
		}
		return fmt.Sprintf("%s has no meta field %s%s", owner, quote(p.String()), fix)
	}
	switch p, ok := pathOf(expr); {
	case !ok && e.scope.meta != nil:
		return inMeta(e.scope.role, path{field})
	case !ok:
		return fmt.Sprintf("%s: there is no field %s%s", e, quote(field), fix)
	case p[0] == "meta":
		return inMeta(e.scope.role, p[1:])
	case p[0] == "last" && len(p) > 2:
		return inMeta(p[1], p[2:])
	case p[0] == "last", p[0] == "runs":
		return fmt.Sprintf("%s: unknown role %s%s", e, quote(field), fix)
	case p[0] == "inputs" && fix == "":
		return fmt.Sprintf("%s: there is no input %s; declare it under inputs", e, quote(p[1:].String()))
	case p[0] == "inputs":
		return fmt.Sprintf("%s: there is no input %s%s", e, quote(p[1:].String()), fix)
	default:
		return fmt.Sprintf("%s: %s has no field %s%s", e, p[0], quote(p[1:].String()), fix)
	}
}

func (r *reader) unknownName(e *expression, name string) string {
	meant := func(variable string) string {
		return fmt.Sprintf("unknown name %s (did you mean %s?)", quote(name), quote(variable+"."+name))
	}
	_, isRole := r.file.index[name]
	switch {
	case e.scope.trigger != nil:
		return fmt.Sprintf(`unknown name %s; this trigger has only %s, and text needs quotes of its own, as in "'%s'"`,
			quote(name), strings.Join(e.scope.trigger.Names(), " and "), name)
	case name == "meta" && e.scope.route != nil:
		return "a role that failed has no meta; read an earlier result as last.ROLE"
	case name == "meta":
		return "meta is known only in a route; elsewhere name the role, as in last.ROLE"
	case name == "item", name == "index":
		return name + ` is known only to a role that has "each", and to its members`
	case e.scope.meta != nil && e.scope.meta.Field(name) != nil:
		return meant("meta")
	case r.file.inputs.Field(name) != nil:
		return meant("inputs")
	case isRole:
		return meant("last")
	case e.scope.route != nil:
		return fmt.Sprintf("unknown name %s%s; text needs quotes, as in '%[3]s'", quote(name), r.hint(name, variables), name)
	case e.key == "each":
		return fmt.Sprintf(`unknown name %s%s; a list of text is written "['%[3]s', ...]"`, quote(name), r.hint(name, variables), name)
	}
	return fmt.Sprintf(`unknown name %s%s; this is CEL, so text needs quotes of its own, as in "'%[3]s'"`, quote(name), r.hint(name, variables), name)
}
