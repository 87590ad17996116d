package file

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// redacted stands in for a literal setting. It is a variable, so that a copy of the pinned
// text that gets registered has no secret that everybody knows.
const redacted = "${env.RONDO_REDACTED}"

// redact sets the file's Redacted. It rewrites the literals in root, so it comes last.
func (r *reader) redact(root *node) {
	f := r.file
	if f.Redacted = f.Source; len(r.literals) == 0 || len(r.mistakes) > 0 {
		return
	}
	// From the end, so that the positions of the rest stay true.
	slices.SortFunc(r.literals, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.at.line, a.at.line), cmp.Compare(b.at.column, a.at.column))
	})
	places := map[position]string{} // Aliases share a place.
	for _, n := range r.literals {
		if _, done := places[n.at]; !done {
			f.Redacted, places[n.at] = replaceScalar(f.Redacted, n), strings.TrimSpace(n.text)
		}
		n.text = redacted
	}
	again := newReader(&File{Path: f.Path, Source: f.Redacted}).document()
	if again == nil || again.canonical() != root.canonical() {
		r.refuse(r.literals[0].at, "a literal url or secret under triggers or notify cannot be kept out of the text that threads pin, "+
			"as when another key has an alias of it; write ${env.NAME} in its place")
	}
	for _, value := range places {
		f.RepeatsSecret = f.RepeatsSecret || strings.Contains(f.Redacted, value)
	}
}

// replaceScalar puts the stand-in where source has n, in whichever style. Lines keep their numbers.
func replaceScalar(source string, n *node) string {
	rest := textFrom(source, n.at)
	words := strings.Join(strings.Fields(regexp.QuoteMeta(n.text)), `\s+`)
	scalar, err := regexp.Compile(`\A(?:[&!]\S*\s+)*("(?:[^"\\]|\\(?s:.))*"|'(?:[^']|'')*'|(?:[|>].*\s+)?` + words + `)`)
	if err != nil {
		return source
	}
	at := scalar.FindStringSubmatchIndex(rest)
	if at == nil {
		return source
	}
	lines := strings.Repeat("\n", strings.Count(rest[at[2]:at[3]], "\n"))
	return source[:len(source)-len(rest)+at[2]] + `"` + redacted + `"` + lines + rest[at[3]:]
}
