package file

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/rondo/rondo/schemas"
)

// The library refuses some text that YAML 1.2 and JSON allow, or that files pinned
// by earlier versions hold. toLibrary rewrites that text, and scalarText restores it.

// standIn is added to a character to give a private-use one, which has no meaning
// in YAML and keeps every column.
const standIn = 0x100000

var (
	versionDirective = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\n)*%YAML[ \t]+1\.)\d`)
	spacesAtopBlock  = regexp.MustCompile(`: +[|>][-+]? *\n(?: *\n)+`)
	loneDash         = regexp.MustCompile(`[\[, ]-[,\]}]`)           // as in [python3, -]
	lastColon        = regexp.MustCompile(`: [^,:\[\]{}\n"']+:[,}]`) // as in {prompt: Review this:}
	surrogate        = regexp.MustCompile(`\\(?:\\|u[dD][89a-fA-F][[:xdigit:]]{2})`)
	hiddenSurrogates = regexp.MustCompile(`(?:\x{10005C}u[[:xdigit:]]{4})+`)
	wideAnchor       = regexp.MustCompile(`[&*][\w-]*[^[:ascii:]][\pL\pM\pN_-]*`)
	hiddenAnchor     = regexp.MustCompile(`~hex~(?:[0-9a-f]{2})+~`)
)

// isRestricted reports whether the library refuses c, or takes it for a line end.
func isRestricted(c rune) bool {
	return c >= 0x7f && c <= 0x9f || c == 0x2028 || c == 0x2029 || c == 0xfeff || c == 0xfffe || c == 0xffff
}

func toLibrary(s string) string {
	s = versionDirective.ReplaceAllString(s, "${1}1")
	s = spacesAtopBlock.ReplaceAllStringFunc(s, func(m string) string { return ": " + strings.ReplaceAll(m[1:], " ", "") })
	s = loneDash.ReplaceAllStringFunc(s, strings.NewReplacer("-", string(standIn+'-')).Replace)
	s = lastColon.ReplaceAllStringFunc(s, strings.NewReplacer(":,", string(standIn+':')+",", ":}", string(standIn+':')+"}").Replace)
	s = surrogate.ReplaceAllStringFunc(s, strings.NewReplacer(`\u`, string(standIn+'\\')+"u").Replace)
	s = wideAnchor.ReplaceAllStringFunc(s, func(m string) string { return m[:1] + "~hex~" + hex.EncodeToString([]byte(m[1:])) + "~" })
	return strings.Map(func(c rune) rune {
		if isRestricted(c) {
			return standIn + c
		}
		return c
	}, strings.ReplaceAll(s, " %", " "+string(standIn+'%')))
}

// documents parses source. The library refuses a comment with no space before it,
// as in "a"#note, so it is given the file again with that space, a few times.
func documents(source string) (docs []*yaml.Node, err error) {
	source = toLibrary(source)
	for decoder, parsed := yaml.NewDecoder(strings.NewReader(source)), 0; ; {
		doc := new(yaml.Node)
		err := decoder.Decode(doc)
		e, _ := errors.AsType[*yaml.LoadError](err)
		switch {
		case err == nil:
			docs = append(docs, doc.Content[0])
		case errors.Is(err, io.EOF):
			return docs, nil
		case e != nil && strings.Contains(e.Message, "comment without preceding") && parsed < schemas.MaxSource:
			source, parsed = string(slices.Insert([]rune(source), min(e.Mark.Index, utf8.RuneCountInString(source)), ' ')), parsed+len(source)
			decoder, docs = yaml.NewDecoder(strings.NewReader(source)), nil
		default:
			return nil, err
		}
	}
}

func scalarText(n *yaml.Node) string {
	s := hiddenSurrogates.ReplaceAllStringFunc(n.Value, func(m string) string {
		if m = strings.ReplaceAll(m, string(standIn+'\\'), `\`); n.Style&yaml.DoubleQuotedStyle != 0 {
			_ = json.Unmarshal([]byte(`"`+m+`"`), &m) // The pattern matches only what JSON allows.
		}
		return m
	})
	s = hiddenAnchor.ReplaceAllStringFunc(s, func(m string) string {
		name, _ := hex.DecodeString(m[len("~hex~") : len(m)-1]) // The pattern matches only hex.
		return string(name)
	})
	return strings.Map(func(c rune) rune {
		if was := c - standIn; isRestricted(was) || was == '-' || was == '%' || was == ':' {
			return was
		}
		return c
	}, s)
}
