package workflow

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// Of is embedded in the struct W that declares a workflow.
type Of[W any] struct {
	// Start is who has spoken before any role has.
	Start Start[W]
	// End completes the thread.
	End Next[W]

	name        string
	calls       []schemas.Call
	inputs      inputs
	needsOutput bool
}

// Name returns the workflow's name, by which threads are started.
func (o Of[W]) Name() string { return o.name }

// Fail returns the choice that ends the thread as failed, with this message.
func (Of[W]) Fail(message string) Next[W] {
	if message == "" {
		message = "the moderator failed the thread"
	}
	return ending[W]{fail: message}
}

func (Of[W]) declares(W) {} //nolint:unused // It satisfies a generic constraint, which the linter does not follow.

// Declare returns a W whose roles are ready for use. W is a struct that embeds
// [Of] or [Typed], and has an exported field of type [Role] or [Each] for each role.
// The field's tag gives the role's name, and after it any of these settings:
//
//	role:"coder,attempts=3"   how often the role may fail; the default is 1
//	role:"coder,timeout=10m"  how long an attempt, a wait or a group may take; by default, for ever
//	role:"coder,remote"       a worker elsewhere serves it, even in a local run
//	role:"owner,human" prompt:"Ship it?"  a person answers it
//	role:"coder,pool=gpu"     what its steps count against
//	role:"ci,event=ci-done"   it waits for an event of that name
//	role:"pause,sleep=10m"    it waits for that time
//	role:"fix,concurrency=4,tolerate=1"  how many items of an Each run at once, and may fail
//
// Declare is meant for a package-level variable, and panics if W is wrong.
func Declare[W interface{ declares(W) }](name string) W {
	var flow W
	of := Of[W]{End: ending[W]{to: schemas.END}, name: name}
	if err := of.fill(reflect.ValueOf(&flow).Elem()); err != nil {
		panic(fmt.Errorf("workflow.Declare[%s](%q): %w", reflect.TypeFor[W](), name, err))
	}
	return flow
}

// roleField is a pointer to a Role or an Each, whatever its type arguments.
type roleField interface {
	bind(choice)
	types() (workflow, meta reflect.Type, each bool)
}

func (o Of[W]) fill(flow reflect.Value) error {
	if o.name == "" {
		return errors.New("a workflow needs a name")
	}
	if flow.Kind() != reflect.Struct {
		return errors.New("the type must be a struct, not a pointer to one")
	}
	var embedded *Of[W]
	fields := map[string]string{} // by role
	for field, value := range flow.Fields() {
		if field.Anonymous && field.IsExported() && field.Type.PkgPath() == reflect.TypeFor[choice]().PkgPath() {
			if base, ok := value.Addr().Interface().(interface{ declare() (*Of[W], error) }); ok {
				var err error
				if embedded, err = base.declare(); err != nil {
					return err
				}
				o.inputs, o.needsOutput = embedded.inputs, embedded.needsOutput
				continue
			}
		}
		call, err := o.declareRole(field, value)
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
		if call == nil {
			continue
		}
		if other, taken := fields[call.Role]; taken {
			return fmt.Errorf("fields %s and %s are both named %q; give each role its own name", other, field.Name, call.Role)
		}
		fields[call.Role] = field.Name
		o.calls = append(o.calls, *call)
	}
	if embedded == nil {
		return errors.New("the struct must embed workflow.Of itself, and not as a pointer")
	}
	if len(o.calls) == 0 {
		return errors.New("it has no roles; add a field of type workflow.Role")
	}
	*embedded = o
	return nil
}

// declareRole binds one field. It returns nil for a field that is no role.
func (o Of[W]) declareRole(field reflect.StructField, value reflect.Value) (*schemas.Call, error) {
	tag, tagged := field.Tag.Lookup("role")
	probe, isRole := reflect.New(field.Type).Interface().(roleField)
	if !isRole || field.Type.PkgPath() != reflect.TypeFor[choice]().PkgPath() {
		if tagged || isRole || field.Type.Implements(reflect.TypeFor[roleField]()) {
			return nil, fmt.Errorf("its type is %s; a role is a field of type workflow.Role, directly in the struct", field.Type)
		}
		return nil, nil
	}
	owner, meta, each := probe.types()
	switch {
	case !field.IsExported():
		return nil, errors.New("a role's field must be exported")
	case owner != reflect.TypeFor[W]():
		return nil, fmt.Errorf("it is a role of %s; its first type argument must be this struct", owner)
	case !tagged:
		return nil, fmt.Errorf("it has no name; add the tag `role:%q`", strings.ToLower(field.Name))
	}
	call, err := parseTag(tag, field.Tag.Get("prompt"), each)
	if err != nil {
		return nil, err
	}
	schema, err := metaSchema(meta)
	if err != nil {
		return nil, err
	}
	if call.Schema = schemas.Inline(schema); call.Kind == schemas.RoleSleep && schema != "" {
		return nil, errors.New("a sleep has no meta; make its type struct{}")
	}
	value.Addr().Interface().(roleField).bind(choice{to: call.Role, workflow: o.name, pool: call.pool})
	return &call.Call, nil
}
