// Package validate checks JSON text against a JSON Schema.
package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/rondo/rondo/schemas"
)

const (
	location    = "rondo:///schema.json"
	maxProblems = 8
	maxDigits   = 4000
)

var (
	// A schema is compiled once and met at every step of its role.
	compiled, _ = lru.New[string, *jsonschema.Schema](512) // New fails only for a size below 1.
	english     = message.NewPrinter(language.English)
)

// Check returns an error unless schema is a JSON Schema that stands alone.
func Check(schema string) error {
	_, err := compile(schema)
	return err
}

// Validate returns an error that lists where value does not fit schema.
func Validate(schema, value string) error {
	s, err := compile(schema)
	if err != nil {
		return err
	}
	doc, err := parse("the value", value)
	if err != nil {
		return err
	}
	return explain(s.Validate(doc))
}

func parse(what, text string) (any, error) {
	if err := schemas.CheckJSON(what, []byte(text)); err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if number := wildNumber(doc); number != "" {
		return nil, fmt.Errorf("the number %.40s in %s is out of range; send it as a string", number, what)
	}
	return doc, nil
}

// wildNumber returns a number of doc that is too long to work out in full. The
// library compares numbers exactly: it spends long on 1e999999, and panics on
// 1e9999999.
func wildNumber(doc any) json.Number {
	switch v := doc.(type) {
	case json.Number:
		exponent := 0
		if at := strings.IndexAny(string(v), "eE"); at >= 0 {
			exponent, _ = strconv.Atoi(string(v[at+1:])) // On overflow it is the nearest int.
		}
		if len(v) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
			return v
		}
	case []any:
		for _, item := range v {
			if number := wildNumber(item); number != "" {
				return number
			}
		}
	case map[string]any:
		for _, item := range v {
			if number := wildNumber(item); number != "" {
				return number
			}
		}
	}
	return ""
}

func compile(schema string) (*jsonschema.Schema, error) {
	if s, ok := compiled.Get(schema); ok {
		return s, nil
	}
	doc, err := parse("the schema", schema)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(noLoader{})
	c.UseRegexpEngine(compilePattern)
	if err := c.AddResource(location, doc); err != nil {
		return nil, err
	}
	s, err := c.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = explain(invalid.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid JSON Schema: %s", strings.ReplaceAll(err.Error(), location, ""))
	}
	if len(schema) <= schemas.MaxInline {
		compiled.Add(schema, s)
	}
	return s, nil
}

// noLoader keeps a schema from reading files or the network through $ref.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point inside its own schema")
}

// explain flattens the library's tree of causes into one line.
func explain(err error) error {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var problems []string
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) > 0 || len(problems) == maxProblems {
			return
		}
		problem := fmt.Sprintf("%.300s", e.ErrorKind.LocalizedString(english))
		if len(e.InstanceLocation) > 0 {
			problem = fmt.Sprintf("at %.200s: %s", strings.Join(e.InstanceLocation, "."), problem)
		}
		problems = append(problems, problem)
	}
	walk(root)
	return errors.New(strings.Join(problems, "; "))
}
