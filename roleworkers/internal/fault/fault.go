// Package fault decides what should follow a provider's error.
//
// A status alone does not tell: 429 is both a passing rate limit and an empty
// account, and coding agents pass on little but the provider's words.
package fault

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const (
	shortWait = 5 * time.Minute
	maxNotice = 500
)

// A Fault is an error as a provider, or an agent on its behalf, reported it.
type Fault struct {
	// Status is the HTTP status, or 0 if it is unknown.
	Status int
	// Message is for people, and includes the provider's error codes.
	Message    string
	RetryAfter time.Duration
	// ResetAt is when a quota is reset, if something other than the message said so.
	ResetAt time.Time
}

// These say more of an error than its outcome does.
var (
	// ErrUnreachable is matched where no model could be reached, so that another agent may answer.
	ErrUnreachable = errors.New("it cannot be reached")
	// ErrTooLong is matched where the prompt does not fit the model.
	ErrTooLong = errors.New("the prompt is too long")
)

// Mark returns err, which then also matches kind.
func Mark(err, kind error) error { return marked{err, kind} }

// Unavailable reports whether err says that the model is out of reach, out of quota or busy.
func Unavailable(err error) bool {
	e, ok := errors.AsType[*workflow.Error](err)
	return errors.Is(err, ErrUnreachable) || ok && (e.Outcome == schemas.OutcomeQuota || e.Outcome == schemas.OutcomeBusy)
}

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Fixes tell a person what to do about each kind of misconfiguration.
type Fixes struct{ Key, Model, Server string }

func words(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(alternatives, "|"))
}

var (
	statusIn = regexp.MustCompile(`(?i)(?:^|(?:status(?: code)?|"code"|API error|HTTP)"?[:= (]+)([45]\d\d)\b`)
	waitIn   = regexp.MustCompile(`(?i)(?:(?:retry|try again|reset) (?:in|after) |retryDelay\W+)((?:[\d.]+ ?(?:ms|h|m|s))+)`)

	longLimit = words(`insufficient[_ ](credits?|balance|funds)`, `credit balance`, `out of (credits|(extra )?usage)`,
		`billing_(error|hard_limit|not_active)`, `spend(ing)?[_ ](limit|cap)`, `\bper[ _]?day`, `(Requests|Tokens)\w*PerDay`,
		`(daily|weekly|monthly) (quota|limit)`, `TerminalQuotaError`)
	noQuota    = words(`insufficient[_ ]quota`)
	shortLimit = words(`per[ _-]?(min|sec)`, `\b[RT]PM\b`, `hit your rate limit`, `not your usage limit`)
	usageLimit = words(`usage[_ ]limit`, `hit your [\w -]{0,30}limit`, `\d+-hour limit`, `exhausted your`,
		`exceeded your current quota`, `quota exceeded`)
	tooLarge = words(`request[_ ]too[_ ]large`)
	tooLong  = words(`(prompt|input) is too long`, `context[_ ]length[_ ]exceeded`, `maximum (context|prompt) length`, `exceeds? (the )?(model's |available |maximum )*context`,
		`ran out of room in the model's context`, `input token count[^\n]{0,40}exceeds`, `string_above_max_length`)
	flagged = words(`(input|prompt|content|message|request)s? (was|were|is|has been) flagged`, `(input|prompt|content) (was |is )?blocked`, `moderation`,
		`content[_ ](policy|filter|management|violat)`, `guardrail`, `prompt[_ ]injection`, `safety[_ ](check|system|filter)`)
	limitNotice = words(`^\W*(error\W+)?(you('|’| a| ha)[rv]e (hit|reached|exceeded|exhausted|out of) [\w -]{0,40}(limit|quota|usage|credits)` +
		`|(claude (ai )?)?(usage|session|daily|weekly|monthly|\d+-hour|opus|sonnet)( weekly| usage)? limit reached|(your )?credit balance is too low)`)
	badKey = words(`authentication[_ ](error|failed|required)`, `(invalid|incorrect|missing|no)[_ ](x-)?api[_ -]key`, `api[_ ]key[_ ](not valid|invalid|expired)`,
		`not logged in`, `run /login`, `\bunauthorized\b`, `permission_error`, `token (has )?expired`, `set an auth method`,
		`must specify the \w+ environment variable`, `missing environment variable`, `no (\w+ )?credentials`, `no models available`)
	badModel = words(`model_not_found`, `ModelNotFound`, `(unknown|invalid|unsupported) model`, `issue with the selected model`, `cannot use this model`,
		`\bmodels?\b[^\n]{0,80}(not found|does not exist|is ambiguous)`, `model is not supported when`)
	noServer = words(`connection refused`, `ECONNREFUSED`, `ENOTFOUND`, `EAI_AGAIN`, `E(NET|HOST)UNREACH`, `no such host`, `dial tcp`, `unsupported protocol scheme`,
		`x509:`, `unable to connect to API`, `can(no|'|’)t reach the API`, `^connection error\.?$`)
	noAnswer = words(`connection reset`, `ECONNRESET`, `ETIMEDOUT`, `(connection|request) (timed out|failed)`, `error sending request`, `fetch failed`, `": EOF$`, `handshake timeout`)
	busy     = words(`rate[_ -]?limit`, `overloaded`, `too many requests`, `resource[_ ]exhausted`, `at capacity`, `service unavailable`, `slow[_ ]down`)
)

// Err returns the error for a step, with the outcome that the fault calls for.
func (f Fault) Err(who string, fixes Fixes) error {
	err := errors.New(who + ": " + f.Message)
	misconfigured := func(fix string) error { return workflow.Misconfigured(fmt.Errorf("%w; %s", err, fix)) }
	says := func(re *regexp.Regexp) bool { return re.MatchString(f.Message) }
	status := f.Status
	if m := statusIn.FindStringSubmatch(f.Message); status == 0 && m != nil {
		status, _ = strconv.Atoi(m[1])
	}
	wait := cmp.Or(f.RetryAfter, f.wait())
	// Providers speak of quota for a limit per minute too, and then say so or name a short wait.
	usedUp := !says(shortLimit) && (says(noQuota) || says(usageLimit) && (wait == 0 || wait > shortWait))
	switch {
	case status == http.StatusPaymentRequired, says(longLimit), usedUp:
		return f.quota(err, status, time.Now())
	case says(tooLarge), says(tooLong), status == http.StatusRequestEntityTooLarge:
		// This may come as a 429, but no wait makes the request fit.
		return workflow.Permanent(Mark(err, ErrTooLong))
	case status == http.StatusForbidden && says(flagged):
		// The key is good, and other prompts will pass.
		return workflow.Permanent(err)
	case status == http.StatusUnauthorized:
		return misconfigured(fixes.Key)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable, status == 529:
		return workflow.Busy(err, wait)
	case says(badModel), status == http.StatusNotFound:
		return misconfigured(fixes.Model)
	case says(badKey), status == http.StatusForbidden:
		return misconfigured(fixes.Key)
	case status == 0 && says(noServer):
		return Mark(misconfigured(fixes.Server), ErrUnreachable)
	case status != http.StatusBadRequest && (says(busy) || says(usageLimit) || says(noQuota)):
		return workflow.Busy(err, wait)
	case status >= http.StatusInternalServerError, status == 0 && says(noAnswer):
		return Mark(err, ErrUnreachable)
	}
	return err
}

// IsLimitNotice reports whether a reply is a notice of a usage limit. Some gateways
// and agents give one in place of the answer, and as a success.
func IsLimitNotice(reply string) bool {
	return len(reply) < maxNotice && limitNotice.MatchString(reply)
}

func (f Fault) wait() time.Duration {
	m := waitIn.FindStringSubmatch(f.Message)
	if m == nil {
		return 0
	}
	wait, _ := time.ParseDuration(strings.ReplaceAll(m[1], " ", ""))
	return wait
}

// RetryAfter returns the wait that a response's headers ask for, or 0.
func RetryAfter(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil && wait > 0 {
		return wait
	}
	value := header.Get("Retry-After")
	if wait, err := time.ParseDuration(value + "s"); err == nil {
		return max(wait, 0)
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
