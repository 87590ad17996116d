package thread_test

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// show writes key=value for each pair whose value is not empty.
func show(head any, pairs ...any) string {
	var out strings.Builder
	fmt.Fprint(&out, head)
	for i := 0; i < len(pairs); i += 2 {
		v := reflect.ValueOf(pairs[i+1])
		switch {
		case v.IsZero(), v.Kind() == reflect.Slice && v.Len() == 0:
		case v.Kind() == reflect.String && strings.Contains(v.String(), " "):
			fmt.Fprintf(&out, " %s=%q", pairs[i], v)
		default:
			fmt.Fprintf(&out, " %s=%v", pairs[i], v)
		}
	}
	return out.String()
}

// showChange has a line for each event. A bullet marks the first of a record.
func showChange(tx *thread.Tx) []string {
	var lines []string
	bullet := "* "
	for _, e := range tx.Events() {
		lines, bullet = append(lines, bullet+showEvent(e)), "  "
	}
	if effects := show("  then", "signal", tx.Issued(), "recall", tx.Recalled()); effects != "  then" {
		lines = append(lines, effects)
	}
	return lines
}

func showEvent(e schemas.Event) string {
	line := show(e.Type, "step", e.Step, "dispatch", e.Dispatch, "timer", e.Timer, "due", e.Due, "text", e.Text)
	if d := e.Decision; d != nil {
		line = show(line, "to", d.To, "fail", d.Fail)
	}
	if c := e.Call; c != nil {
		line = show(line, "role", c.Role, "prompt", c.Prompt.Text)
	}
	if m := e.Message; m != nil {
		line = show(line, "content", m.Content.Text, "meta", m.Meta.Text)
	}
	if a := e.Attempt; a != nil {
		line = show(line, "outcome", a.Outcome, "error", a.Error, "estimate", a.Estimate,
			"refused", a.RefusedContent.Text+a.RefusedMeta.Text)
	}
	if s := e.Stop; s != nil {
		line = show(line, "status", s.Status, "reason", s.Reason, "result", s.Result.Text)

	}
	return line
}

func showState(s *thread.State) string {
	return show("= "+s.Status, "reason", s.Reason, "error", s.Error, "round", s.Round, "flying", s.InFlight(),
		"stranded", s.Stranded(), "waiting", s.Questions, "due", s.Due(), "tokens", s.Usage.OutputTokens, "cost", s.Usage.CostUSD,
		"phases", s.Phases, "copied", s.Copied, "deleted", s.Deleted)
}

func showSignal(s *thread.State, dispatch int) string {
	subject, sig := s.Signal(schemas.DefaultPrefix, dispatch)
	line := show(subject, "reply", sig.Reply, "step", sig.Step, "attempt", sig.Attempt, "round", sig.Round, "maxRounds", sig.MaxRounds,
		"seq", sig.Seq, "prompt", sig.Prompt.Text, "timeout", sig.TimeoutMs, "lastError", sig.LastError)
	if sig.Last != nil {
		line = show(line, "last", sig.Last.Role)
	}
	if sig.Session != nil {
		line = show(line, "session", sig.Session.ID)
	}
	line = show(line, "fallback", sig.Fallback, "notes", strings.Join(sig.Notes, ","))
	return line
}
