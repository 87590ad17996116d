package validate

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// maxDigits keeps numbers short enough to work out in full. The library compares
// them exactly: it spends long on 1e999999, and panics on 1e9999999.
const maxDigits = 4000

// maxSubschemas bounds the objects and booleans in a schema. The library takes
// quadratic time to list them, before it calls any hook.
const maxSubschemas = 20_000

// A parser turns JSON text into what the library validates.
type parser struct {
	*json.Decoder
	clock *clock
	what  string
	// Unless isSchema, an object may not repeat a key. Readers differ in which of
	// the two values they take, and only one of them would be validated.
	isSchema   bool
	subschemas int
}

func (p parser) parse(text string) (any, error) {
	if err := schemas.CheckJSON(p.what, []byte(text)); err != nil {
		return nil, err
	}
	p.Decoder = json.NewDecoder(strings.NewReader(text))
	p.UseNumber()
	return p.value()
}

func (p *parser) value() (any, error) {
	p.clock.tick(1)
	token, err := p.Token()
	if number, ok := token.(json.Number); ok {
		_, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
		exponent, _ := strconv.Atoi(power) // With none it is 0, and on overflow the nearest int.
		if len(number) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
			return nil, fmt.Errorf("the number %.40s in %s is out of range; send it as a string", number, p.what)
		}
	}
	if _, isBool := token.(bool); p.isSchema && (isBool || token == json.Delim('{')) {
		if p.subschemas++; p.subschemas > maxSubschemas {
			return nil, fmt.Errorf("the schema is %w of %d subschemas", schemas.ErrLimit, maxSubschemas)
		}
	}
	switch token {
	case json.Delim('['):
		return p.array()
	case json.Delim('{'):
		return p.object()
	}
	return token, err
}

func (p *parser) array() (any, error) {
	items := []any{}
	for p.More() {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.Token()
	return items, err
}

func (p *parser) object() (any, error) {
	fields := map[string]any{}
	for p.More() {
		token, err := p.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, repeated := fields[key]; repeated && !p.isSchema {
			return nil, fmt.Errorf("an object in %s has the key %.80q twice; give each key once", p.what, key)
		}
		if fields[key], err = p.value(); err != nil {
			return nil, err
		}
	}
	_, err := p.Token()
	return fields, err
}
