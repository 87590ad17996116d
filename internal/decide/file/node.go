package file

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

type kind int

const (
	null kind = iota
	boolean
	number
	str
	list
	mapping
)

// A node is a YAML or JSON value and its place. Aliases share nodes.
type node struct {
	kind kind
	at   position
	// text is a string's value, or another scalar exactly as it was written.
	text  string
	items []*node
	pairs []pair
}

type pair struct {
	key   string
	at    position
	value *node
}

func (n *node) scalar() bool { return n.kind == boolean || n.kind == number || n.kind == str }

func (n *node) isTrue() bool { return n.kind == boolean && strings.EqualFold(n.text, "true") }

func (n *node) describe() string {
	switch n.kind {
	case null:
		return "empty"
	case list:
		return "a list"
	case mapping:
		return "a mapping"
	case str:
		return "the text " + quote(n.text)
	default:
		return text.Head(n.text, 80)
	}
}

// document returns the file's one value, or nil after a mistake that hides the
// rest.
func (r *reader) document() *node {
	source := r.file.Source
	switch {
	case strings.TrimSpace(source) == "":
		r.empty()
		return nil
	case strings.EqualFold(filepath.Ext(r.file.Path), ".json"), json.Valid([]byte(source)):
		return r.readJSON()
	default:
		return r.readYAML()
	}
}

func (r *reader) empty() { r.refuse(top, "the file is empty; a workflow needs name, roles and routes") }

func (r *reader) tooDeep(at position) {
	r.refuse(at, "the nesting is %w of %d levels", schemas.ErrLimit, schemas.MaxDepth)
}

// unique refuses and drops each pair that repeats a key.
func (r *reader) unique(pairs []pair) []pair {
	first := make(map[string]int, len(pairs))
	return slices.DeleteFunc(pairs, func(p pair) bool {
		line, repeated := first[p.key]
		if repeated {
			r.refuse(p.at, "duplicate key %s, first given on line %d; remove or rename one", quote(p.key), line)
		} else {
			first[p.key] = p.at.line
		}
		return repeated
	})
}

// A keySet is a mapping whose keys are fixed by the format.
type keySet struct {
	found map[string]pair
	// misspelt holds the keys that an unknown key was probably meant to be.
	misspelt []string
}

// lacks reports whether a key's absence is still to be reported.
func (k keySet) lacks(key string) bool {
	_, ok := k.found[key]
	return !ok && !slices.Contains(k.misspelt, key)
}

func (r *reader) keys(n *node, owner string, known ...string) keySet {
	keys := keySet{found: map[string]pair{}}
	for _, p := range n.pairs {
		switch {
		case slices.Contains(known, p.key):
			keys.found[p.key] = p
		case p.key == "maxRounds":
			r.refuse(p.at, `unknown key "maxRounds" in %s; that limit belongs to the thread, so pass --max-rounds`, owner)
		case strings.Contains(p.key, "\u00a0"):
			r.refuse(p.at, "unknown key %s in %s; replace its no-break spaces with ordinary ones", quote(p.key), owner)
		case strings.Contains(p.key, ":"):
			r.refuse(p.at, "unknown key %s in %s; put a space after the colon", quote(p.key), owner)
		case !r.full():
			r.refuse(p.at, "unknown key %s in %s%s", quote(p.key), owner, r.hint(p.key, known))
			keys.misspelt = append(keys.misspelt, text.Suggest(p.key, known))
		}
	}
	return keys
}

// text returns any scalar as it was written, so that 1.10 stays 1.10.
func (r *reader) text(n *node, what string) (string, bool) {
	switch {
	case n.scalar():
		return n.text, true
	case n.kind == null && n.text == "":
		r.refuse(n.at, "%s is empty; give it a value", what)
	default:
		r.refuse(n.at, "%s must be text, but is %s; if you meant text, put it in quotes", what, n.describe())
	}
	return "", false
}

// filled returns a value that must be text and not blank.
func (r *reader) filled(p pair) string {
	s, ok := r.text(p.value, quote(p.key))
	if ok && strings.TrimSpace(s) == "" {
		r.refuse(p.value.at, "%s is empty; give it a value", quote(p.key))
		return ""
	}
	return s
}
