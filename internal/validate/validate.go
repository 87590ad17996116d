// Package validate checks JSON text against a JSON Schema.
package validate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/rondo/rondo/schemas"
)

const (
	location    = "rondo:///schema.json"
	maxProblems = 8
)

// ErrUnfinished is wrapped by the error for a check that ran out of time, and so
// says nothing about whether the value fits.
var ErrUnfinished = errors.New("the check against the schema did not finish")

var (
	// A schema is met at every step of its role, so its checkers are kept.
	checkers, _ = lru.New[string, *sync.Pool](512) // New fails only for a size below 1.
	english     = message.NewPrinter(language.English)
)

// A checker is a compiled schema, and the clock that its hooks consult. One
// goroutine at a time may use it.
type checker struct {
	clock
	schema *jsonschema.Schema
}

// Check returns an error unless schema is a JSON Schema that stands alone.
func Check(schema string) error {
	return withChecker(context.Background(), schema, 0, func(*checker) error { return nil })
}

// Validate returns an error that lists where value does not fit schema.
func Validate(schema, value string) error {
	return WithContext(context.Background(), schema, value)
}

// WithContext is Validate, but returns ctx's error if ctx ends during a long check.
func WithContext(ctx context.Context, schema, value string) error {
	return withChecker(ctx, schema, len(value), func(c *checker) error {
		return explain(c.schema.Validate(parser{clock: &c.clock, what: "the value"}.parse(value)))
	})
}

func withChecker(ctx context.Context, schema string, size int, check func(*checker) error) error {
	pool, ok := checkers.Get(schema)
	if !ok {
		pool = &sync.Pool{New: func() any { return new(checker) }}
		if len(schema) <= schemas.MaxInline {
			checkers.Add(schema, pool)
		}
	}
	c, _ := pool.Get().(*checker)
	err := c.run(ctx, len(schema)+size, func() error {
		if err := c.compile(schema); err != nil {
			return err
		}
		return check(c)
	})
	if ctx.Err() == nil { // Otherwise a match may still be using it.
		pool.Put(c)
	}
	return err
}

func (c *checker) compile(schema string) (err error) {
	if c.schema != nil {
		return nil
	}
	doc := parser{clock: &c.clock, what: "the schema", isSchema: true}.parse(schema)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(c.compilePattern)
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{URL: "rondo:///clock", Compile: c.hook})
	compiler.AssertVocabs()
	if err := compiler.AddResource(location, doc); err != nil {
		return err
	}
	c.schema, err = compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = explain(invalid.Err)
	}
	if err != nil {
		return fmt.Errorf("not a valid JSON Schema: %s", strings.ReplaceAll(err.Error(), location, ""))
	}
	return nil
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
