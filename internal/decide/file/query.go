package file

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/internal/metatype"
)

// A Query is a condition on JSON values whose types are not known beforehand. It is safe for concurrent use.
type Query struct {
	program cel.Program
	reads   map[string]bool
	root    ast.Expr
}

// NewQuery compiles a condition over variables of the given types.
func NewQuery(source string, variables map[string]*cel.Type) (*Query, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	var declared []cel.EnvOption
	for name, t := range variables {
		declared = append(declared, cel.Variable(name, t))
	}
	if env, err = env.Extend(declared...); err != nil {
		return nil, err
	}
	checked, issues := env.Parse(source)
	if issues.Err() == nil {
		visit(checked.NativeRep().Expr(), func(e ast.Expr) { // Any field may hold any kind of number.
			if call := e.AsCall(); arithmetic[call.FunctionName()] != nil {
				e.SetKindCase(factory.NewCall(e.ID(), mixedPrefix+call.FunctionName(), call.Args()...))
			}
		})
		checked, issues = env.Check(checked)
	}
	if issues.Err() != nil {
		message, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		return nil, fmt.Errorf("%s%s", message, syntaxFix(&expression{source: source}))
	}
	if t := checked.OutputType(); t.Kind() != types.BoolKind && t.Kind() != types.DynKind {
		return nil, fmt.Errorf("it gives %s, and not true or false; compare it with something", t)
	}
	q := &Query{reads: map[string]bool{}, root: checked.NativeRep().Expr()}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		q.reads[reference.Name] = true
	}
	q.program, err = env.Program(checked, cel.CostLimit(maxCost))
	return q, err
}

// Reads reports whether the condition names a variable.
func (q *Query) Reads(variable string) bool { return q.reads[variable] }

// Compared returns the strings that the condition compares a variable with, by ==, != or in.
func (q *Query) Compared(variable string) (values []string) {
	hidden := false
	visit(q.root, func(e ast.Expr) {
		hidden = hidden || e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterVar() == variable
		name, args := e.AsCall().FunctionName(), e.AsCall().Args()
		if name != operators.Equals && name != operators.NotEquals && name != operators.In ||
			!slices.ContainsFunc(args, func(arg ast.Expr) bool { return arg.AsIdent() == variable }) {
			return
		}
		for _, other := range slices.Concat(args, args[1].AsList().Elements()) {
			if value, ok := other.AsLiteral().(types.String); ok {
				values = append(values, string(value))
			}
		}
	})
	if hidden {
		return nil
	}
	return values
}

// Holds evaluates the condition on plain Go values and json.RawMessages, which it decodes in
// place. A value that is missing is an error only if the answer depends on it.
func (q *Query) Holds(values map[string]any) (bool, error) {
	for name, value := range values {
		if raw, ok := value.(json.RawMessage); ok {
			var decoded any
			if err := decode(raw, &decoded); err != nil {
				return false, err
			}
			values[name] = celValue(decoded, metatype.Anything)
		}
	}
	value, _, err := q.program.Eval(values)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gives %s, and not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}
