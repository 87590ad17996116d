package schemas_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rondo/rondo/schemas"
)

func schemaOf(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(name + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemasAgreeWithTheTypes(t *testing.T) {
	for _, e := range envelopes() {
		agree(t, typeName(e), schemaOf(t, typeName(e)), reflect.TypeOf(e))
	}
}

func agree(t *testing.T, at string, schema *jsonschema.Schema, typ reflect.Type) {
	t.Helper()
	for schema.Ref != nil {
		schema = schema.Ref
	}
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if typ == reflect.TypeFor[schemas.Blob]() {
		if !strings.HasSuffix(schema.Location, "/blob") {
			t.Errorf("%s is not a blob in its schema", at)
		}
		return
	}
	want := map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Bool: "boolean",
		reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint64: "integer", reflect.Float64: "number",
	}[typ.Kind()]
	if schema.Types == nil || !slices.Equal(schema.Types.ToStrings(), []string{want}) {
		t.Errorf("%s has type %v in its schema, want %s", at, schema.Types, want)
		return
	}
	switch {
	case want == "array":
		agree(t, at+"[]", schema.Items2020, typ.Elem())
	case typ.Kind() == reflect.Map:
		agree(t, at+".*", schema.AdditionalProperties.(*jsonschema.Schema), typ.Elem())
	case want == "object":
		agreeOnFields(t, at, schema, typ)
	case typ.PkgPath() != "" && typ != reflect.TypeFor[schemas.Runs]():
		if want := constantsOf(t, typ.Name()); schema.Enum == nil || !reflect.DeepEqual(schema.Enum.Values, want) {
			t.Errorf("%s allows %v in its schema, want %v", at, schema.Enum, want)
		}
	}
}

func agreeOnFields(t *testing.T, at string, schema *jsonschema.Schema, typ reflect.Type) {
	t.Helper()
	var required []string
	left := maps.Clone(schema.Properties)
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !strings.Contains(options, "omitempty") {
			required = append(required, name)
		}
		if left[name] == nil {
			t.Errorf("%s.%s is missing from its schema", at, name)
			continue
		}
		agree(t, at+"."+name, left[name], field.Type)
		delete(left, name)
	}
	for name := range left {
		t.Errorf("%s.%s is only in its schema", at, name)
	}
	if !slices.Equal(schema.Required, required) {
		t.Errorf("%s requires %v in its schema, want %v", at, schema.Required, required)
	}
}

// constantsOf reads the source, since reflection cannot list a type's constants.
func constantsOf(t *testing.T, typ string) (values []any) {
	t.Helper()
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^\t\w+ +`+typ+` = "(\w*)"`).FindAllSubmatch(source, -1) {
			values = append(values, string(match[1]))
		}
	}
	return values
}

func TestSchemasJudgeValues(t *testing.T) {
	validate := func(typ string, value []byte) error {
		parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
		if err != nil {
			t.Fatal(err)
		}
		return schemaOf(t, typ).Validate(parsed)
	}
	for _, v := range vectors(t).Envelopes {
		if err := validate(v.Type, v.Value); err != nil {
			t.Errorf("%s: %v", v.Name, err)
		}
	}
	for _, result := range []string{
		`{}`, `{"v":2}`, `{"v":1,"meta":{"approved":true}}`, `{"v":1,"content":{"sha256":"../x","size":1}}`, `{"v":1,"attempt":{"outcome":"ok"}}`,
	} {
		if validate("result", []byte(result)) == nil {
			t.Errorf("%s passes as a result", result)
		}
	}
}
