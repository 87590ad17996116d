package workflow_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/rondo/rondo/workflow"
)

type finding struct {
	Level int `json:"level"`
}

type audited struct {
	Approved bool               `json:"approved"`
	Risk     string             `json:"risk,omitempty"`
	Found    []*finding         `json:"found,omitempty"`
	ByFile   map[string]finding `json:"byFile,omitempty"`
	Raw      json.RawMessage    `json:"raw,omitempty"`
}

type auditFlow struct {
	workflow.Of[auditFlow]
	Auditor workflow.Role[auditFlow, audited] `role:"auditor"`
}

func TestMetaIsReadAsItWasValidated(t *testing.T) {
	auditor := workflow.Declare[auditFlow]("audit").Auditor
	for meta, want := range map[string]audited{
		`{"approved":false,"Approved":true}`:                     {},
		`{"APPROVED":false,"approved":true,"aPproved":"no"}`:     {Approved: true},
		`{"approved":false,"Risk":"high","ri\u017fk":"high"}`:    {},
		`{"found":[{"level":1.0,"Level":9},null]}`:               {Found: []*finding{{1}, nil}},
		`{"byFile":{"a":{"level":1,"LEVEL":9},"A":{"level":2}}}`: {ByFile: map[string]finding{"a": {1}, "A": {2}}},
		`{"byFile":{"a":{"level":9}},"byFile":{}}`:               {ByFile: map[string]finding{}},
		`{"raw":{"z":"<","Z":3.0}}`:                              {Raw: json.RawMessage(`{"z":"<","Z":3.0}`)},
	} {
		got, err := auditor.Meta(workflow.Message{Role: "auditor", Meta: json.RawMessage(meta)})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", meta, got, err)
		}
	}
}
