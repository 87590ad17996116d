package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// newStubs checks a start's Stubs against the roles of w.
func newStubs(w Workflow, given map[string]json.RawMessage) (stubs []schemas.Stub, err error) {
	size := 0
	for _, role := range slices.Sorted(maps.Keys(given)) {
		if err := checkRole(w, role, "a stub"); err != nil {
			return nil, err
		}
		stub, err := newStub(w.Call(role), bytes.TrimSpace(given[role]))
		if err != nil {
			return nil, fmt.Errorf("the stub of %q: %w", role, err)
		}
		if size += len(text.JSON(stub)); size > schemas.MaxStubs {
			return nil, fmt.Errorf("the stubs are %w of %d KiB together; routes read only meta, so shorten the contents", schemas.ErrLimit, schemas.MaxStubs>>10)
		}
		stubs = append(stubs, stub)
	}
	return stubs, nil
}

// forkStubs returns a thread's stubs for a fork that keeps so many results, and goes on in each list from there.
func forkStubs(log *export.Log, kept int) []schemas.Stub {
	start, round := *log.Start(), 0
	start.Stubs = slices.Clone(start.Stubs)
	for i, stub := range start.Stubs {
		start.Stubs[i].Used = slices.DeleteFunc(slices.Clone(stub.Used), func(in int) bool { return in > kept })
	}
	for e := range log.Events {
		if e.Type == schemas.StepOpened && round >= start.ParentRound && round < kept {
			if stub := start.Stub(e.Call); stub != nil && !stub.Repeat {
				stub.Used = append(stub.Used, round+1)
			}
		}
		if e.Message != nil && e.Start == nil {
			round++
		}
	}
	return start.Stubs
}

// checkRole refuses a role that w's file lacks.
func checkRole(w Workflow, name, what string) error {
	if w.File == nil {
		return thread.Refuse("%s is for a role of a workflow file, and %s is a %s", what, w.Name, w.Kind())
	}
	if _, ok := w.File.Role(name); !ok {
		return decide.NoSuchRole(name, w)
	}
	return nil
}

func newStub(call schemas.Call, given []byte) (schemas.Stub, error) {
	stub, list := schemas.Stub{Role: call.Role, Repeat: !bytes.HasPrefix(given, []byte("["))}, []json.RawMessage{given}
	if !stub.Repeat && (json.Unmarshal(given, &list) != nil || len(list) == 0) {
		return stub, errors.New("a list needs a result for each call, and at least one")
	}
	call.Each = nil
	checker := thread.New("")
	checker.Kind = schemas.KindFile
	for i, one := range list {
		var result struct {
			Content string
			Meta    json.RawMessage
		}
		dec := json.NewDecoder(bytes.NewReader(one))
		dec.DisallowUnknownFields()
		var content, meta schemas.Blob
		err := dec.Decode(&result)
		if err != nil || one[0] != '{' {
			err = fmt.Errorf(`%s is no result; write {"content": "TEXT", "meta": {FIELDS}}, of which either may be left out`, text.Head(string(one), 80))
		} else {
			content, meta, err = checker.Check(&call, result.Content, string(result.Meta))
		}
		if err != nil && !stub.Repeat {
			return stub, fmt.Errorf("result %d: %w", i+1, err)
		} else if err != nil {
			return stub, err
		}
		stub.Results = append(stub.Results, schemas.StubResult{Content: content.Text, Meta: meta.Text})
	}
	return stub, nil
}
