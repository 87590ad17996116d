package mcp

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

func TestProgressIsBoundedAndNeverSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []string
		p := startProgress(func(params *sdk.ProgressNotificationParams) {
			sent = append(sent, params.Message)
		})
		th := &client.Thread{Summary: client.Summary{ID: "T", Workflow: "audit", Status: schemas.Running}}
		for i := range 1000 {
			th.Steps = append(th.Steps, client.Step{Number: i + 1, Label: fmt.Sprint(i + 1), Status: client.StepRunning})
		}
		p.update(th)
		time.Sleep(2*heartbeat + time.Second)
		p.close()
		time.Sleep(2 * heartbeat)

		want := []string{"step 1000 (1000) began", "audit · 1000 running", "audit · 1000 running"}
		if len(sent) > burst+5 || sent[0] != "thread T (audit)" || !slices.Equal(sent[len(sent)-3:], want) {
			t.Fatalf("sent %q", sent)
		}
	})
}
