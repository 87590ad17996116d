package file

import (
	"fmt"

	"cel.dev/cel-go/common/types"

	"github.com/rondo/rondo/internal/metatype"
)

// objects shows CEL's checker each object with declared fields as a struct, so
// that it finds a misspelt field. At run time they are plain maps.
type objects struct {
	types.Provider
	fields map[string]map[string]*types.Type
	byName map[string]*metatype.Type
	byType map[*metatype.Type]*types.Type
	// lacking holds, for each field that was last looked for in vain, the object.
	// The checker's errors do not say.
	lacking map[string]*metatype.Type
}

func newObjects(base types.Provider) *objects {
	return &objects{
		base, map[string]map[string]*types.Type{}, map[string]*metatype.Type{},
		map[*metatype.Type]*types.Type{}, map[string]*metatype.Type{},
	}
}

// declare returns the CEL type of t.
func (o *objects) declare(t *metatype.Type) *types.Type {
	if known, ok := o.byType[t]; ok {
		return known
	}
	out := types.DynType
	switch t.Kind {
	case metatype.String:
		out = types.StringType
	case metatype.Number:
		out = types.DoubleType
	case metatype.Integer:
		out = types.IntType
	case metatype.Boolean:
		out = types.BoolType
	case metatype.Null:
		out = types.NullType
	case metatype.Array:
		out = types.NewListType(o.declare(t.Elem))
	case metatype.Map:
		out = types.NewMapType(types.StringType, o.declare(t.Elem))
	case metatype.Object:
		// No expression can spell this name, which would make it an identifier.
		name := fmt.Sprintf("object#%d", len(o.byName)+1)
		out, o.byName[name], o.fields[name] = types.NewObjectType(name), t, map[string]*types.Type{}
		for _, field := range t.Fields {
			o.fields[name][field.Name] = o.declare(field.Type)
		}
	}
	switch {
	case !t.Nullable, t.Kind == metatype.Object, t.Kind == metatype.Any:
	case t.Kind == metatype.Array, t.Kind == metatype.Map:
		out = types.DynType // CEL has no list or map that may be null.
	default:
		out = types.NewNullableType(out)
	}
	o.byType[t] = out
	return out
}

func (o *objects) FindStructType(name string) (*types.Type, bool) {
	if _, ok := o.byName[name]; ok {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return o.Provider.FindStructType(name)
}

func (o *objects) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	t, ok := o.byName[name]
	if !ok {
		return o.Provider.FindStructFieldType(name, field)
	}
	if known, ok := o.fields[name][field]; ok {
		return &types.FieldType{Type: known}, true
	}
	if t.Elem != nil {
		return &types.FieldType{Type: types.DynType}, true
	}
	o.lacking[field] = t
	return nil, false
}
