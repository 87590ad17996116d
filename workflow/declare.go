package workflow

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

// Of is embedded in the struct W that declares a workflow.
type Of[W any] struct {
	// Start is who has spoken before any role has.
	Start Start[W]
	// End completes the thread.
	End Next[W]

	name  string
	calls []schemas.Call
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
// Of[W] and has an exported field of type Role[W, M] for each role. The field's
// tag gives the role's name, and after it any of these settings:
//
//	role:"coder,attempts=3"   how often the role may fail; the default is 1
//	role:"coder,timeout=10m"  how long one attempt may take; by default, for ever
//	role:"coder,remote"       a worker elsewhere serves it, even in a local run
//	role:"owner,human" prompt:"Ship it?"  a person answers it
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

// roleField is a pointer to a Role, whatever its type arguments.
type roleField interface {
	bind(choice)
	types() (workflow, meta reflect.Type)
}

func (o Of[W]) fill(flow reflect.Value) error {
	if o.name == "" {
		return errors.New("a workflow needs a name")
	}
	if flow.Kind() != reflect.Struct {
		return errors.New("the type must be a struct, not a pointer to one")
	}
	var embedded reflect.Value
	fields := map[string]string{} // by role
	for field, value := range flow.Fields() {
		if field.Anonymous && field.Type == reflect.TypeFor[Of[W]]() && field.IsExported() {
			embedded = value
			continue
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
	if !embedded.IsValid() {
		return errors.New("the struct must embed workflow.Of itself, and not as a pointer")
	}
	if len(o.calls) == 0 {
		return errors.New("it has no roles; add a field of type workflow.Role")
	}
	embedded.Set(reflect.ValueOf(o))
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
	owner, meta := probe.types()
	switch {
	case !field.IsExported():
		return nil, errors.New("a role's field must be exported")
	case owner != reflect.TypeFor[W]():
		return nil, fmt.Errorf("it is a role of %s; its first type argument must be this struct", owner)
	case !tagged:
		return nil, fmt.Errorf("it has no name; add the tag `role:%q`", strings.ToLower(field.Name))
	}
	call, err := parseTag(tag, field.Tag.Get("prompt"))
	if err != nil {
		return nil, err
	}
	schema, err := metaSchema(meta)
	if err != nil {
		return nil, err
	}
	call.Schema = schemas.Inline(schema)
	value.Addr().Interface().(roleField).bind(choice{to: call.Role, workflow: o.name})
	return &call, nil
}

func parseTag(tag, prompt string) (schemas.Call, error) {
	parts := strings.Split(tag, ",")
	call := schemas.Call{Role: parts[0], Prompt: schemas.Inline(prompt)}
	switch call.Role {
	case "":
		return call, errors.New("its role tag must begin with the role's name")
	case schemas.START, schemas.END:
		return call, fmt.Errorf("%q is an end of every workflow; give the role another name", call.Role)
	}
	for _, setting := range parts[1:] {
		if err := applySetting(&call, strings.TrimSpace(setting)); err != nil {
			return call, err
		}
	}
	switch human := call.Kind == schemas.RoleHuman; {
	case human && (call.Attempts != 0 || call.TimeoutMs != 0):
		return call, errors.New("a person has no attempts and no timeout; remove them")
	case !human && prompt != "":
		return call, fmt.Errorf("only a person is asked a prompt; remove it, or write `role:\"%s,human\"`", call.Role)
	}
	return call, nil
}

func applySetting(call *schemas.Call, setting string) error {
	switch key, value, _ := strings.Cut(setting, "="); {
	case key == "attempts":
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 {
			return fmt.Errorf("%q needs a whole number of at least 1, as in attempts=3", setting)
		}
		call.Attempts = n
	case key == "timeout":
		d, err := time.ParseDuration(value)
		if err != nil || d < time.Millisecond {
			return fmt.Errorf("%q needs a duration of at least 1ms, as in timeout=10m", setting)
		}
		call.TimeoutMs = d.Milliseconds()
	case setting != string(schemas.RoleHuman) && setting != string(schemas.RoleRemote):
		return fmt.Errorf("a role has no setting %q; there are attempts=N, timeout=DURATION, human and remote", setting)
	case call.Kind != "":
		return errors.New("a role is either human or remote; keep one")
	default:
		call.Kind = schemas.RoleKind(setting)
	}
	return nil
}
