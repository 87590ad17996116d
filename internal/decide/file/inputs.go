package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

func (r *reader) inputs(n *node) {
	before := len(r.mistakes)
	f, defaults := r.file, map[string]json.RawMessage{}
	schema := r.fields("inputs", n, func(p pair, alone string) (required bool) {
		if p.key == "" || strings.Contains(p.key, "=") {
			r.refuse(p.at, "an input cannot be named %s, since it is given as NAME=VALUE; rename it", quote(p.key))
		}
		value := p.value.get("default")
		if value == nil {
			return true
		}
		defaults[p.key] = json.RawMessage(value.json())
		if err := validate.Validate(alone, value.json()); err != nil {
			r.refuse(value.at, "the default of input %s does not fit its type: %w", quote(p.key), err)
		}
		return false
	})
	if len(r.mistakes) > before {
		f.inputs = metatype.Anything
		return
	}
	f.InputSchema, f.inputs, f.defaults = schema, metatype.Of(schema), defaults
}

// InputType returns the type of the inputs that a role is given, in which none is missing.
func (f *File) InputType() *metatype.Type {
	fields := slices.Clone(f.inputs.Fields)
	for i := range fields {
		fields[i].Required = true
	}
	return metatype.NewObject(fields...)
}

// Inputs checks a JSON object of inputs, which may be nil, and returns it with the defaults
// filled in. It returns nil if the file has no inputs. Its error has a line for each mistake.
func (f *File) Inputs(given json.RawMessage) (json.RawMessage, error) {
	return f.fitInputs(given, false)
}

// KeptInputs is Inputs for those of a thread that moves to this file. It leaves out any that
// the file no longer has.
func (f *File) KeptInputs(given json.RawMessage) (json.RawMessage, error) {
	return f.fitInputs(given, true)
}

func (f *File) fitInputs(given json.RawMessage, dropUnknown bool) (json.RawMessage, error) {
	const mostUnknown = 20
	var values map[string]json.RawMessage
	if len(given) > 0 && json.Unmarshal(given, &values) != nil {
		return nil, fmt.Errorf(`the inputs of %s must be a JSON object, such as {"name": "value"}, not %s`, f.Path, text.Head(string(given), 80))
	}
	var errs []error
	misspelt := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case dropUnknown, f.inputs.Field(name) != nil, len(errs) == mostUnknown:
		case f.InputSchema == "":
			errs = append(errs, fmt.Errorf("%s has no input %s; it declares no inputs, so give it a prompt", f.Path, quote(name)))
		default:
			errs = append(errs, fmt.Errorf("%s has no input %s%s", f.Path, quote(name), new(reader).hint(name, f.inputs.Names())))
			misspelt[text.Suggest(name, f.inputs.Names())] = true
		}
	}
	var fields []string
	for _, input := range f.inputs.Fields {
		value, ok := values[input.Name]
		if !ok {
			value, ok = f.defaults[input.Name]
		}
		if ok {
			fields = append(fields, text.JSON(input.Name)+":"+text.JSON(value))
		} else if !misspelt[input.Name] {
			errs = append(errs, fmt.Errorf("%s needs the input %s (%s); give it a value", f.Path, quote(input.Name), about(input)))
		}
	}
	if len(errs) > 0 || f.InputSchema == "" {
		return nil, errors.Join(errs...)
	}
	whole := text.ValidJSON("{" + strings.Join(fields, ",") + "}")
	if err := validate.Validate(f.InputSchema, whole); err != nil {
		return nil, fmt.Errorf("an input of %s does not fit its type: %w", f.Path, err)
	}
	return json.RawMessage(whole), schemas.CheckSize("the inputs", len(whole))
}

// CompletedInputs returns a thread's inputs with the defaults that they lack, or nothing if they
// lack none. They lack some only as a thread moves to a file with new inputs, and in a child that has.
func (f *File) CompletedInputs(facts *schemas.Facts) schemas.Blob {
	if len(f.defaults) == 0 {
		return schemas.Blob{}
	}
	if inputs, err := f.evaluate(facts).variable("inputs", facts.Inputs, f.inputs); err == nil && inputs.completed {
		return schemas.Inline(text.JSON(inputs.decoded))
	}
	return schemas.Blob{}
}

func about(input metatype.Field) string {
	if input.Description == "" {
		return input.Type.String()
	}
	return input.Type.String() + ": " + text.Head(strings.Join(strings.Fields(input.Description), " "), 200)
}

// ReadInput returns the JSON for an input that a person typed as text, by the input's type.
func (f *File) ReadInput(name, typed string) (json.RawMessage, error) {
	t, trimmed := metatype.Anything, strings.TrimSpace(typed)
	if input := f.inputs.Field(name); input != nil {
		t = input.Type
	}
	switch lower := strings.ToLower(trimmed); {
	case t.Kind == metatype.String && (!t.Nullable || typed != "null"):
	case t.Kind == metatype.Boolean && (lower == "true" || lower == "false"):
		return json.RawMessage(lower), nil
	case json.Valid([]byte(typed)):
		return json.RawMessage(trimmed), schemas.CheckJSON("input "+quote(name), []byte(trimmed))
	case (t.Kind == metatype.Integer || t.Kind == metatype.Number) && yamlNumber.MatchString(trimmed):
		return json.RawMessage(jsonNumber(trimmed)), nil
	case t.Kind != metatype.Any:
		example := map[metatype.Kind]string{
			metatype.Null: "null", metatype.Boolean: "true or false", metatype.Integer: "digits alone, as in 1000", metatype.Number: "a number such as 1000.5",
			metatype.Array: `JSON, as in ["a", "b"]`, metatype.Object: `JSON, as in {"a": 1}`, metatype.Map: `JSON, as in {"a": 1}`,
		}
		return nil, fmt.Errorf("the input %s of %s has the type %s, but is %s; write %s", quote(name), f.Path, t, quote(typed), example[t.Kind])
	}
	return json.RawMessage(text.JSON(typed)), nil
}
