package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// Typed is embedded in place of [Of] by a workflow W that has inputs of type I and an
// output of type O. Use struct{} for either that it lacks.
//
// I is a struct. An input is required unless its field is tagged omitempty or omitzero,
// or has a default tag. That holds JSON, or for a string the text itself.
type Typed[W, I, O any] struct{ Of[W] }

func (Typed[W, I, O]) signature(I, O) {}

func (Of[W]) signature(struct{}, struct{}) {}

// declare gives the embedded Of the workflow's types, and returns a pointer to it.
func (t *Typed[W, I, O]) declare() (*Of[W], error) {
	var err error
	if t.inputs, err = inputsOf(reflect.TypeFor[I]()); err != nil {
		return nil, err
	}
	schema, err := metaSchema(reflect.TypeFor[O]())
	t.needsOutput = schema != ""
	return &t.Of, err
}

func (o *Of[W]) declare() (*Of[W], error) { return o, nil }

// Args returns inputs as client.StartOptions and workflowtest take them. It panics if they
// cannot be written as JSON, as with a NaN.
func (t Typed[W, I, O]) Args(inputs I) json.RawMessage {
	raw, err := json.Marshal(&inputs)
	if err != nil {
		panic(fmt.Errorf("the inputs of workflow %q cannot be written as JSON: %w", t.name, err))
	}
	return raw
}

// Inputs returns the thread's inputs, for a moderator. It panics as [Role.From] does.
func (t Typed[W, I, O]) Inputs(turn Turn) I {
	return remembered(turn, "inputs", func() (I, error) { return t.decode(turn.known().Inputs) })
}

// InputsFrom returns the thread's inputs, for a role with this context. Inputs of over 64 KiB
// are decoded once for all the items of a list, so clone a slice or a map before you change it.
func (t Typed[W, I, O]) InputsFrom(ctx context.Context) (I, error) {
	given := StepFrom(ctx).Inputs
	if len(given) <= schemas.MaxInline || t.inputs.decoded == nil {
		return t.decode(given)
	}
	key := sameBytes{&given[0], len(given)}
	if known, ok := t.inputs.decoded.Get(key); ok {
		return known.(I), nil
	}
	decoded, err := t.decode(given)
	if err == nil {
		t.inputs.decoded.Add(key, decoded)
	}
	return decoded, err
}

// sameBytes identifies a slice without reading it. A worker gives all steps with the same long inputs one slice.
type sameBytes struct {
	first  *byte
	length int
}

// keptInputs is how many threads' long inputs a workflow keeps decoded.
const keptInputs = 8

func (t Typed[W, I, O]) decode(given json.RawMessage) (I, error) {
	fields, err := t.inputs.complete(given)
	if err != nil {
		return *new(I), err
	}
	return decode[I]("the inputs", []byte(text.JSON(fields)))
}

// Output returns the rule that makes the thread's output, once it has reached End.
func (Typed[W, I, O]) Output(output func(Turn) O) Rule[W] {
	return Rule[W]{apply: func(d *Definition) error {
		if output == nil || d.output != nil {
			return errors.New("give Output once, with a function")
		}
		d.output = encoded(output)
		return nil
	}}
}

// OutputOf reads the Output of a thread that has completed.
func (Typed[W, I, O]) OutputOf(output json.RawMessage) (O, error) {
	if len(output) == 0 {
		return *new(O), errors.New("the thread has no output")
	}
	return decode[O]("the output", output)
}

// inputs is an input type with its type erased. The zero value takes any object.
type inputs struct {
	declared bool
	names    []string
	schema   string
	defaults map[string]json.RawMessage
	decoded  *lru.Cache[sameBytes, any]
}

func inputsOf(t reflect.Type) (in inputs, err error) {
	if t.Kind() != reflect.Struct || metatype.MarshalsItself(t) {
		return in, fmt.Errorf("the type of its inputs is %s; make it a struct with a field for each", t)
	}
	in.declared, in.defaults = true, map[string]json.RawMessage{}
	in.decoded, _ = lru.New[sameBytes, any](keptInputs) // Only a size below 1 fails.
	for _, f := range metatype.GoFields(t) {
		in.names = append(in.names, f.Name)
		given, ok := f.Tag.Lookup("default")
		if !ok {
			continue
		}
		value := reflect.New(f.Type).Interface()
		if f.Type.Kind() == reflect.String || json.Unmarshal([]byte(given), value) != nil {
			if given = text.JSON(given); json.Unmarshal([]byte(given), value) != nil {
				return in, fmt.Errorf("the default of the input %q is %s, which is no %s", f.Name, given, f.Type)
			}
		}
		in.defaults[f.Name] = json.RawMessage(given)
	}
	in.schema, err = metaSchema(t)
	return in, err
}

// complete returns the given inputs with the defaults of the others.
func (in inputs) complete(given json.RawMessage) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, in.defaults)
	if len(given) > 0 && (json.Unmarshal(given, &fields) != nil || fields == nil) {
		return nil, fmt.Errorf(`the inputs must be a JSON object, such as {"name": "value"}, not %s`, text.Head(string(given), 80))
	}
	return fields, nil
}

// withDefaults returns what a step is given in place of its thread's inputs if those lack a
// default, as when the starter had only the workflow's name. Otherwise it returns nothing.
func (in inputs) withDefaults(given json.RawMessage) (schemas.Blob, error) {
	if len(in.defaults) == 0 {
		return schemas.Blob{}, nil
	}
	own, _ := inputs{}.complete(given) // The next call has the same error.
	whole, err := in.complete(given)
	if err != nil || len(whole) == len(own) {
		return schemas.Blob{}, err
	}
	return schemas.Inline(text.JSON(whole)), nil
}

// Inputs checks the inputs that a thread is to be given, and fills in their defaults.
func (d *Definition) Inputs(given json.RawMessage) (json.RawMessage, error) {
	if !d.inputs.declared {
		return given, nil
	}
	fields, err := d.inputs.complete(given)
	if err != nil {
		return nil, fmt.Errorf("workflow %q: %w", d.name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(d.inputs.names, name) {
			return nil, fmt.Errorf("workflow %q has no input %.80q; it has %s", d.name, name, text.JSON(append([]string{}, d.inputs.names...)))
		}
	}
	whole := text.JSON(fields)
	if d.inputs.schema != "" {
		if err := validate.Validate(d.inputs.schema, whole); err != nil {
			return nil, fmt.Errorf("the inputs do not fit workflow %q: %w", d.name, err)
		}
	}
	return json.RawMessage(whole), nil
}
