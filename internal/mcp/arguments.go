package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/validate"
)

// decode reads a tool's arguments, and refuses those that it does not know.
func decode(schema, arguments json.RawMessage, into any) error {
	if len(arguments) == 0 {
		return nil
	}
	dec := json.NewDecoder(strings.NewReader(coerce(gjson.ParseBytes(schema), gjson.ParseBytes(arguments))))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s cannot be this %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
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

// canonical returns one text for all the ways to spell a tool's decoded arguments.
func canonical(in any) string {
	encoded, _ := json.Marshal(in) // It was decoded from JSON.
	var fields []string
	for _, field := range gjson.ParseBytes(encoded).ForEach {
		fields = append(fields, gjson.GetBytes(unwrap(json.RawMessage(field.Raw)), `@pretty:{"sortKeys":true}|@ugly`).Raw)
	}
	return strings.Join(fields, ",")
}
