// Package reply is the protocol that programs and HTTP roles share: the request
// that they are given, and the result that they reply with.
package reply

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

// Request returns req as one line of JSON, with <, > and & as they are.
func Request(req *roleworkers.Request) ([]byte, error) {
	sent := struct {
		roleworkers.Request
		Index *int `json:"index"` // It is null where there is no item.
	}{Request: *req}
	if req.Item != nil {
		sent.Index = &req.Index
	}
	if absent(sent.Inputs) {
		sent.Inputs = json.RawMessage("{}")
	}
	sent.Notes = append([]string{}, sent.Notes...)
	if sent.Messages == nil {
		sent.Messages = []workflow.Message{}
	}
	if absent(sent.Schema) {
		sent.Schema = nil
	}
	if absent(sent.Options) {
		sent.Options = json.RawMessage("{}")
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(sent); err != nil {
		return nil, workflow.Permanent(fmt.Errorf("encoding the request: %w", err))
	}
	return line.Bytes(), nil
}

// Option returns an option of a script's call that must be a string, or "" if it is not set.
func Option(req *roleworkers.Request, name string) (string, error) {
	value := gjson.GetBytes(req.Options, name)
	if value.Type != gjson.Null && value.Type != gjson.String {
		return "", workflow.Permanent(fmt.Errorf("the option %s must be a string, not %s", name, text.Head(value.Raw, 80)))
	}
	return value.Str, nil
}

func absent(value []byte) bool { return len(value) == 0 || string(value) == "null" }
