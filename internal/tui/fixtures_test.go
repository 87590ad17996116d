package tui

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

func TestMain(m *testing.M) {
	_ = os.Setenv("TZ", "UTC") // To set time.Local would race with a timer that the NATS server's package starts.
	m.Run()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != string(want) {
		t.Errorf("not as in %s (%v); if this is right, run with -update:\n%s", path, err, got)
	}
}

const (
	id    = "01K5ABCDEFGHJKMNPQRSTVWXYZ"
	began = 1_700_000_000_000
)

var someUsage = schemas.Usage{InputTokens: 1200, OutputTokens: 300, CostUSD: 0.04}

func step(number int, label string, status client.StepStatus) client.Step {
	st := client.Step{Number: number, Role: "agent", Label: label, Status: status, OpenedAt: began}
	if status != client.StepQueued && status != client.StepWaiting {
		st.Attempts, st.StartedAt = 1, began+int64(number)
	}
	if ended(status) {
		st.EndedAt = st.StartedAt + 2500
	}
	if status == client.StepDone {
		st.Usage, st.Message = someUsage, number
	}
	return st
}

// review is a moderated thread whose last round is running.
func review(rounds int) *client.Thread {
	t := &client.Thread{
		Summary: client.Summary{
			ID: id, Workflow: "review", Kind: schemas.KindFile, Status: schemas.Running, Round: rounds - 1, MaxRounds: 50,
			CreatedAt: began, UpdatedAt: began + 9000, Usage: someUsage,
		},
		Limits:    client.Limits{MaxRounds: 50},
		Messages:  []workflow.Message{{Role: schemas.START, Content: "add a flag"}},
		Decisions: []client.Decision{{From: schemas.START, Decision: schemas.Decision{To: "coder", Route: 1}}},
	}
	for n := 1; n <= rounds; n++ {
		st, meta, d := step(n, "", client.StepDone), `{}`, schemas.Decision{To: "tests", Route: 1}
		if st.Role = "coder"; n%2 == 0 {
			st.Role, meta = "tests", `{"ok":false}`
			d = schemas.Decision{To: "coder", Route: 2, Rejected: []string{"meta.ok"}, Values: `{"meta.ok":false}`}
		}
		if n == rounds {
			st.Status, st.Message, st.EndedAt, st.Usage, st.Output = client.StepRunning, 0, 0, schemas.Usage{}, "reading\n\n\x1b[31mediting\x1b[0m\tmain.go\n10%\r90%"
		} else {
			t.Messages = append(t.Messages, workflow.Message{Role: st.Role, Content: "said " + st.Role, Meta: json.RawMessage(meta)})
			t.Decisions = append(t.Decisions, client.Decision{Round: n, From: st.Role, Decision: d})
		}
		t.Steps = append(t.Steps, st)
	}
	return t
}

// audit is a script halfway through a phase of so many agents.
func audit(agents int) *client.Thread {
	t := &client.Thread{
		Summary: client.Summary{
			ID: id, Workflow: "inspect_project", Kind: schemas.KindScript, Status: schemas.Running, Phases: []string{"Scan", "分析"},
			CreatedAt: began, UpdatedAt: began + 9000, Usage: someUsage,
		},
		Limits: client.Limits{MaxAgents: 1000, Concurrency: 8},
		Steps:  []client.Step{step(1, "repo inventory", client.StepDone)},
		Logs:   []string{"found the modules"},
	}
	t.Steps[0].Phase = "Scan"
	for i := range agents {
		status := client.StepQueued
		switch {
		case i == 7:
			status = client.StepFailed
		case i < agents/2:
			status = client.StepDone
		case i < agents/2+4:
			status = client.StepRunning
		}
		st := step(i+2, fmt.Sprintf("模块 🚀 %d", i), status)
		st.Phase, st.Error, st.Output = "分析", when(i == 7, "exit code 1:\nboom"), when(status == client.StepRunning, "one\ntwo\n")
		t.Steps = append(t.Steps, st)
	}
	return t
}
