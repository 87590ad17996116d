package reply

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/secret"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

const resultExample = `{"content": "...", "meta": {...}}`

// Result reads a role's whole output. With an error, the Response holds the
// output that was refused and the usage that it reported.
func Result(req *roleworkers.Request, output []byte, keys secret.Keys) (roleworkers.Response, error) {
	res, err := read(req, output)
	if err != nil {
		// The error may quote a part of the output, and half a key would not be known.
		if _, hidden := read(req, []byte(keys.Hide(string(output)))); hidden != nil {
			err = hidden
		}
	}
	return res, err
}

func read(req *roleworkers.Request, output []byte) (roleworkers.Response, error) {
	wantMeta := expectsMeta(req)
	res, err := parse(req, output, wantMeta)
	switch {
	case err == nil:
		if string(res.Meta) == "null" && (!wantMeta || len(req.Messages) > 0) {
			res.Meta = nil // Only a script's schema can ask for null.
		}
	case errors.Is(err, schemas.ErrLimit):
	case wantMeta:
		err = fmt.Errorf("%w; meta is expected, so answer with %s as the whole output or as its last line", err, resultExample)
	default:
		// The work is done and paid for, so a near miss is no failure either.
		if _, near := errors.AsType[typeError](err); near {
			res.Logs = append(res.Logs, fmt.Sprintf("[warn] step %d: %v, so the whole output is the content", req.Number, err))
		}
		res.Content, res.Meta, err = text.Valid(string(output)), nil, nil
	}
	if err == nil {
		err = schemas.CheckSize("the result", len(res.Content))
	}
	if err != nil {
		return roleworkers.Response{Content: kept(output), Usage: res.Usage, Unpriced: res.Unpriced}, err
	}
	return res, nil
}

var objectLine = regexp.MustCompile(`(?m)^\{`)

// IsWhole reports whether the output of a role that was stopped is a result all the same.
// Plain text may be cut short, and the last of several objects may only report progress.
func IsWhole(req *roleworkers.Request, output []byte) bool {
	res, err := parse(req, output, expectsMeta(req))
	return err == nil && (res.Content != "" || res.Meta != nil) && len(objectLine.FindAllIndex(output, 2)) < 2
}

// Refused returns what stays with the step from the output of a role that
// failed: the output, and the usage that it reported.
func Refused(req *roleworkers.Request, output []byte) roleworkers.Response {
	res, _ := parse(req, output, false)
	return roleworkers.Response{Content: kept(output), Usage: res.Usage, Unpriced: res.Unpriced}
}

// kept is the whole output or, of a flood, both ends.
func kept(output []byte) string {
	if len(output) < schemas.MaxContent {
		if whole := text.Valid(string(output)); len(whole) <= schemas.MaxContent {
			return whole
		}
	}
	const n = schemas.MaxOutput / 2
	return text.Valid(string(output[:n]) + "…" + string(output[len(output)-n:]))
}

// expectsMeta is true of a script's call with any schema, since that returns the
// meta, and of a role whose schema says something.
func expectsMeta(req *roleworkers.Request) bool {
	schema := bytes.TrimSpace(req.Schema)
	return !absent(schema) && (len(req.Messages) == 0 || string(schema) != "{}")
}

// A typeError is about an object that has a result's keys but not its types.
type typeError struct{ error }

// short is the start of a value, for an error.
func short(value gjson.Result) string { return text.Head(value.Raw, 60) }

func parse(req *roleworkers.Request, output []byte, wantMeta bool) (res roleworkers.Response, err error) {
	fields, err := lastObject(output)
	if err != nil {
		return res, err
	}
	if !isResult(fields, wantMeta) {
		return res, errors.New(`the output is a JSON object, but not a result: its fields belong under "meta"`)
	}
	readUsage(req, fields["usage"], &res)
	content, meta := fields["content"], fields["meta"]
	if content.Exists() && json.Unmarshal([]byte(content.Raw), &res.Content) != nil {
		return res, typeError{fmt.Errorf(`"content" must be a string, not %s`, short(content))}
	}
	if !wantMeta && meta.Type != gjson.Null && !meta.IsObject() {
		return res, typeError{fmt.Errorf(`"meta" must be an object, not %s`, short(meta))}
	}
	if !meta.Exists() {
		return res, nil
	}
	res.Meta = json.RawMessage(text.Valid(meta.Get("@ugly").Raw))
	return res, schemas.CheckJSON("the result's meta", res.Meta)
}

// isResult tells a result from data that happens to share a key with one, such
// as {"title": ..., "content": ...}, whose other fields must not be lost.
func isResult(fields map[string]gjson.Result, wantMeta bool) bool {
	known, fitting := 0, 0
	for key, first := range map[string]byte{"content": '"', "meta": '{', "usage": '{'} {
		if value, ok := fields[key]; ok {
			known++
			if value.Raw[0] == first {
				fitting++
			}
		}
	}
	return known == len(fields) || fitting >= 2 || wantMeta && fields["meta"].Exists()
}

var resultStart = regexp.MustCompile(`^\{\s*"(content|meta|usage)"`)

// lastObject returns the JSON object that is the whole output or its last line.
func lastObject(output []byte) (map[string]gjson.Result, error) {
	whole := bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff")))
	if len(whole) == 0 {
		return nil, errors.New("the output is empty")
	}
	candidates := [][]byte{whole}
	// A progress bar ends its line with a bare carriage return.
	if i := max(bytes.LastIndexByte(whole, '\n'), bytes.LastIndexByte(whole, '\r')); i >= 0 {
		candidates = append(candidates, bytes.TrimSpace(whole[i:]))
	}
	failure := fmt.Errorf("the output is not a result: it ends with %q", text.End(string(whole[max(0, len(whole)-200):]), 120))
	for _, candidate := range candidates {
		if candidate[0] != '{' {
			continue
		}
		switch err := json.Unmarshal(candidate, &struct{}{}); {
		case err == nil:
			return gjson.ParseBytes(candidate).Map(), nil
		case resultStart.Match(candidate[:min(len(candidate), 100)]) && strings.Contains(err.Error(), "exceeded max depth"):
			failure = schemas.CheckJSON("the result", candidate)
		default:
			failure = fmt.Errorf("the output is not valid JSON: %w", err)
		}
	}
	return nil, failure
}

// readUsage puts the figures that are sound in res, with a warning about any other.
func readUsage(req *roleworkers.Request, usage gjson.Result, res *roleworkers.Response) {
	if usage.Type != gjson.Null && !usage.IsObject() {
		res.Logs = []string{`[warn] "usage" is not counted: it must be an object, not ` + short(usage)}
	}
	figure := func(name string) float64 {
		value := usage.Get(name)
		// The bound keeps a thread's sums from overflowing.
		if value.Type != gjson.Null && (value.Type != gjson.Number || value.Num < 0 || value.Num > 1e12) {
			res.Logs = []string{fmt.Sprintf("[warn] usage.%s is not counted: it must be a number from 0 to 1e12, not %s", name, short(value))}
			return 0
		}
		return value.Num
	}
	res.Usage = workflow.Usage{
		InputTokens:  int64(math.Ceil(figure("inputTokens"))),
		OutputTokens: int64(math.Ceil(figure("outputTokens"))),
		CostUSD:      figure("costUsd"),
	}
	// A cost of 0 is trusted, but one that is left out or unsound is not known.
	if cost := usage.Get("costUsd"); !res.Usage.IsZero() && (cost.Type != gjson.Number || cost.Num != res.Usage.CostUSD) {
		res.Unpriced = "role " + req.Role
	}
}
