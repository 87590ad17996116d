package schemas

import (
	"regexp"
	"strings"
	"time"
)

// A RoleKind says who answers a call, as far as the workflow knows.
type RoleKind string

// The kinds of role. The roles of a Go workflow have none.
const (
	RoleRun   RoleKind = "run"
	RoleCheck RoleKind = "check"
	RoleAgent RoleKind = "agent"
	RoleHTTP  RoleKind = "http"
	// RoleHuman is never dispatched: its step waits for an answer.
	RoleHuman RoleKind = "human"
	// RoleRemote is served by a worker elsewhere, so it is signalled on the
	// workflow's queue even when the thread has a queue of its own.
	RoleRemote RoleKind = "remote"
	// RoleEvent waits for an event from outside, and RoleSleep for a time.
	RoleEvent RoleKind = "event"
	RoleSleep RoleKind = "sleep"
	// RoleAll runs its Members at once.
	RoleAll RoleKind = "all"
	// RoleWorkflow runs a child thread.
	RoleWorkflow RoleKind = "workflow"
)

// Dispatched reports whether a worker plays a role of this kind.
func (k RoleKind) Dispatched() bool {
	return k != RoleHuman && k != RoleEvent && k != RoleSleep && k != RoleAll && k != RoleWorkflow
}

// A Call is what a step asks of its role.
type Call struct {
	Role string   `json:"role"`
	Kind RoleKind `json:"kind,omitempty"`
	// Label and Phase place one of a script's calls in a view.
	Label string `json:"label,omitempty"`
	Phase string `json:"phase,omitempty"`
	// After is the step whose end led a script to make this call, or 0.
	After int `json:"after,omitempty"`
	// Files names the files that the step begins from. The default is the thread's newest.
	Files string `json:"files,omitempty"`
	// Prompt is the prompt of a script's call or of a file's role, or the question to a person.
	Prompt Blob `json:"prompt,omitempty,omitzero"`
	// Schema is the JSON Schema that the result's meta must fit.
	Schema Blob `json:"schema,omitempty,omitzero"`
	// Options is a JSON object: the other options of a script's call.
	Options Blob `json:"options,omitempty,omitzero"`
	// Runs is set for a role whose workflow file says what plays it.
	Runs Runs `json:"runs,omitempty"`
	// Sees, if set, leaves the role only the newest message of each of these roles. START is one.
	Sees []string `json:"sees,omitempty"`
	// Template says that Prompt is expanded for each step.
	Template bool `json:"template,omitempty"`
	// Reads names the roles whose newest meta and number of results the worker needs, to
	// fill in its own file. Values has those, as Facts in JSON, once the step is opened.
	Reads  []string `json:"reads,omitempty"`
	Values Blob     `json:"values,omitempty,omitzero"`

	// Each makes the step a group, with one member for each item of a list. The rest of
	// the call is what each member is asked.
	Each *Each `json:"each,omitempty"`
	// Members are the roles of an all.
	Members []string `json:"members,omitempty"`
	// Workflow is the key of the Pinned workflow that a child thread runs, and Inputs, as
	// JSON text, are its inputs or args. With no Prompt it gets its caller's. For any other
	// role, Inputs are set only if they stand in for the thread's.
	Workflow string `json:"workflow,omitempty"`
	Inputs   Blob   `json:"inputs,omitempty,omitzero"`
	// Event is the name of the event that the step waits for.
	Event   string `json:"event,omitempty"`
	SleepMs int64  `json:"sleepMs,omitempty"`

	// Group is the step that this one is a member of. Within an each, Item is JSON text,
	// and Index its place in the list.
	Group int  `json:"group,omitempty"`
	Item  Blob `json:"item,omitempty,omitzero"`
	Index int  `json:"index,omitempty"`
	// Replaces is the member whose place this one takes: one whose child thread's work lost a conflict.
	Replaces int `json:"replaces,omitempty"`
	// Finally marks the step that runs when the thread finishes.
	Finally bool `json:"finally,omitempty"`

	// Attempts is how often the role may fail; 0 means 1. TimeoutMs bounds each attempt
	// of a worker, and the whole of any other step.
	Attempts  int   `json:"attempts,omitempty"`
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
}

var zeroUnits = regexp.MustCompile(`([hm])(0m)?0s$`)

// Does returns the Does of an Edge that leads to the call's role. List is that of an each, if it can be shown.
func (c Call) Does(list string) string {
	var words []string
	if c.Each != nil {
		words = append(words, strings.TrimSpace("each "+list))
	}
	if what := c.Workflow + c.Event; c.Kind == RoleSleep {
		words = append(words, "sleep "+zeroUnits.ReplaceAllString((time.Duration(c.SleepMs)*time.Millisecond).String(), "$1"))
	} else if what != "" || c.Kind == RoleAll {
		words = append(words, strings.TrimSpace(string(c.Kind)+" "+what))
	}
	return strings.Join(words, ", ")
}

// An Outcome says how a dispatch ended, and so what the moderator does next.
type Outcome string

// The outcomes of a dispatch.
const (
	// OutcomeDone comes with a result. It is the empty string, so a minimal
	// worker need not know about outcomes.
	OutcomeDone Outcome = ""
	// OutcomeFailed uses one attempt.
	OutcomeFailed Outcome = "failed"
	// OutcomePermanent fails the step, whatever attempts it has left.
	OutcomePermanent Outcome = "permanent"
	// OutcomeInvalid is OutcomePermanent for a call whose own options are wrong, such
	// as an unknown agent type. In Claude Code's dialect the script's call throws.
	OutcomeInvalid Outcome = "invalid"
	// OutcomeBusy is a passing rate limit or overload. It uses no attempt; the
	// step goes again after a back-off.
	OutcomeBusy Outcome = "busy"
	// OutcomeQuota is a usage limit. It uses no attempt and pauses the thread.
	OutcomeQuota Outcome = "quota"
	// OutcomeMisconfigured is a fault that only a person can mend, such as a
	// wrong key or a missing program. It uses no attempt and fails the thread,
	// which can be resumed at this step.
	OutcomeMisconfigured Outcome = "misconfigured"
	// OutcomeLost says that the dispatch's worker died. It uses no attempt.
	OutcomeLost Outcome = "lost"
	// OutcomeStopped says that the worker was told to stop. It uses no attempt.
	OutcomeStopped Outcome = "stopped"
)

// UsesAttempt reports whether the outcome counts against a step's attempts.
func (o Outcome) UsesAttempt() bool {
	return o == OutcomeFailed || o == OutcomePermanent || o == OutcomeInvalid
}

// Usage is what a role consumed.
type Usage struct {
	InputTokens  int64   `json:"inputTokens"`
	OutputTokens int64   `json:"outputTokens"`
	CostUSD      float64 `json:"costUsd"`
}

// IsZero reports whether nothing was consumed.
func (u Usage) IsZero() bool { return u == Usage{} }

// Plus returns the sum of u and other.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.InputTokens + other.InputTokens, u.OutputTokens + other.OutputTokens, u.CostUSD + other.CostUSD}
}

// An Attempt is a worker's account of one dispatch.
type Attempt struct {
	Outcome Outcome `json:"outcome,omitempty"`
	Error   string  `json:"error,omitempty"`
	// Failure tells a timeout or a conflict from any other failed attempt.
	Failure Failure `json:"failure,omitempty"`
	// RetryAfterMs is the least wait that a busy provider asked for, or the wait until a quota is reset.
	RetryAfterMs int64  `json:"retryAfterMs,omitempty"`
	Worker       string `json:"worker,omitempty"`
	StartedAt    int64  `json:"startedAt,omitempty"`
	EndedAt      int64  `json:"endedAt,omitempty"`
	Usage        Usage  `json:"usage,omitempty,omitzero"`
	// Output is the end of the role's live output.
	Output string `json:"output,omitempty"`
	// Logs are lines for the thread's log, such as a tool that was denied.
	Logs []string `json:"logs,omitempty"`
	// Branch names the git branch that holds the work of an isolated call.
	Branch string `json:"branch,omitempty"`
	// Change is what the role did to the thread's files. In the log it is only on an
	// attempt that gave no result.
	Change *Change `json:"change,omitempty"`
	// StillRunning says that the role could not be stopped, so one more report may follow.
	StillRunning bool `json:"stillRunning,omitempty"`
	// Unpriced names a model that used tokens whose cost is not known. A thread with
	// a cost limit pauses on it.
	Unpriced string `json:"unpriced,omitempty"`
	// Draft is work that was paid for but is not yet a result, such as an answer that
	// must still be fitted to its schema. The step's next dispatch is given it.
	Draft Blob `json:"draft,omitempty,omitzero"`
	// WorkDone says that the next dispatch goes on from Change, as well as from Draft.
	WorkDone bool `json:"workDone,omitempty"`
	// Agent is the spec of the agent that played the role.
	Agent string `json:"agent,omitempty"`
	// Fallback says that the role's next agent should answer. The moderator clears it
	// while this one is given more time.
	Fallback bool `json:"fallback,omitempty"`
	// Session, with a result, is given to the role's next dispatch.
	Session *Session `json:"session,omitempty"`
	// Transcript holds every Entry as JSON Lines, in stored parts that are each compressed
	// with gzip. It is empty if Output holds all that there was.
	Transcript []Blob `json:"transcript,omitempty"`

	// The moderator sets the rest.

	// Estimate stands in for output tokens in a budget when none were reported.
	Estimate int64 `json:"estimate,omitempty"`
	// RefusedContent and RefusedMeta keep a result that was not accepted.
	RefusedContent Blob `json:"refusedContent,omitempty,omitzero"`
	RefusedMeta    Blob `json:"refusedMeta,omitempty,omitzero"`
}

// A Session is an agent's own conversation, with which its role may go on.
type Session struct {
	// ID means something only to the workers of that role.
	ID string `json:"id"`
	// The agent has had the messages up to number Round, and so many Notes.
	Round int `json:"round,omitempty"`
	Notes int `json:"notes,omitempty"`
}

// Spent is what the attempt takes from a budget.
func (a *Attempt) Spent() int64 { return a.Usage.OutputTokens + a.Estimate }
