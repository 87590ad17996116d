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

// A parser turns JSON text into what the library validates. It runs within a clock,
// and leaves as that does.
type parser struct {
	*json.Decoder
	clock *clock
	what  string
	// Unless isSchema, an object may not repeat a key. Readers differ in which of
	// the two values they take, and only one of them would be validated.
	isSchema   bool
	subschemas int
}

func (p parser) parse(text string) any {
	if err := schemas.CheckJSON(p.what, []byte(text)); err != nil {
		panic(stopped{err})
	}
	p.Decoder = json.NewDecoder(strings.NewReader(text))
	p.UseNumber()
	return p.value()
}

func (p *parser) value() any {
	token := p.token()
	switch token {
	case json.Delim('['):
		items := []any{}
		for p.More() {
			items = append(items, p.value())
		}
		p.token()
		return items
	case json.Delim('{'):
		fields := map[string]any{}
		for p.More() {
			key, _ := p.token().(string)
			if _, repeated := fields[key]; repeated && !p.isSchema {
				panic(stopped{fmt.Errorf("an object in %s has the key %.80q twice; give each key once", p.what, key)})
			}
			fields[key] = p.value()
		}
		p.token()
		return fields
	}
	return token
}

func (p *parser) token() json.Token {
	p.clock.tick(1)
	token, _ := p.Token() // The text is known to be JSON.
	if number, ok := token.(json.Number); ok {
		_, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
		exponent, _ := strconv.Atoi(power) // With none it is 0, and on overflow the nearest int.
		if len(number) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
			panic(stopped{fmt.Errorf("the number %.40s in %s is out of range; send it as a string", number, p.what)})
		}
	}
	if _, isBool := token.(bool); p.isSchema && (isBool || token == json.Delim('{')) {
		if p.subschemas++; p.subschemas > maxSubschemas {
			panic(stopped{fmt.Errorf("the schema is %w of %d subschemas", schemas.ErrLimit, maxSubschemas)})
		}
	}
	return token
}
