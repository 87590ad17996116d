package file

import (
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/internal/metatype"
)

// A checker compiles conditions on one type of meta. It shows CEL each object with
// declared fields as a struct, so that a misspelt field is found. At run time they
// are plain maps.
type checker struct {
	types.Provider
	env     *cel.Env
	meta    *metatype.Type
	objects map[string]*metatype.Type
	types   map[*metatype.Type]*types.Type
	// lacking holds, for each field that was last looked for in vain, the object.
	// CEL's errors do not say.
	lacking map[string]*metatype.Type
}

func (r *reader) checker(schema string) (*checker, error) {
	if c, ok := r.checkers[schema]; ok {
		return c, nil
	}
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	c := &checker{
		Provider: base.CELTypeProvider(), meta: metatype.Of(schema),
		objects: map[string]*metatype.Type{}, types: map[*metatype.Type]*types.Type{}, lacking: map[string]*metatype.Type{},
	}
	if c.env, err = base.Extend(cel.CustomTypeProvider(c), cel.Variable("meta", c.declare(c.meta))); err == nil {
		r.checkers[schema] = c
	}
	return c, err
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
