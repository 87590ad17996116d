package metatype

import "fmt"

// NewObject returns the type of an object that has these fields and no others.
func NewObject(fields ...Field) *Type {
	t := &Type{Kind: Object, Fields: fields, index: map[string]int{}}
	for i, field := range fields {
		t.index[field.Name] = i
	}
	return t
}

// Union returns a type that holds all the options. Objects with the same fields stay objects.
func Union(options ...*Type) *Type {
	alike := len(options) > 0
	for _, t := range options {
		alike = alike && t.Kind >= Array && Fit(t, options[0]) == nil && Fit(options[0], t) == nil &&
			len(t.Fields) == len(options[0].Fields) && t.Nullable == options[0].Nullable
	}
	if alike {
		return options[0]
	}
	return union(options)
}

// String names a type as a workflow file does.
func (t *Type) String() string {
	name := [...]string{"any", "null", "boolean", "integer", "number", "string", "array", "object", "object"}[t.Kind]
	if t.Kind == Array && t.Item().Kind != Any {
		name += " of " + t.Elem.String()
	}
	if t.Nullable {
		name += " or null"
	}
	return name
}

// Fit returns an error if a value of one type is bound to be, or may be, of another kind than
// is needed. What only the value can show, such as a null or a string outside an enum, passes.
func Fit(has, needs *Type) error { return fitting{}.fit(has, needs, "") }

// A fitting has the pairs that were compared, since types may be shared.
type fitting map[[2]*Type]bool

func (seen fitting) fit(has, needs *Type, at string) error {
	switch {
	case seen[[2]*Type{has, needs}], has.Kind == Any, needs.Kind == Any, has.Kind == Null && needs.Nullable, has.Kind == Integer && needs.Kind == Number:
		return nil
	case has.Kind != needs.Kind && min(has.Kind, needs.Kind) < Object:
		return fmt.Errorf("needs %s%s, but is given %s", needs, where(at), has)
	}
	seen[[2]*Type{has, needs}] = true
	for _, field := range needs.Fields {
		given := has.Field(field.Name)
		if given == nil && field.Required && has.Elem == nil {
			return fmt.Errorf("needs the field %.80q%s, which it is not given", field.Name, where(at))
		} else if given != nil {
			if err := seen.fit(given.Type, field.Type, at+"."+field.Name); err != nil {
				return err
			}
		}
	}
	for _, field := range has.Fields {
		if needs.Field(field.Name) == nil {
			if err := seen.fit(field.Type, needs.Item(), at+"."+field.Name); err != nil {
				return err
			}
		}
	}
	return seen.fit(has.Item(), needs.Item(), at+"[]")
}

func where(at string) string {
	if at == "" {
		return ""
	}
	return " at " + at
}
