package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/rondo/rondo/internal/metatype"
	"github.com/rondo/rondo/schemas"
)

// An Each is a role of the workflow W that runs once for each item of a list. The items
// have the type I, and each one's result has meta of type M. Routes take the Each itself.
type Each[W, I, M any] struct {
	Role[W, Results[M]]
	// One is the role as it runs for one item. Give it the handler, or make it a [Child]
	// or an [Role.All].
	One Role[W, M]
}

// Results is the meta of an [Each].
type Results[M any] struct {
	// Results are in the list's order. That of an item that failed is nil.
	Results []*M `json:"results"`
	// Failed has the indexes of those that failed.
	Failed []int `json:"failed"`
}

func (e *Each[W, I, M]) bind(self choice) {
	e.self, self.item = self, true
	e.One.self = self
}

func (*Each[W, I, M]) types() (workflow, meta reflect.Type, each bool) {
	return reflect.TypeFor[W](), reflect.TypeFor[M](), true
}

// Over returns the rule that gives the role its list.
func (e Each[W, I, M]) Over(list func(Turn) []I) Rule[W] {
	return ruleFor[W](e.self, "Over", func(_ *Definition, r *declared) error {
		if list == nil || r.items != nil {
			return errors.New("give Over once, with a function")
		}
		r.items = encoded(list)
		return nil
	})
}

// Item returns the item and its index, in a function that makes a prompt, a child's inputs
// or a list for this role or for one of its members. It panics anywhere else.
func (e Each[W, I, M]) Item(t Turn) (item I, index int) {
	item, err := e.decode(t.known().Item)
	if err != nil {
		panic(unreadable{err})
	}
	return item, t.known().Index
}

// ItemFrom returns the item, for a role with this context. Its index is in the [Step].
func (e Each[W, I, M]) ItemFrom(ctx context.Context) (I, error) { return e.decode(StepFrom(ctx).Item) }

func (e Each[W, I, M]) decode(item json.RawMessage) (I, error) {
	if item == nil {
		return *new(I), fmt.Errorf("there is no item here; only role %q and its members have one", e.Name())
	}
	return decode[I](fmt.Sprintf("the item of %q", e.Name()), item)
}

// A Membership is a role's place in an all of the workflow W, whose meta has the type G.
type Membership[W, G any] struct {
	role choice
	// key returns the name under which the role's meta stands in a G, or "".
	key func() string
}

// Member ties a role to the field of a group's meta that holds the role's own. In JSON that
// field must have the role's name. For an [Each], give its Role.
func Member[W, G, M any](role Role[W, M], field func(*G) *M) Membership[W, G] {
	return Membership[W, G]{role.self, func() string {
		group := new(G)
		for f, value := range reflect.ValueOf(group).Elem().Fields() {
			keys := metatype.GoFields(reflect.TypeFor[G]())
			at := slices.IndexFunc(keys, func(key metatype.GoField) bool { return key.Depth == 0 && key.GoName == f.Name })
			// Fields of no size share an address, so the name settles it.
			if field != nil && at >= 0 && keys[at].Name == role.Name() && value.Addr().Interface() == any(field(group)) {
				return keys[at].Name
			}
		}
		return ""
	}}
}

// All returns the rule that makes r a group, which runs its members at once and waits for all
// of them. M is a struct with one field for each. Members need no routes.
func (r Role[W, M]) All(members ...Membership[W, M]) Rule[W] {
	return ruleFor[W](r.self, "All", func(d *Definition, group *declared) error {
		meta := reflect.TypeFor[M]()
		if err := group.become(schemas.RoleAll, r.self); err != nil {
			return err
		} else if meta.Kind() != reflect.Struct || len(members) == 0 {
			return errors.New("an all needs members, and a struct as its meta")
		} else if group.Attempts != 0 {
			return errors.New("an all has no attempts; give them to its members")
		}
		group.Schema = schemas.Blob{} // Each member's result is checked by itself.
		for _, m := range members {
			switch err := d.vetWhole(m.role); {
			case err != nil:
				return fmt.Errorf("a member is %w", err)
			case slices.Contains(group.Members, m.role.to):
				return fmt.Errorf("%q is a member twice", m.role.to)
			case m.key() == "":
				return fmt.Errorf("the member %q needs a field of %s with the tag `json:%[1]q`, and a function that returns its address", m.role.to, meta)
			}
			group.Members = append(group.Members, m.role.to)
		}
		for _, f := range metatype.GoFields(meta) {
			if !slices.Contains(group.Members, f.Name) {
				return fmt.Errorf("no member fills the field %s of %s; add one, or remove the field", f.GoName, meta)
			}
		}
		return nil
	})
}

// A Callable is a declared workflow with inputs of type I and an output of type O. Both are
// struct{} for one that embeds [Of].
type Callable[I, O any] interface {
	Name() string
	signature(I, O)
}

// Child returns the rule that makes a role run a workflow as a thread of its own. Def is that
// workflow's definition, and inputs may be nil if it needs none. The role's content is the
// child's last message, and its meta is the child's output. The child's prompt is that of
// [Role.Prompt], or else its caller's.
func Child[W, I, O any](role Role[W, O], child Callable[I, O], def *Definition, inputs func(Turn) I) Rule[W] {
	return ruleFor[W](role.self, "Child", func(d *Definition, r *declared) error {
		if err := r.become(schemas.RoleWorkflow, role.self); err != nil {
			return err
		} else if child == nil || def == nil || def.name != child.Name() {
			return errors.New("give a declared workflow, and the definition that its Routes or Moderate returned")
		}
		for _, one := range def.Workflows() {
			if other := d.Workflow(one.name); other == nil {
				d.descendants = append(d.descendants, one)
			} else if other != one {
				return fmt.Errorf("two definitions are named %q; use one, or give each its own name", one.name)
			}
		}
		if r.Workflow = def.name; inputs != nil {
			r.inputs = encoded(inputs)
			return nil
		}
		_, err := def.Inputs(nil)
		return err
	})
}

// become gives a role a kind that no worker plays.
func (r *declared) become(kind schemas.RoleKind, as choice) error {
	switch {
	case r.Kind != "":
		return fmt.Errorf("it is of the kind %s already", r.Kind)
	case r.Each != nil && !as.item:
		return errors.New("it is an Each; give its One")
	case as.pool != "":
		return errors.New("no worker plays it, so it has no pool; remove that")
	}
	r.Kind = kind
	return nil
}
