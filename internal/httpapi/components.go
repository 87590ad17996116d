package httpapi

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"strings"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

var (
	// publicNames are for the types whose own names would say too little outside this package.
	publicNames = map[reflect.Type]string{
		reflect.TypeFor[step](): "BriefStep", reflect.TypeFor[message](): "BriefMessage",
		reflect.TypeFor[listed](): "ListedThread", reflect.TypeFor[errorBody](): "Error", reflect.TypeFor[client.Pool](): "Pool",
	}
	enums = map[reflect.Type]any{
		reflect.TypeFor[schemas.Status](): []schemas.Status{schemas.Running, schemas.Waiting, schemas.Paused, schemas.Completed, schemas.Failed, schemas.Cancelled},
		reflect.TypeFor[client.StepStatus](): []client.StepStatus{
			client.StepQueued, client.StepRunning, client.StepWaiting, client.StepDone, client.StepFailed, client.StepSkipped,
		},
		reflect.TypeFor[client.Right](): []client.Right{client.CanRead, client.CanAnswer, client.CanOperate},
	}
)

// components are the JSON Schemas of Go's types. Each struct is there once, under a name,
// which generators of clients need, and which jsonschema-go does not give.
type components struct {
	schemas map[string]object
	names   map[reflect.Type]string
}

func newComponents() *components {
	return &components{schemas: map[string]object{}, names: map[reflect.Type]string{}}
}

func (c *components) of(value any) object { return c.schema(reflect.TypeOf(value)) }

func (c *components) schema(t reflect.Type) object {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return c.schema(t.Elem())
	case kind == reflect.Interface, t.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{}
	case enums[t] != nil:
		return object{"type": "string", "enum": enums[t]}
	case kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice, kind == reflect.Array:
		return object{"type": "array", "items": c.schema(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": c.schema(t.Elem())}
	case kind == reflect.Struct && t.Name() == "":
		return c.fields(t)
	case kind == reflect.Struct:
		return object{"$ref": "#/components/schemas/" + c.name(t)}
	}
	return object{"type": "integer", "format": "int64"}
}

// name adds a struct, unless it is there.
func (c *components) name(t reflect.Type) string {
	if c.names[t] == "" {
		title := func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
		name := cmp.Or(publicNames[t], title(t.Name()))
		if _, taken := c.schemas[name]; taken {
			name = title(path.Base(t.PkgPath())) + name
		}
		c.names[t], c.schemas[name] = name, nil // It may refer to itself.
		c.schemas[name] = c.fields(t)
	}
	return c.names[t]
}

func (c *components) fields(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range metatype.GoFields(t) {
		if properties[f.Name] = c.schema(f.Type); f.Optional {
			continue
		}
		if required = append(required, f.Name); f.Type.Kind() == reflect.Pointer {
			properties[f.Name] = object{"anyOf": []any{properties[f.Name], object{"type": "null"}}}
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}

// body is the schema of a request's body, which readJSON takes with any of its fields and no others.
func (c *components) body(t reflect.Type) object {
	return object{"type": "object", "properties": c.fields(t)["properties"], "additionalProperties": false}
}
