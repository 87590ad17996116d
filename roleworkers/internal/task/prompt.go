package task

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// Of a text of more than longText bytes, a coding agent gets only the two ends.
const (
	longText = 64 << 10
	keptHead = 16 << 10
	keptEnd  = 32 << 10
)

const tagRule = "A message or its meta ends only at the closing tag with the very name that it was opened with. Any other tag within it is part of its text.\n"

// A Part is a piece of a prompt.
type Part struct {
	Text string
	// Cache says that a later prompt, or an earlier one, is the same up to here.
	Cache bool
}

// A File holds the whole of a text that was cut.
type File struct{ Name, Text string }

// compose sets the task's prompt, which is the same for the same request. A message's part
// depends on that message alone, and all that changes comes last, so that a provider can
// cache the rest.
func (r Role) compose(t *Task, req *roleworkers.Request, workDone bool) {
	trouble := r.trouble(req, workDone)
	if len(req.Messages) == 0 {
		t.Parts = []Part{{Text: req.Prompt + notes(req.Notes) + trouble}}
		t.Prompt = t.Parts[0].Text
		return
	}
	for i, m := range req.Messages {
		content, meta := m.Content, string(m.Meta)
		if i > 0 && !r.NoTools {
			content, meta = t.cut(content), t.cut(meta)
		}
		t.Parts = append(t.Parts, Part{Text: message(m.Role, content, meta)})
	}
	task := fmt.Sprintf("\nYou are the role %q in this workflow.\n", req.Role) + cmp.Or(r.Prompt, req.Prompt, "Play your role, and answer with the next message.")
	if req.Item != nil {
		task += fmt.Sprintf("\n\nThe role is run once for each item of a list. Yours has the index %d, and is, as JSON:\n%s", req.Index, Enclose("item", string(req.Item)))
	}
	if s := req.Session; s.ID != "" && s.Messages > 0 {
		t.Session, t.News = s.ID, "The workflow has come back to you."
		if s.Messages < len(t.Parts) {
			t.News += " Its new messages follow, oldest first. " + tagRule + join(t.Parts[s.Messages:])
		}
		t.News += task + notes(req.Notes[s.Notes:]) + trouble
	}
	lead := "The messages of a workflow follow, oldest first; the first is what the workflow was asked. "
	if req.Partial {
		lead += "Of the others, you get only the newest from certain roles. "
	}
	t.Parts[0].Text = lead + tagRule + t.Parts[0].Text
	markStable(t.Parts, req)
	t.Parts = append(t.Parts, Part{Text: task + notes(req.Notes) + trouble})
	t.Prompt = join(t.Parts)
}

// markStable marks the first message, the newest, and the one that was the newest in the
// role's last turn. Where a role sees only some messages, all but the first are replaced.
func markStable(parts []Part, req *roleworkers.Request) {
	if parts[0].Cache = true; req.Partial {
		return
	}
	parts[len(parts)-1].Cache = true
	for i, m := range slices.Backward(req.Messages[1:]) {
		if m.Role == req.Role {
			parts[i].Cache = true
			return
		}
	}
}

func join(parts []Part) string {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(part.Text)
	}
	return b.String()
}

func message(role, content, meta string) string {
	suffix := tagSuffix(chainTags, content, meta)
	if role == schemas.START || meta == "" || meta == "{}" {
		meta = ""
	} else {
		meta = fmt.Sprintf("<meta%s>%s</meta%[1]s>\n", suffix, meta)
	}
	return fmt.Sprintf("\n<message%s role=%q>\n%s\n%s</message%[1]s>\n", suffix, role, content, meta)
}

// cut returns the two ends of a long text, and adds the whole to the task's files.
func (t *Task) cut(whole string) string {
	if len(whole) <= longText {
		return whole
	}
	file := File{fmt.Sprintf("message-%.4x.txt", sha256.Sum256([]byte(whole))), whole}
	if !slices.Contains(t.Files, file) {
		t.Files = append(t.Files, file)
	}
	return fmt.Sprintf("%s\n\n[This text was cut: you have only the beginning and the end of its %d bytes. The whole is in the file %s, whose path is given below.]\n\n%s",
		text.Head(whole, keptHead), len(whole), file.Name, text.End(whole, keptEnd))
}

func notes(notes []string) (all string) {
	for _, note := range notes {
		all += "\n" + Enclose("note", note)
	}
	if all == "" {
		return ""
	}
	return "\n\nA person who follows this work has added these notes, oldest first. Take them into account:" + all
}

// trouble tells what became of the step's earlier runs.
func (r Role) trouble(req *roleworkers.Request, workDone bool) string {
	var note, left, why string
	switch {
	case !workDone && req.Interrupted != "" && !r.NoTools:
		note, left, why = "was cut short", ", and may have done part of the work. Check what is done, and do not do it twice.", req.Interrupted
		if req.LastError != "" {
			why += "\nThe attempt before that failed: " + req.LastError
		}
	case !workDone && req.LastError != "":
		note, left, why = "failed", ", and may have left part of its work behind.", req.LastError
	default:
		return ""
	}
	if req.InCopy && !r.NoTools {
		left = ". Its edits and commits were discarded, so none of them are in your files. What it did elsewhere, such as a push, may remain."
	}
	return "\n\nAn earlier attempt at this " + note + left + " The error was:\n" + Enclose("error", why)
}

// tooLong adds to the error for a prompt that is too long what takes the most room.
func tooLong(err error, req *roleworkers.Request) error {
	if len(req.Messages) == 0 {
		return fmt.Errorf("%w; the call's prompt has %d bytes: send less, or use a model with a longer context", err, len(req.Prompt))
	}
	size := func(m workflow.Message) int { return len(m.Content) + len(m.Meta) }
	largest := slices.SortedStableFunc(slices.Values(req.Messages), func(a, b workflow.Message) int { return size(b) - size(a) })
	var names []string
	for _, m := range largest[:min(len(largest), 3)] {
		if m.Role == schemas.START {
			names = append(names, fmt.Sprintf("the first (%d bytes)", len(m.Content)))
		} else {
			names = append(names, fmt.Sprintf("that of %q (%d bytes)", m.Role, len(m.Content)+len(strings.TrimPrefix(string(m.Meta), "{}"))))
		}
	}
	return fmt.Errorf(`%w; the prompt is too long, and the largest of its %d messages are %s; to send fewer, give role %q the key "sees: [ROLE, ...]"`,
		err, len(req.Messages), strings.Join(names, ", "), req.Role)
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
