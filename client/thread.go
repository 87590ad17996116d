package client

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// A Summary is a thread as a list shows it. Times here and below are in
// milliseconds since the Unix epoch.
type Summary struct {
	ID       string         `json:"id"`
	Workflow string         `json:"workflow"`
	Kind     schemas.Kind   `json:"kind"`
	Status   schemas.Status `json:"status"`
	// Reason says why the thread is paused.
	Reason schemas.Reason `json:"reason"`
	Error  string         `json:"error"`
	// ResumeAt is when the quota that the thread is paused for is reset, if that is known.
	ResumeAt int64 `json:"resumeAt,omitempty"`
	// Round counts the results so far.
	Round     int            `json:"round"`
	MaxRounds int            `json:"maxRounds"`
	Phases    []string       `json:"phases"`
	Usage     workflow.Usage `json:"usage"`
	// Questions are the steps that wait for a person. The thread may run meanwhile.
	Questions []int `json:"questions,omitempty"`
	// Parent is the thread that this one was forked from.
	Parent string `json:"parent,omitempty"`
	// CalledBy is the thread that this one is a child of.
	CalledBy  string `json:"calledBy,omitempty"`
	CreatedAt int64  `json:"createdAt"`
	UpdatedAt int64  `json:"updatedAt"`
	// By started or forked the thread; see Act.
	By string `json:"by,omitempty"`
	// Stubbed says that stubs answer for some of its roles, or of its caller's.
	Stubbed bool `json:"stubbed,omitempty"`
	// Excerpt, in the answer to a search, is the text around a word that was found.
	Excerpt string `json:"excerpt,omitempty"`
	// Route says which process or services run the thread.
	Route schemas.Route `json:"-"`

	first uint64
}

// Cursor returns a Filter's Before for the threads after this one. Unlike the ID, it
// also serves once the thread has been deleted.
func (s Summary) Cursor() string { return strconv.FormatUint(s.first, 10) }

// summarize shows a thread whose log says that it is running as interrupted,
// unless something is there to run it.
func summarize(sum *thread.Summary, running bool) Summary {
	s := Summary{
		ID: sum.ID, Workflow: sum.Workflow, Kind: sum.Kind, Status: sum.Status, Reason: sum.Reason, Error: sum.Error,
		Round: sum.Round, MaxRounds: sum.Limits.MaxRounds, Phases: append([]string{}, sum.Phases...), Usage: sum.Usage,
		Parent: sum.Parent, CalledBy: sum.CalledBy, CreatedAt: sum.Created, UpdatedAt: sum.Updated, Route: sum.Route,
		first: sum.First,
	}
	s.By, s.Stubbed = sum.By, sum.Stubbed
	if s.Status == schemas.Paused {
		s.ResumeAt = sum.WakeAt
	}
	if !s.Status.Finished() {
		s.Questions = slices.Clone(sum.Questions)
	}
	if s.Status == schemas.Running && !running {
		s.Status, s.Reason = schemas.Paused, schemas.ReasonInterrupted
	}
	return s
}

// A Thread is all that a thread has come to.
type Thread struct {
	Summary
	// Inputs are those of a workflow that declares any, and Output that of one that has completed.
	Inputs json.RawMessage `json:"inputs,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`

	Result   Result             `json:"result"`
	Messages []workflow.Message `json:"messages"`
	Steps    []Step             `json:"steps"`
	Logs     []string           `json:"logs"`
	Notes    []Note             `json:"notes,omitempty"`
	// Decisions are a moderator's answers, in order.
	Decisions []Decision `json:"decisions,omitempty"`
	// Version is that of the pinned files; see WorkflowVersion.
	Version string `json:"version,omitempty"`
	// Acts say who started the thread, and who did what to it since.
	Acts []Act `json:"acts,omitempty"`
	// Hints say why a running thread does not move, such as that no worker
	// serves a role.
	Hints  []string `json:"hints,omitempty"`
	Limits Limits   `json:"limits"`
	// Workspace says that the thread has files of its own.
	Workspace bool `json:"workspace,omitempty"`
	// Ending is the status that the thread will have once its children have stopped and its
	// finally role has run.
	Ending schemas.Status `json:"ending,omitempty"`
	// WaitingChildren are, for a thread that waits, the first of its descendants that wait
	// for a person or an event.
	WaitingChildren []*Thread `json:"-"`
	// Start has the pinned workflow, and the rest that never changes.
	Start *schemas.Start `json:"-"`
}

// Waits yields the steps that wait for a person or an event, each with its thread: this one,
// or one of its WaitingChildren.
func (t *Thread) Waits(yield func(*Thread, *Step) bool) {
	for _, owner := range append([]*Thread{t}, t.WaitingChildren...) {
		for i := range owner.Steps {
			if step := &owner.Steps[i]; (step.Asks() || step.AwaitsEvent()) && !yield(owner, step) {
				return
			}
		}
	}
}

// A Result is what a thread gives back.
type Result struct {
	// Text is the last message's content. For a script it is the return value if
	// that is a string, and otherwise that value as JSON.
	Text string
	// JSON is a script's return value, null until there is one. It is nil for a
	// moderated thread.
	JSON json.RawMessage
}

func (r Result) String() string { return r.Text }

// MarshalJSON writes a script's value, or else the text.
func (r Result) MarshalJSON() ([]byte, error) {
	if r.JSON != nil {
		return r.JSON, nil
	}
	return json.RawMessage(text.JSON(r.Text)), nil
}

// UnmarshalJSON reads any JSON value.
func (r *Result) UnmarshalJSON(data []byte) error {
	*r = Result{Text: string(data), JSON: bytes.Clone(data)}
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &r.Text)
	}
	return nil
}

// A Decision is what the moderator answered after a message, and why.
type Decision struct {
	// Round is how many results there were, and From who had just spoken.
	Round int    `json:"round"`
	From  string `json:"from"`
	// Caught is the kind of failure that the route caught, if From had failed.
	Caught schemas.Failure `json:"caught,omitempty"`
	schemas.Decision
}

// A StepStatus says where a step stands.
type StepStatus string

// The statuses of a step.
const (
	StepQueued  StepStatus = "queued"
	StepRunning StepStatus = "running" // a worker says that it holds it
	StepWaiting StepStatus = "waiting" // for a person, an event or a time, or for members or a child that do
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
	StepSkipped StepStatus = "skipped"
)

// A Step is one call of one role.
type Step struct {
	Number int        `json:"step"`
	Role   string     `json:"role"`
	Label  string     `json:"label"`
	Phase  string     `json:"phase"`
	Status StepStatus `json:"status"`
	// Attempts counts the attempts begun. It is 0 for a result that a fork kept.
	Attempts int `json:"attempts"`
	// Deaths counts the workers that were taken for dead on the step. A death uses no attempt.
	Deaths int `json:"deaths,omitempty"`
	// Error says why the latest attempt gave no result.
	Error string `json:"error"`
	// Prompt and Schema are what a waiting step asks.
	Prompt *string         `json:"prompt,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`

	// Kind is that of the role, or KindEach. The roles of a Go workflow may have none.
	Kind schemas.RoleKind `json:"kind,omitempty"`
	// Group is the step that this one is a member of. Within an each, Index is its item's.
	Group int  `json:"group,omitempty"`
	Index *int `json:"index,omitempty"`
	// Count is how many members a group has. They become steps as there is room for them.
	Count int `json:"count,omitempty"`
	// Child is the thread that serves the step, and Event the name that it waits for.
	Child string `json:"child,omitempty"`
	Event string `json:"event,omitempty"`
	// Doing names a role that is running in the child.
	Doing string `json:"doing,omitempty"`
	// Due is when a step that no worker plays times out, or ends its sleep.
	Due int64 `json:"due,omitempty"`
	// Stub says that a stub answers in the role's place.
	Stub bool `json:"stub,omitempty"`
	// Finally marks the step that runs when the thread finishes.
	Finally bool `json:"finally,omitempty"`

	// Message is the index of the step's result in the thread's Messages, or 0.
	Message int `json:"message,omitempty"`
	// Agent, Worker, StartedAt and EndedAt are those of the latest attempt.
	Agent     string `json:"agent,omitempty"`
	Worker    string `json:"worker,omitempty"`
	OpenedAt  int64  `json:"openedAt"`
	StartedAt int64  `json:"startedAt,omitempty"`
	EndedAt   int64  `json:"endedAt,omitempty"`
	// By answered the step, sent its event or cancelled it; see Act.
	By string `json:"by,omitempty"`
	// RetryAt is when a step that is backing off goes again.
	RetryAt int64 `json:"retryAt,omitempty"`
	// Pool is set while the step waits for that pool.
	Pool string `json:"pool,omitempty"`
	// Usage is that of all attempts. A group's is that of its members.
	Usage workflow.Usage `json:"usage,omitzero"`
	// Branch names the git branch that holds the work of an isolated call.
	Branch string `json:"branch,omitempty"`
	// Changes is set if the step changed files of the thread's workspace. Merging says
	// that it has its result, and waits for those to be merged with another step's.
	Changes *Changes `json:"changes,omitempty"`
	Merging bool     `json:"merging,omitempty"`
	// Output is the end of a running role's live output.
	Output string `json:"output,omitempty"`
}

// KindEach is the Kind of a step that runs its role for each item of a list.
const KindEach schemas.RoleKind = "each"

// Asks reports whether the step waits for a person's answer.
func (s *Step) Asks() bool {
	return s.Status == StepWaiting && (s.Kind == schemas.RoleHuman || s.Kind == "")
}

// AwaitsEvent reports whether the step waits for an event.
func (s *Step) AwaitsEvent() bool { return s.Status == StepWaiting && s.Kind == schemas.RoleEvent }

// IsGroup reports whether the step is an all or an each.
func (s *Step) IsGroup() bool { return s.Kind == KindEach || s.Kind == schemas.RoleAll }

// A StepDetail is a step with all that it was given and all that became of it.
type StepDetail struct {
	Step
	// Round is what the moderator saw when it chose the role, and Decision why it did.
	Round    int             `json:"round"`
	Decision *Decision       `json:"decision,omitempty"`
	Options  json.RawMessage `json:"options,omitempty"`
	// Item is the step's within an each, and Inputs are its child's.
	Item   json.RawMessage `json:"item,omitempty"`
	Inputs json.RawMessage `json:"inputs,omitempty"`
	// Members are the steps of a group.
	Members []Step `json:"members,omitempty"`
	// History has an entry for each dispatch that has ended, with any result that
	// was refused.
	History []schemas.Attempt `json:"history"`
	Result  *workflow.Message `json:"result,omitempty"`
}
