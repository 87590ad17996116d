package file

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

// JSON has one kind of number and CEL has three, which its arithmetic will not
// mix. This file and tree.reconcile hide that.

// mixedPrefix makes a function's name that no expression can spell.
const mixedPrefix = "@mixed"

var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      operation(traits.Adder.Add),
	operators.Subtract: operation(traits.Subtractor.Subtract),
	operators.Multiply: operation(traits.Multiplier.Multiply),
	operators.Divide:   operation(traits.Divider.Divide),
}

func operation[T any](apply func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if isNumber(a) && isNumber(b) && a.Type() != b.Type() {
			a, b = a.ConvertToType(types.DoubleType), b.ConvertToType(types.DoubleType)
		}
		// CEL does not count the cost of this function by size.
		if length(a)+length(b) > schemas.MaxContent {
			return types.WrapErr(schemas.CheckSize("the sum", length(a)+length(b)))
		}
		if left, ok := a.(T); ok {
			return apply(left, b)
		}
		return types.NoSuchOverloadErr()
	}
}

func length(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return int(size)
	}
	return 0
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func mixedArithmetic() (options []cel.EnvOption) {
	for operator, apply := range arithmetic {
		name := mixedPrefix + operator
		options = append(options, cel.Function(name,
			cel.Overload(name, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(apply))))
	}
	return options
}

// finishNumbers lets arithmetic take whatever kind of number arrives, and
// refuses the one case in which CEL would quietly give a surprising answer.
func finishNumbers(checked *ast.AST) (err error) {
	is := func(e ast.Expr, kind types.Kind) bool { return checked.GetType(e.ID()).Kind() == kind }
	quotient := func(e ast.Expr) bool {
		return e.AsCall().FunctionName() == operators.Divide && is(e, types.IntKind)
	}
	visit(checked.Expr(), func(e ast.Expr) {
		function, args := e.AsCall().FunctionName(), e.AsCall().Args()
		if len(args) == 1 && (is(args[0], types.IntKind) || is(args[0], types.DoubleKind)) {
			// With no overload named, a conversion goes by the value that it gets.
			checked.SetReference(e.ID(), ast.NewFunctionReference())
		}
		if len(args) != 2 {
			return
		}
		a, b := args[0], args[1]
		if quotient(a) && is(b, types.DoubleKind) || quotient(b) && is(a, types.DoubleKind) {
			err = errors.New("dividing two integers drops the fraction; write double(a) / b")
		}
		loose := func(e ast.Expr) bool { return is(e, types.DynKind) || is(e, types.DoubleKind) }
		// Adding lists and strings stays with CEL, which counts its cost by size.
		fits := func(e ast.Expr) bool { return loose(e) || is(e, types.IntKind) }
		if arithmetic[function] != nil && fits(a) && fits(b) && (loose(a) || loose(b)) {
			e.SetKindCase(factory.NewCall(e.ID(), mixedPrefix+function, a, b))
			checked.SetReference(e.ID(), ast.NewFunctionReference(mixedPrefix+function))
		}
	})
	return err
}

// numberValue goes by the declared kind, not by the spelling: 3.0 is an integer
// field's 3, and 3 is a number field's 3.0. Whole numbers stay exact to 64 bits.
func numberValue(n json.Number, declared metatype.Kind) ref.Val {
	const exact = 1 << 53
	f, _ := strconv.ParseFloat(string(n), 64) // Out of range it is ±Inf, which compares well.
	switch {
	case f != math.Trunc(f), math.Abs(f) > math.MaxUint64:
	case math.Abs(f) < exact && declared != metatype.Number:
		return types.Int(f)
	case math.Abs(f) >= exact && len(n) < 100:
		whole, ok := new(big.Rat).SetString(string(n))
		if ok && whole.IsInt() && whole.Num().IsInt64() {
			return types.Int(whole.Num().Int64())
		}
		if ok && whole.IsInt() && whole.Num().IsUint64() {
			return types.Uint(whole.Num().Uint64())
		}
	}
	return types.Double(f)
}
