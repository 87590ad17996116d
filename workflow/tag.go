package workflow

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
)

// settings are what a role's tags say.
type settings struct {
	schemas.Call
	pool string
}

func parseTag(tag, prompt string, each bool) (settings, error) {
	parts := strings.Split(tag, ",")
	s := settings{Call: schemas.Call{Role: parts[0], Prompt: schemas.Inline(prompt)}}
	switch s.Role {
	case "":
		return s, errors.New("its role tag must begin with the role's name")
	case schemas.START, schemas.END:
		return s, fmt.Errorf("%q is an end of every workflow; give the role another name", s.Role)
	}
	if each {
		s.Each = &schemas.Each{}
	}
	for _, setting := range parts[1:] {
		if err := s.apply(strings.TrimSpace(setting)); err != nil {
			return s, err
		}
	}
	switch {
	case !s.Kind.Dispatched() && (s.Attempts != 0 || s.pool != ""):
		return s, errors.New("a person, an event or a sleep has no attempts and no pool; remove them")
	case s.Kind == schemas.RoleSleep && s.TimeoutMs != 0:
		return s, errors.New("a sleep has no timeout; remove it")
	case s.Kind != schemas.RoleHuman && prompt != "":
		return s, fmt.Errorf("only a person is asked a prompt; remove it, or write `role:\"%s,human\"`", s.Role)
	}
	return s, nil
}

func (s *settings) apply(setting string) (err error) {
	key, value, _ := strings.Cut(setting, "=")
	switch {
	case key == "attempts":
		s.Attempts, err = number(key, value, 1)
	case key == "timeout":
		s.TimeoutMs, err = milliseconds(key, value)
	case key == "pool":
		s.pool, err = value, schemas.CheckPool(value)
	case (key == "concurrency" || key == "tolerate") && s.Each == nil:
		err = fmt.Errorf("%q is for a field of type workflow.Each", setting)
	case key == "concurrency":
		s.Each.Concurrency, err = number(key, value, 1)
	case key == "tolerate":
		s.Each.Tolerate, err = number(key, value, 0)
	case setting != "human" && setting != "remote" && key != "event" && key != "sleep":
		err = fmt.Errorf("a role has no setting %q; there are attempts=N, timeout=DURATION, pool=NAME, human, remote, "+
			"event=NAME, sleep=DURATION, concurrency=N and tolerate=N", setting)
	case s.Kind != "":
		err = fmt.Errorf("a role is either %s or %s; keep one", s.Kind, key)
	case key == "sleep":
		s.Kind = schemas.RoleSleep
		s.SleepMs, err = milliseconds(key, value)
	case key == "event" && value == "":
		err = fmt.Errorf("%q needs a name, as in event=ci-done", setting)
	default:
		s.Kind, s.Event = schemas.RoleKind(key), value
	}
	return err
}

func number(key, value string, least int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least {
		return 0, fmt.Errorf("%q needs a whole number of at least %d, as in %s=3", key+"="+value, least, key)
	}
	return n, nil
}

func milliseconds(key, value string) (int64, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < time.Millisecond {
		return 0, fmt.Errorf("%q needs a duration of at least 1ms, as in %s=10m", key+"="+value, key)
	}
	return d.Milliseconds(), nil
}
