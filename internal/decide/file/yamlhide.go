package file

import (
	"strings"

	"github.com/rondo/rondo/schemas"
)

// The lexer misreads two characters inside a text. It drops a tab, or in double
// quotes loses its place after one; and between braces it splits claude:opus into
// a key and a value. So it is given noncharacters instead, which Unicode keeps
// for such uses.
const (
	hiddenTab   = "\uFDD0"
	hiddenColon = "\uFDD1"
)

var unhide = strings.NewReplacer(hiddenTab, "\t", hiddenColon, ":").Replace

// hide returns the file with stand-ins for the tabs and colons that are text.
func (r *reader) hide() (string, bool) {
	var out strings.Builder
	scanned := 0
	for number, line := range strings.SplitAfter(r.file.Source, "\n") {
		hidden := hideInLine(line)
		// At each tab the lexer may read to the end of the line.
		if scanned += strings.Count(hidden, "\t") * len(line); scanned > maxCopies {
			r.refuse(position{number + 1, 1}, "the number of tabs is %w for YAML; use spaces", schemas.ErrLimit)
			return "", false
		}
		out.WriteString(hidden)
	}
	return out.String(), true
}

func hideInLine(line string) string {
	var (
		out   strings.Builder
		quote byte // the one that is open
	)
	for i := 0; i < len(line); {
		c, end := line[i], i+1
		switch {
		case c == ' ' || c == '\t':
			end = len(line) - len(strings.TrimLeft(line[i:], " \t"))
			inside := i > 0 && end < len(line) && line[end] != '\n'
			if inside && (quote != 0 || !separates(line[:i], line[end])) {
				out.WriteString(strings.ReplaceAll(line[i:end], "\t", hiddenTab))
				i = end
				continue
			}
		case c == ':' && i > 0 && end < len(line) && strings.IndexByte(" \t\n,[]{}", line[end]) < 0 && !endsKey(line[:i]):
			out.WriteString(hiddenColon)
			i = end
			continue
		case c == '\\' && quote == '"', c == '\'' && quote == c && strings.HasPrefix(line[end:], "'"):
			end = min(end+1, len(line))
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'') && (i == 0 || strings.IndexByte(" \t[{,:", line[i-1]) >= 0):
			quote = c
		}
		out.WriteString(line[i:end])
		i = end
	}
	return out.String()
}

// separates reports whether the space between before and next may be syntax.
func separates(before string, next byte) bool {
	word := before[strings.LastIndexAny(before, " \t")+1:]
	return word == "-" || word == "?" || word == "---" || strings.IndexByte("&!%", word[0]) >= 0 ||
		strings.IndexByte(":,[{", word[len(word)-1]) >= 0 || strings.IndexByte("#:,]}", next) >= 0
}

// endsKey reports whether a colon after before needs no space, as in {"a":1}.
func endsKey(before string) bool {
	before = strings.TrimRight(before, " \t")
	return strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "'")
}
