package thread_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// A simWorkflow has roles whose results depend on all that they are given, so
// that one which is lost, repeated or misplaced changes those after it.
type simWorkflow interface {
	kind() schemas.Kind
	decider(recorded []schemas.Event) thread.Decider
	play(role, prompt string, chain []string) (content, meta string)
	// plainRun returns the chain without the use of the state machine.
	plainRun() []string
}

const firstLink = schemas.START + " go"

func linkOf(m *schemas.Message) string { return m.Role + " " + m.Content.Text }

func chainOf(events []schemas.Event) (chain []string) {
	for _, e := range events {
		if e.Message != nil {
			chain = append(chain, linkOf(e.Message))
		}
	}
	return chain
}

func callsOf(events []schemas.Event) map[int]*schemas.Call {
	calls := map[int]*schemas.Call{}
	for _, e := range events {
		if e.Call != nil {
			calls[e.Step] = e.Call
		}
	}
	return calls
}

func digest(parts ...string) string { return schemas.Inline(strings.Join(parts, "\n")).Hash()[:8] }

// review goes round every kind of role three times.
type review struct{}

func (review) kind() schemas.Kind                     { return schemas.KindGo }
func (review) decider([]schemas.Event) thread.Decider { return thread.Moderated(obedient{}) }

func (review) play(role, _ string, chain []string) (content, meta string) {
	to := map[string]string{"coder": "far", "far": "reviewer", "reviewer": "owner", "owner": "coder"}[role]
	if len(chain) == 12 {
		to = schemas.END
	}
	return digest(chain...), fmt.Sprintf(`{"ok":true,"to":%q}`, to)
}

func (w review) plainRun() []string {
	chain := []string{firstLink}
	for role := "coder"; role != schemas.END; {
		content, meta := w.play(role, "", chain)
		chain = append(chain, role+" "+content)
		decision, _ := obedient{}.Decide(&schemas.Facts{Role: role, Meta: json.RawMessage(meta)})
		role = decision.To
	}
	return chain
}

// fanOut stands in for a script. It takes items through stages side by side,
// makes a call again if it gave null, then sleeps, and then asks a person.
type fanOut struct{}

const items, stages = 4, 3

func (fanOut) kind() schemas.Kind { return schemas.KindScript }

func (fanOut) play(_, prompt string, _ []string) (content, meta string) { return digest(prompt), "" }

func (fanOut) plainRun() []string {
	chain, all := []string{firstLink}, ""
	for item := range items {
		value := fmt.Sprint(item)
		for range stages {
			value = digest(value)
			chain = append(chain, schemas.AgentRole+" "+value)
		}
		all += value
	}
	return append(chain, schemas.PersonRole+" "+digest(all))
}

// fanOutVM is what the script knows after a replay of its log.
type fanOutVM struct {
	results map[string]string // by prompt
	open    map[string]bool
	slept   bool
}

func (fanOut) decider(recorded []schemas.Event) thread.Decider {
	vm := &fanOutVM{results: map[string]string{}, open: map[string]bool{}}
	calls := callsOf(recorded)
	for _, e := range recorded {
		switch e.Type {
		case schemas.StepOpened:
			vm.open[e.Call.Prompt.Text] = true
		case schemas.StepFinished:
			vm.results[calls[e.Step].Prompt.Text] = e.Message.Content.Text
		case schemas.StepFailed, schemas.StepCancelled:
			delete(vm.open, calls[e.Step].Prompt.Text)
		case schemas.TimerFired:
			vm.slept = true
		}
	}
	return vm
}

func (vm *fanOutVM) Decide(tx *thread.Tx) error {
	if len(tx.Events()) > 0 {
		return fmt.Errorf("a script was asked about events that are not recorded: %v", showChange(tx))
	}
	all, done := "", true
	for item := range items {
		value := fmt.Sprint(item)
		for stage := 0; stage < stages && value != ""; stage++ {
			value = vm.await(tx, agentCall(value))
		}
		all, done = all+value, done && value != ""
	}
	switch {
	case !done:
	case !vm.slept && tx.Timers() == 0:
		tx.SetTimer(1, 2000)
	case vm.slept && vm.await(tx, personCall(all)) != "":
		tx.Stop(schemas.Stop{Status: schemas.Completed})
	}
	return nil
}

// await returns a call's result, or "" while there is none.
func (vm *fanOutVM) await(tx *thread.Tx, call schemas.Call) string {
	if !vm.open[call.Prompt.Text] && !tx.Open(call) {
		tx.Drain(schemas.Stop{Status: schemas.Paused, Reason: schemas.ReasonMaxAgents})
	}
	return vm.results[call.Prompt.Text]
}
