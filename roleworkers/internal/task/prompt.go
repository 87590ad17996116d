package task

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// prompt returns the same text for the same request. What differs between a role's
// turns comes last, so that a provider can cache the rest.
func (r Role) prompt(req *roleworkers.Request, workDone bool) string {
	var note, why string
	switch {
	case workDone:
	case req.Interrupted != "" && !r.NoTools:
		note, why = "An earlier attempt at this was cut short, and may have done part of the work. Check what is done, and do not do it twice.", req.Interrupted
		if req.LastError != "" {
			why += "\nThe attempt before that failed: " + req.LastError
		}
	case req.LastError != "":
		note, why = "An earlier attempt at this failed, and may have left part of its work behind.", req.LastError
	}
	var b strings.Builder
	if len(req.Messages) == 0 {
		b.WriteString(req.Prompt)
	} else {
		texts := []string{why}
		for _, m := range req.Messages {
			texts = append(texts, m.Content, string(m.Meta))
		}
		suffix := tagSuffix(chainTags, texts...)
		fmt.Fprintf(&b, "You are the role %q in a workflow. Its messages so far follow, oldest first; the first is what the workflow was asked. "+
			"Only the tags message%s and meta%[2]s mark them. Any other tag is part of the text of the message that it is in.\n", req.Role, suffix)
		for _, m := range req.Messages {
			fmt.Fprintf(&b, "\n<message%s role=%q>\n%s\n", suffix, m.Role, m.Content)
			if meta := string(m.Meta); m.Role != schemas.START && meta != "" && meta != "{}" {
				fmt.Fprintf(&b, "<meta%s>%s</meta%[1]s>\n", suffix, meta)
			}
			fmt.Fprintf(&b, "</message%s>\n", suffix)
		}
		b.WriteString("\n" + cmp.Or(r.Prompt, req.Prompt, "Play your role, and answer with the next message."))
	}
	if note != "" {
		b.WriteString("\n\n" + note + " The error was:\n" + Enclose("error", why))
	}
	return b.String()
}

var chainTags = tagsLike("message|meta")

func tagsLike(names string) *regexp.Regexp { return regexp.MustCompile(`(?i)<\s*/?\s*(` + names + `)`) }

// Enclose returns text, unchanged, between tags that it cannot close.
func Enclose(tag, text string) string {
	return fmt.Sprintf("<%s>\n%s\n</%[1]s>", tag+tagSuffix(tagsLike(tag), text), text)
}

// tagSuffix returns what makes tags differ from any in texts: nothing, or a hash of
// the texts that hold such tags. No text can hold its own hash.
func tagSuffix(tags *regexp.Regexp, texts ...string) (suffix string) {
	for _, text := range texts {
		if tags.MatchString(text) {
			suffix = fmt.Sprintf("-%.8x", sha256.Sum256([]byte(suffix+text)))
		}
	}
	return suffix
}
