package task

import (
	"cmp"
	"strings"
	"time"

	"github.com/rondo/rondo/roleworkers/internal/price"
	"github.com/rondo/rondo/schemas"
)

// Record adds an entry to the step's transcript, with the keys in it hidden.
func (t *Task) Record(e schemas.Entry) {
	if e.Time = cmp.Or(e.Time, time.Now().UnixMilli()); e.Type == schemas.EntryText {
		t.said = true
	}
	if e.Type == schemas.EntryPrompt || e.Type == schemas.EntryToolResult || e.Type == schemas.EntryModelCall {
		t.askedAt = e.Time
	}
	if t.record != nil {
		e.Name, e.Text = t.Output.Keys.Message(e.Name), t.Output.Keys.Message(e.Text)
		t.record(e)
	}
}

// RecordText is Record for an entry that is only text, unless that is blank.
func (t *Task) RecordText(kind schemas.EntryType, text string) {
	if strings.TrimSpace(text) != "" {
		t.Record(schemas.Entry{Type: kind, Text: text})
	}
}

// ModelCall returns the entry for a model's reply that has just ended. It is taken to have
// begun when the model was last given something.
func (t *Task) ModelCall(used price.Tokens, failed bool) schemas.Entry {
	used.Model = cmp.Or(used.Model, t.Model)
	dollars, _ := t.Prices.Cost(used)
	return schemas.Entry{
		Type: schemas.EntryModelCall, StartedAt: t.askedAt, Name: used.Model, Failed: failed,
		Usage: schemas.Usage{InputTokens: used.Input + used.CacheRead + used.CacheWrite, OutputTokens: used.Output, CostUSD: dollars},
	}
}

// Notice tells those who watch the step, and its transcript, what Rondo does.
func (t *Task) Notice(line string) {
	t.Output.Line(line)
	t.RecordText(schemas.EntryNotice, line)
}
