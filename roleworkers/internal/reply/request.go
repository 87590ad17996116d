// Package reply is the protocol that programs and HTTP roles share: the request
// that they are given, and the result that they reply with.
package reply

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

// Request returns req as one line of JSON.
func Request(req *roleworkers.Request) ([]byte, error) {
	sent := *req
	if sent.Messages == nil {
		sent.Messages = []workflow.Message{}
	}
	if absent(sent.Schema) {
		sent.Schema = nil
	}
	if absent(sent.Options) {
		sent.Options = json.RawMessage("{}")
	}
	return Encode(sent)
}

// Encode returns value as one line of JSON, with <, > and & as they are.
func Encode(value any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, workflow.Permanent(fmt.Errorf("encoding the request: %w", err))
	}
	return line.Bytes(), nil
}

// Options are the options of a script's call.
type Options map[string]json.RawMessage

// OptionsOf returns req's options, which the caller may change.
func OptionsOf(req *roleworkers.Request) (Options, error) {
	options := Options{}
	if !absent(req.Options) {
		if err := json.Unmarshal(req.Options, &options); err != nil {
			return nil, workflow.Permanent(fmt.Errorf("the call's options are not a JSON object: %w", err))
		}
	}
	return options, nil
}

// Text returns an option that must be a string, or "" if it is not set.
func (o Options) Text(name string) (string, error) {
	var value string
	if raw := o[name]; !absent(raw) && json.Unmarshal(raw, &value) != nil {
		return "", workflow.Permanent(fmt.Errorf("the option %s must be a string, not %s", name, text.Head(string(raw), 80)))
	}
	return value, nil
}

func absent(value []byte) bool { return len(value) == 0 || string(value) == "null" }
