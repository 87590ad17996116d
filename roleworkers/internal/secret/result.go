package secret

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// InGoodResults leaves out the keys that a good result may rightly hold, such as a host's name.
func (k Keys) InGoodResults() Keys {
	return slices.DeleteFunc(slices.Clone(k), func(key spelling) bool { return !key.inResults })
}

// HideInResult hides the keys in a result's content and its JSON texts, and returns what it
// put in their place.
func (k Keys) HideInResult(content *string, jsonTexts ...*string) (standIns []string) {
	hide := func(s string) string {
		hidden := k.Hide(s)
		for _, key := range k {
			if hidden != s && strings.Count(hidden, key.standIn) > strings.Count(s, key.standIn) && !slices.Contains(standIns, key.standIn) {
				standIns = append(standIns, key.standIn)
			}
		}
		return hidden
	}
	*content = hide(*content)
	for _, text := range jsonTexts {
		*text = k.inStrings(*text, hide)
	}
	return standIns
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
