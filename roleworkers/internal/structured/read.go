package structured

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/validate"
	"github.com/rondo/rondo/schemas"
)

// maxFalseStarts keeps the search for JSON linear in a reply full of brackets.
const maxFalseStarts = 200

// Read finds the answer in a reply, which may have prose or a Markdown fence
// around its JSON. An error is worded for the model to act on, unless it is
// ctx's or wraps validate.ErrUnfinished.
func (f *Format) Read(ctx context.Context, reply string) (content, meta string, err error) {
	value, err := f.find(reply)
	if err != nil {
		return "", "", err
	}
	if err := schemas.CheckJSON("the answer", []byte(value)); err != nil {
		return "", "", err
	}
	answer, where := gjson.Parse(value), ""
	// A model that leaves out the wrapping has still answered.
	if f.key != "" && answer.IsObject() && answer.Get(f.key).Exists() {
		if f.key == metaKey {
			if answer.Get("content").Type != gjson.String {
				return "", "", errors.New(`"content" must be a string that holds your whole answer`)
			}
			content = answer.Get("content").Str
		}
		answer, where = answer.Get(f.key), fmt.Sprintf("in %q: ", f.key)
	} else if f.key == metaKey {
		content = reply
	}
	meta = answer.Raw
	if err = validate.WithContext(ctx, f.meta, meta); err != nil && !errors.Is(err, validate.ErrUnfinished) {
		root := gjson.Parse(f.meta)
		meta = dropNulls(answer, variants(root, root, map[string]bool{}), root)
		err = validate.WithContext(ctx, f.meta, meta)
	}
	if err != nil {
		return "", "", fmt.Errorf("%s%w", where, err)
	}
	return content, gjson.Get(meta, "@ugly").Raw, nil
}

// find returns the JSON in reply that is most likely the answer. Of equally likely
// ones it is the last, since earlier ones are drafts and quotations.
func (f *Format) find(reply string) (found string, problem error) {
	if json.Valid([]byte(reply)) {
		return strings.TrimSpace(reply), nil
	}
	problem = errors.New("it holds no JSON object")
	for at, best, falseStarts := 0, 0, 0; falseStarts < maxFalseStarts; {
		next := strings.IndexAny(reply[at:], "{[")
		if next < 0 {
			break
		}
		at += next
		var value json.RawMessage
		err := json.NewDecoder(strings.NewReader(reply[at:])).Decode(&value)
		end := at + len(value)
		if err != nil {
			if falseStarts++; !strings.HasPrefix(strings.TrimLeft(reply[at:], "{[ \t\r\n"), `"`) {
				at++
				continue
			}
			// A piece from inside broken JSON must not pass for the whole answer.
			end, err = at+extent(reply[at:]), fmt.Errorf("its JSON is not valid: %w", err)
		}
		// In prose, "[1]" is a footnote. An array that is the answer begins its line.
		counts := err != nil || reply[at] == '{' || f.key == valueKey && (at == 0 || reply[at-1] == '\n')
		if rank := likelihood(reply[:at], reply[at:end], reply[end:]); counts && rank >= best {
			best, found, problem = rank, string(value), err
		}
		at = end
	}
	return found, problem
}

// likelihood ranks a piece of JSON by its place. An answer has lines of its own, and
// is seldom empty, where a remark such as "else it would be {}" is part of a sentence.
func likelihood(before, value, after string) (rank int) {
	before, after = strings.TrimRight(before, " \t"), strings.TrimLeft(after, " \t\r")
	begins := before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "```json")
	ends := after == "" || after[0] == '\n' || strings.HasPrefix(after, "```")
	switch {
	case begins && ends:
		rank = 4
	case begins || ends:
		rank = 1
	}
	if strings.Trim(value, "{}[] \t\r\n") != "" {
		rank += 2
	}
	return rank
}

// extent returns how far the broken JSON that s begins with reaches: to its
// closing bracket, or else to the end of its fence.
func extent(s string) int {
	s, _, _ = strings.Cut(s, "\n```")
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// dropNulls removes the optional properties that are null, which is how a model
// in strict mode leaves one out. Any of fits may be the schema of value.
func dropNulls(value gjson.Result, fits []gjson.Result, root gjson.Result) string {
	below := func(path string) (found []gjson.Result) {
		for _, schema := range fits {
			found = append(found, variants(schema.Get(path), root, map[string]bool{})...)
		}
		return found
	}
	if len(fits) == 0 || value.Type != gjson.JSON {
		return value.Raw
	}
	itemFits := below("items")
	return rewrite(value, func(key string, inner gjson.Result) string {
		switch {
		case value.IsArray():
			return dropNulls(inner, itemFits, root)
		case inner.Raw == "null" && !slices.ContainsFunc(fits, func(s gjson.Result) bool { return requires(s, key) }):
			return ""
		}
		return dropNulls(inner, below("properties."+gjson.Escape(key)), root)
	})
}

// variants returns schema with every schema that it refers to or is made of.
func variants(schema, root gjson.Result, seen map[string]bool) []gjson.Result {
	if !schema.IsObject() {
		return nil
	}
	all := []gjson.Result{schema}
	if ref := schema.Get("$ref").Str; strings.HasPrefix(ref, "#") && !seen[ref] {
		seen[ref] = true
		target := root
		for _, name := range strings.Split(ref, "/")[1:] {
			target = target.Get(gjson.Escape(name))
		}
		all = append(all, variants(target, root, seen)...)
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for _, part := range schema.Get(keyword).Array() {
			all = append(all, variants(part, root, seen)...)
		}
	}
	return all
}
