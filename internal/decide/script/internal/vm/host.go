package vm

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"modernc.org/quickjs/intl"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// arguments are those of one call of the host. A script can spoil the built-ins
// that the prelude made them with, so none is trusted to have its type.
type arguments []any

func (a arguments) text(i int) (s string) {
	if i < len(a) {
		s, _ = a[i].(string)
	}
	return s
}

func (a arguments) number(i int) int {
	if i < len(a) {
		switch n := a[i].(type) {
		case int:
			return n
		case float64:
			return int(min(max(n, 0), math.MaxInt32))
		}
	}
	return 0
}

// host is the prelude's only way out. Its first argument says what is wanted.
func (s *script) host(all []any) (any, error) {
	op, a := arguments(all).text(0), arguments(all[min(1, len(all)):])
	switch op {
	case "copying":
		s.guard.copies++
	case "copied":
		s.guard.copies--
	case "budget":
		return float64(s.now.Budget), nil
	case "spent":
		return float64(s.now.Spent), nil
	case "dialect":
		return string(s.Dialect), nil
	case "url":
		return parseURL(a), nil
	case "compare":
		return s.compare(a.text(0), a.text(1), collation{a.text(2), a.number(3) != 0}), nil
	case "intl":
		return nil, intl.Register(s.vm)
	default:
		if s.running() {
			return s.act(op, a), nil
		}
	}
	return nil, nil
}

// act does what changes the thread.
func (s *script) act(op string, a arguments) any {
	switch op {
	case "agent", "ask", "event", "workflow":
		c := &call{
			global: op, ticket: a.number(0), prompt: a.text(1), schema: a.text(2), options: a.text(3),
			label: title(a.text(4)), phase: title(a.text(5)), structured: a.text(2) != "",
		}
		if err := cmp.Or(c.check(), s.complete(c)); err != nil {
			return err.Error()
		}
		s.place(c)
	case "log":
		s.log(a.text(0))
	case "phase":
		if phase := title(a.text(0)); !s.phases[phase] {
			s.phases[phase] = true
			s.emit(Output{Type: schemas.PhaseBegan, Text: phase})
		}
	case "setTimer":
		return s.setTimer(int64(a.number(0)))
	case "clearTimer":
		s.clearTimer(a.number(0))
	case "want":
		s.wants[a.text(0)] = s.cause
	case "returned":
		s.result = &End{Result: s.json(a.text(0)).Text}
		if err := schemas.CheckJSON("the result", []byte(cmp.Or(a.text(0), "null"))); err != nil {
			s.end = &End{Error: fmt.Sprintf("%s: %v", s.Path, err)}
		}
		return s.waiting()
	case "complete":
		s.end = s.result
	case "warn":
		s.log("[warn] " + s.position(a.text(1)) + ": " + a.text(0))
	case "fail":
		s.fail(a.text(0), a.text(1))
	case "failValue":
		s.end = &End{Error: s.throwOf(a.text(0)) + ": uncaught " + text.Ends(a.text(0), schemas.MaxOutput)}
	}
	return nil
}

func (s *script) fail(message, stack string) {
	switch {
	case strings.HasSuffix(message, "Error: stack overflow"): // from inside a built-in
		message = "the script was stopped: " + tooDeep
	case message == "InternalError: string too long":
		message += ": it is over the limit of the script's memory"
	}
	s.end = &End{Error: s.position(stack) + ": " + text.Ends(message, schemas.MaxOutput)}
}

// runaway is the End of a script that its guard has stopped. With no stack, any
// goroutine may call it.
func (s *script) runaway(stack string) *End {
	return &End{Error: s.position(stack) + ": the script was stopped: " + *s.guard.fault.Load(), Runaway: true}
}

var frameEnd = regexp.MustCompile(`:(\d+)(:\d+)?\)?$`)

// position returns FILE:LINE of the innermost frame that is in a script.
func (s *script) position(stack string) string {
	for frame := range strings.SplitSeq(stack, "\n") {
		end := frameEnd.FindStringSubmatch(frame)
		if end == nil {
			continue
		}
		for path := range s.bodies {
			if strings.HasSuffix(frame, "("+path+end[0]) || strings.TrimSpace(frame) == "at "+path+end[0] {
				return path + ":" + end[1]
			}
		}
	}
	return s.Path
}

var bareThrow = regexp.MustCompile("\\bthrow\\s*(['\"`{\\[]|\\s(\\w+\\s*([;}]|$)))")

// throwOf finds the line of a thrown value that has no stack, if only one line
// of the script can have thrown it.
func (s *script) throwOf(value string) string {
	var all, quoting []int
	for i, line := range strings.Split(s.bodies[s.Path], "\n") {
		if bareThrow.MatchString(line) {
			all = append(all, i+1)
			if strings.Contains(line, value) {
				quoting = append(quoting, i+1)
			}
		}
	}
	for _, lines := range [][]int{quoting, all} {
		if len(lines) == 1 && len(s.bodies) == 1 {
			return fmt.Sprintf("%s:%d", s.Path, lines[0])
		}
	}
	return s.Path
}
