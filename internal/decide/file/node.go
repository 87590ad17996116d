package file

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/text"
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

// A node is a YAML or JSON value and its place.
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

// canonical returns text that is the same for nodes that differ only in layout, quotes or the order of keys.
func (n *node) canonical() string {
	var items, pairs []string
	for _, item := range n.items {
		items = append(items, item.canonical())
	}
	for _, p := range n.pairs {
		pairs = append(pairs, strconv.Quote(p.key)+p.value.canonical())
	}
	slices.Sort(pairs)
	return strconv.Quote(n.text) + "[" + strings.Join(append(items, pairs...), ",") + "]"
}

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
		case p.key == "catch" && slices.Contains(known, "attempts"):
			r.refuse(p.at, `unknown key "catch" in %s; it belongs in the role's routes, as in {catch: timeout, to: END}`, owner)
		case (p.key == "retries" || p.key == "retry") && slices.Contains(known, "attempts"):
			r.refuse(p.at, `unknown key %s in %s; write "attempts", which counts the first try too`, quote(p.key), owner)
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

func (r *reader) boolean(p pair) bool {
	if p.value.kind != boolean {
		r.refuse(p.value.at, "%s must be true or false, but is %s", p.key, p.value.describe())
	}
	return p.value.isTrue()
}
