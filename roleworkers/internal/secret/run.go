package secret

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/roleworkers"
)

// Run calls play with the step's live output, and hides the keys in all that comes
// of it. If that changes the result, a line in the thread's log says so.
func (k Keys) Run(req *roleworkers.Request, play func(live *Writer) (roleworkers.Response, error)) (roleworkers.Response, error) {
	live := &Writer{Keys: k, to: req.Output}
	res, err := play(live)
	live.flush()
	for i, line := range res.Logs {
		res.Logs[i] = k.Message(line)
	}
	inResult := k
	if err == nil || res.Draft != "" {
		// A good result may rightly hold a value such as a host's name.
		inResult = slices.DeleteFunc(slices.Clone(k), func(key spelling) bool { return !key.inResults })
	}
	var replaced []string
	hide := func(s string) string {
		hidden := inResult.Hide(s)
		for _, key := range inResult {
			if hidden != s && strings.Count(hidden, key.standIn) > strings.Count(s, key.standIn) && !slices.Contains(replaced, key.standIn) {
				replaced = append(replaced, key.standIn)
			}
		}
		return hidden
	}
	res.Content, res.Draft = hide(res.Content), inResult.inStrings(res.Draft, hide)
	if res.Meta != nil {
		res.Meta = json.RawMessage(inResult.inStrings(string(res.Meta), hide))
	}
	if replaced != nil {
		res.Logs = slices.Insert(res.Logs, 0, fmt.Sprintf("[warn] step %d: its result held a secret, which was replaced with %s", req.Number, strings.Join(replaced, ", ")))
	}
	if err != nil {
		err = hiddenError{k.Message(err.Error()), err}
	}
	return res, err
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// inStrings applies hide to each string in a JSON text. Replacing in the text itself
// could break a number or an escape.
func (k Keys) inStrings(text string, hide func(string) string) string {
	if k.Hide(text) == text {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(literal string) string {
		var s string
		if json.Unmarshal([]byte(literal), &s) == nil {
			if hidden := hide(s); hidden != s {
				quoted, _ := json.Marshal(hidden) // Strings always encode.
				return string(quoted)
			}
		}
		return literal
	})
}

// A hiddenError has other words than the error that it wraps, but its outcome.
type hiddenError struct {
	message string
	error
}

func (e hiddenError) Error() string { return e.message }
func (e hiddenError) Unwrap() error { return e.error }
