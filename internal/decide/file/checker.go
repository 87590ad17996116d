package file

import (
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/internal/metatype"
)

// A checker has the types of one file's expressions. It shows CEL each object with
// declared fields as a struct, so that a misspelt field is found. At run time they
// are plain maps.
type checker struct {
	types.Provider
	envs    map[[3]*metatype.Type]*cel.Env // by the types of a scope
	objects map[string]*metatype.Type
	types   map[*metatype.Type]*types.Type
	// lacking holds, for each field that was last looked for in vain, the object.
	// CEL's errors do not say.
	lacking map[string]*metatype.Type
}

// env returns CEL's environment for a scope.
func (r *reader) env(in scope) (*cel.Env, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	if r.checker == nil {
		r.checker = &checker{
			Provider: base.CELTypeProvider(), envs: map[[3]*metatype.Type]*cel.Env{},
			objects: map[string]*metatype.Type{}, types: map[*metatype.Type]*types.Type{}, lacking: map[string]*metatype.Type{},
		}
	}
	c, key := r.checker, [3]*metatype.Type{in.meta, in.item, in.trigger}
	if env, ok := c.envs[key]; ok {
		return env, nil
	}
	options := []cel.EnvOption{cel.CustomTypeProvider(c)}
	if in.trigger != nil {
		for _, field := range in.trigger.Fields {
			options = append(options, cel.Variable(field.Name, c.declare(field.Type)))
		}
	} else {
		options = append(options, cel.Variable("round", cel.IntType), cel.Variable("maxRounds", cel.IntType),
			cel.Variable("inputs", c.declare(r.file.inputs)), cel.Variable("last", c.declare(r.file.last)), cel.Variable("runs", c.declare(r.file.runs)))
	}
	if in.meta != nil {
		options = append(options, cel.Variable("meta", c.declare(in.meta)))
	}
	if in.item != nil {
		options = append(options, cel.Variable("item", c.declare(in.item)), cel.Variable("index", cel.IntType))
	}
	env, err := base.Extend(options...)
	if err == nil {
		c.envs[key] = env
	}
	return env, err
}

var scalars = map[metatype.Kind]*types.Type{
	metatype.Any: types.DynType, metatype.Null: types.NullType, metatype.Boolean: types.BoolType,
	metatype.Integer: types.IntType, metatype.Number: types.DoubleType, metatype.String: types.StringType,
}

// declare returns the CEL type of t.
func (c *checker) declare(t *metatype.Type) *types.Type {
	if known, ok := c.types[t]; ok {
		return known
	}
	out, scalar := scalars[t.Kind]
	switch {
	case t.Kind == metatype.Object:
		// No expression can spell this name, which would make it an identifier.
		name := fmt.Sprintf("object#%d", len(c.objects)+1)
		out, c.objects[name] = types.NewObjectType(name), t
		for _, field := range t.Fields {
			c.declare(field.Type)
		}
	case t.Nullable && scalar:
		out = types.NewNullableType(out)
	case t.Nullable:
		out = types.DynType // CEL has no list or map that may be null.
	case t.Kind == metatype.Array:
		out = types.NewListType(c.declare(t.Elem))
	case t.Kind == metatype.Map:
		out = types.NewMapType(types.StringType, c.declare(t.Elem))
	}
	c.types[t] = out
	return out
}

// jsonKinds says what CEL's scalars are as JSON.
var jsonKinds = map[types.Kind]metatype.Kind{
	types.BoolKind: metatype.Boolean, types.IntKind: metatype.Integer, types.UintKind: metatype.Integer, types.DoubleKind: metatype.Number,
	types.StringKind: metatype.String, types.BytesKind: metatype.String, types.TimestampKind: metatype.String, types.DurationKind: metatype.String,
}

// typeOf returns the type of the JSON that a value of type t gives.
func (c *checker) typeOf(t *types.Type) *metatype.Type {
	switch kind, scalar := jsonKinds[t.Kind()]; {
	case scalar:
		return &metatype.Type{Kind: kind, Nullable: t.IsAssignableType(types.NullType)}
	case t.Kind() == types.NullTypeKind:
		return &metatype.Type{Kind: metatype.Null}
	case t.Kind() == types.ListKind:
		return &metatype.Type{Kind: metatype.Array, Elem: c.typeOf(t.Parameters()[0])}
	case t.Kind() == types.MapKind:
		return &metatype.Type{Kind: metatype.Map, Elem: c.typeOf(t.Parameters()[1])}
	case c.objects[t.TypeName()] != nil:
		return c.objects[t.TypeName()]
	}
	return metatype.Anything
}

func (c *checker) FindStructType(name string) (*types.Type, bool) {
	if t, ok := c.objects[name]; ok {
		return types.NewTypeTypeWithParam(c.types[t]), true
	}
	return c.Provider.FindStructType(name)
}

func (c *checker) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	switch t := c.objects[name]; {
	case t == nil:
		return c.Provider.FindStructFieldType(name, field)
	case t.Field(field) != nil:
		return &types.FieldType{Type: c.types[t.Field(field).Type]}, true
	case t.Elem != nil:
		return &types.FieldType{Type: types.DynType}, true
	}
	c.lacking[field] = c.objects[name]
	return nil, false
}
