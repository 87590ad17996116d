package file

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rondo/rondo/schemas"
)

// A jsonReader exists because YAML parsers differ from JSON over tabs, escapes
// and long keys.
type jsonReader struct {
	*reader
	decoder *json.Decoder
	offset  int
	at      position // of offset
}

func (r *reader) readJSON() *node {
	source := r.file.Source
	j := jsonReader{reader: r, decoder: json.NewDecoder(strings.NewReader(source)), at: top}
	j.decoder.UseNumber()
	if root := j.value(1); j.tooDeepFound() || root != nil && json.Valid([]byte(source)) {
		return root
	}
	// The offsets in a Decoder's errors are not offsets into the file.
	err := json.Unmarshal([]byte(source), new(json.RawMessage))
	j.offset, j.at = 0, top
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		j.seek(int(syntax.Offset) - 1)
	}
	r.refuse(j.at, "not valid JSON: %v; JSON needs double quotes, and allows no comment and no comma before } or ]", err)
	return nil
}

func (j *jsonReader) tooDeepFound() bool { return errors.Is(j.mistakes, schemas.ErrLimit) }

func (j *jsonReader) seek(offset int) {
	for j.offset < offset {
		c, size := utf8.DecodeRuneInString(j.file.Source[j.offset:])
		j.offset += size
		j.at.column++
		if c == '\n' {
			j.at = position{j.at.line + 1, 1}
		}
	}
}

func (j *jsonReader) token() (json.Token, position, bool) {
	rest := strings.TrimLeft(j.file.Source[j.decoder.InputOffset():], " \t\n,:")
	j.seek(len(j.file.Source) - len(rest))
	token, err := j.decoder.Token()
	return token, j.at, err == nil
}

// value returns nil if the text is not JSON or is nested too deeply.
func (j *jsonReader) value(depth int) *node {
	token, at, ok := j.token()
	if !ok {
		return nil
	}
	switch t := token.(type) {
	case string:
		return &node{kind: str, at: at, text: t}
	case json.Number:
		return &node{kind: number, at: at, text: string(t)}
	case bool:
		return &node{kind: boolean, at: at, text: strconv.FormatBool(t)}
	case nil:
		return &node{kind: null, at: at, text: "null"}
	}
	if depth > schemas.MaxDepth {
		j.tooDeep(at)
		return nil
	}
	n := &node{kind: list, at: at}
	if token == json.Delim('{') {
		n.kind = mapping
	}
	for j.decoder.More() {
		first := j.value(depth + 1)
		if first == nil {
			return nil
		}
		if n.kind == list {
			n.items = append(n.items, first)
			continue
		}
		value := j.value(depth + 1)
		if value == nil {
			return nil
		}
		n.pairs = append(n.pairs, pair{first.text, first.at, value})
	}
	if _, _, ok := j.token(); !ok {
		return nil
	}
	n.pairs = j.unique(n.pairs)
	return n
}
