package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// arguments has the parameters of all tools. A tool's schema says which it takes.
type arguments struct {
	Status                                               schemas.Status
	Workflow, Before                                     string
	Step, Limit                                          int
	ID, Prompt, Script, Name, Resume, Content, Text, Key string
	Transcript                                           bool
	Args, Meta                                           json.RawMessage
	Offset                                               *int
}

// decode reads a tool's arguments, and refuses those that its schema does not name.
func decode(schema, given gjson.Result) (in arguments, err error) {
	for name := range given.Map() {
		if _, known := schema.Get("properties").Map()[name]; !known {
			return in, fmt.Errorf("unknown field %.100q", name)
		}
	}
	err = json.Unmarshal([]byte(cmp.Or(coerce(schema, given), "{}")), &in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be this %s", strings.ToLower(cmp.Or(wrong.Field, "the arguments")), wrong.Value)
	} else if schema.Get("required").Exists() && strings.TrimSpace(in.ID) == "" {
		err = errors.New("give the thread's id, from list_threads")
	}
	return in, err
}

// coerce returns value with each string that the schema refuses read as JSON, since
// clients and models often send other values as text.
func coerce(schema, value gjson.Result) string {
	if !schema.Exists() {
		return value.Raw
	}
	if value.Type == gjson.String && gjson.Valid(value.Str) && validate.Validate(schema.Raw, value.Raw) != nil {
		value = gjson.Parse(value.Str)
	}
	if !value.IsObject() {
		return value.Raw
	}
	var fields []string
	for name, field := range value.ForEach {
		fields = append(fields, name.Raw+":"+coerce(schema.Get("properties").Map()[name.Str], field))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// unwrap returns the object or array that a string spells. It is for values that
// may be anything, so other strings stay: "1.10" may well be meant as it stands.
func unwrap(value json.RawMessage) json.RawMessage {
	if spelled := strings.TrimSpace(gjson.ParseBytes(value).Str); strings.IndexAny(spelled, "{[") == 0 && json.Valid([]byte(spelled)) {
		return json.RawMessage(spelled)
	}
	return value
}

// metaFor returns meta in the form that a waiting step's schema accepts, if there is one.
func metaFor(schema, meta json.RawMessage) json.RawMessage {
	plain := string(unwrap(meta))
	coerced := coerce(gjson.ParseBytes(schema), gjson.Parse(plain))
	for _, form := range []string{plain, coerced, string(meta)} {
		if len(schema) > 0 && validate.Validate(string(schema), form) == nil {
			return json.RawMessage(form)
		}
	}
	if string(meta) == `""` { // Some models fill in every parameter.
		return nil
	}
	return json.RawMessage(coerced)
}

// key returns one text for all the ways to spell the same arguments.
func (in arguments) key() string {
	in.Args, in.Meta = unwrap(in.Args), unwrap(in.Meta)
	encoded, _ := json.Marshal(in) // It was decoded from JSON.
	return gjson.GetBytes(encoded, `@pretty:{"sortKeys":true}`).Raw
}

// withID returns the schema of a tool that takes a thread's ID, and these properties.
func withID(properties string) json.RawMessage {
	return json.RawMessage(`{"type": "object", "required": ["id"], "additionalProperties": false, "properties": {
		"id": {"type": "string", "description": "The thread's ID."}, ` + properties + `}}`)
}
