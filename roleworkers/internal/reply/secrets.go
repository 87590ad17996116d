package reply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/secret"
)

// WithoutSecrets calls play with the step's live output, and hides the keys in all that comes
// of it. If that changes the result, a line in the thread's log says so.
func WithoutSecrets(keys secret.Keys, req *roleworkers.Request, play func(live *secret.Writer) (roleworkers.Response, error)) (roleworkers.Response, error) {
	live := keys.Writer(req.Output)
	res, err := play(live)
	live.Flush()
	for i, line := range res.Logs {
		res.Logs[i] = keys.Message(line)
	}
	inResult, meta := keys, string(res.Meta)
	if err == nil || res.Draft != "" {
		inResult = keys.InGoodResults()
	}
	if standIns := inResult.HideInResult(&res.Content, &res.Draft, &meta); standIns != nil {
		res.Logs = slices.Insert(res.Logs, 0, fmt.Sprintf("[warn] step %d: its result held a secret, which was replaced with %s", req.Number, strings.Join(standIns, ", ")))
	}
	if res.Meta != nil {
		res.Meta = json.RawMessage(meta)
	}
	if err != nil {
		err = hiddenError{keys.Message(err.Error()), err}
	}
	return res, err
}

// A hiddenError has other words than the error that it wraps, but its outcome.
type hiddenError struct {
	message string
	error
}

func (e hiddenError) Error() string { return e.message }
func (e hiddenError) Unwrap() error { return e.error }
