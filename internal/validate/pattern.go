package validate

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// compilePattern prefers Go's engine, which takes linear time. JSON Schema's
// patterns are ECMAScript's, though, and lookaround needs one that backtracks.
func (c *clock) compilePattern(pattern string) (jsonschema.Regexp, error) {
	c.tick(len(pattern))
	if re, err := regexp.Compile(pattern); err == nil {
		return linear{re, c}, nil
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	return backtracking{re, c}, err
}

type linear struct {
	*regexp.Regexp
	clock *clock
}

func (l linear) MatchString(s string) bool {
	return l.MatchReader(tickingReader{strings.NewReader(s), l.clock, 1 + len(l.String())/16})
}

type tickingReader struct {
	text  *strings.Reader
	clock *clock
	work  int // for each character; it grows with the pattern
}

func (r tickingReader) ReadRune() (rune, int, error) {
	r.clock.tick(r.work)
	return r.text.ReadRune()
}

type backtracking struct {
	*regexp2.Regexp
	clock *clock
}

// MatchString leaves a match that is cancelled to run out its time alone, since
// this engine stops for nothing else.
func (b backtracking) MatchString(s string) bool {
	b.clock.tick(len(s))
	b.MatchTimeout = max(time.Until(b.clock.deadline), time.Millisecond)
	matched := make(chan bool, 1)
	go func() {
		defer close(matched)
		if ok, err := b.Regexp.MatchString(s); err == nil {
			matched <- ok
		}
	}()
	var ok, finished bool
	select {
	case ok, finished = <-matched:
	case <-b.clock.ctx.Done():
	}
	if !finished {
		b.clock.stop(fmt.Sprintf("the pattern %.200q backtracks too much, so write it without lookaround or without nested repeats", b.String()))
	}
	return ok
}
