package schemas

// A Signal asks a worker to run one dispatch of a step.
type Signal struct {
	V        int    `json:"v"`
	Thread   string `json:"thread"`
	Workflow string `json:"workflow"`
	Role     string `json:"role"`
	Step     int    `json:"step"`
	Dispatch int    `json:"dispatch"`
	// Attempt counts from 1.
	Attempt int `json:"attempt"`
	// Round is what the moderator saw when it chose this role.
	Round     int `json:"round"`
	MaxRounds int `json:"maxRounds"`
	// Reply is the subject for the Result.
	Reply string `json:"reply"`
	// Seq is a place in the thread's log at which the dispatch was open and the
	// chain was whole.
	Seq uint64 `json:"seq"`
	// Last is the newest message: number Round of the chain, counting from 0.
	// A script's call has no chain, and so no Last.
	Last *Message `json:"last,omitempty"`

	Prompt    Blob   `json:"prompt,omitempty,omitzero"`
	Schema    Blob   `json:"schema,omitempty,omitzero"`
	Options   Blob   `json:"options,omitempty,omitzero"`
	LastError string `json:"lastError,omitempty"`
	TimeoutMs int64  `json:"timeoutMs,omitempty"`
	// Interrupted says why an earlier dispatch of the step was cut short. It may have
	// left part of its work behind.
	Interrupted string `json:"interrupted,omitempty"`
	// Draft is that of the step's latest Attempt that had one.
	Draft Blob `json:"draft,omitempty,omitzero"`
	// CostLimited says that the thread has a limit on its cost.
	CostLimited bool `json:"costLimited,omitempty"`
	// ResumedAt is when the thread was last resumed on request. That lifts an earlier
	// hold on the role's pool.
	ResumedAt int64 `json:"resumedAt,omitempty"`
	// Traceparent names this dispatch's span, as in W3C Trace Context, if traces are on.
	Traceparent string `json:"traceparent,omitempty"`
	// Inputs are the thread's, as JSON text. Item, Index and Values are those of the step's Call.
	Inputs Blob `json:"inputs,omitempty,omitzero"`
	Item   Blob `json:"item,omitempty,omitzero"`
	Index  int  `json:"index,omitempty"`
	Values Blob `json:"values,omitempty,omitzero"`
	// Runs and Sees are those of the step's Call.
	Runs Runs     `json:"runs,omitempty"`
	Sees []string `json:"sees,omitempty"`
	// Notes are all that people have told the thread, oldest first.
	Notes []string `json:"notes,omitempty"`
	// Fallback counts the role's agents that could not answer this step.
	Fallback int `json:"fallback,omitempty"`
	// Session came with the role's last result, and no dispatch has used it since.
	Session *Session `json:"session,omitempty"`
	// Files is set if the thread has a workspace.
	Files *StepFiles `json:"files,omitempty"`
}

// A Result is a worker's answer to a Signal: the RoleResult, if there is one,
// and an account of the attempt. Its subject names the thread and the dispatch.
type Result struct {
	V       int  `json:"v"`
	Content Blob `json:"content,omitempty,omitzero"`
	// Meta is JSON text; empty stands for {}.
	Meta    Blob    `json:"meta,omitempty,omitzero"`
	Attempt Attempt `json:"attempt,omitempty,omitzero"`
	// Base answers a signal whose thread has no first files yet.
	Base *Base `json:"base,omitempty"`
	// Merged says that the worker did the merge that its signal asked for. The Change of
	// Attempt is then the merged one, or nil if the files had all of it already.
	Merged bool `json:"merged,omitempty"`
}

// A Receipt tells a worker that it need not hold some results any longer.
type Receipt struct {
	V          int    `json:"v"`
	Thread     string `json:"thread"`
	Dispatches []int  `json:"dispatches"`
}

// A Holder is a worker's claim on a dispatch, and its answer to the question who holds it.
type Holder struct {
	V         int    `json:"v"`
	Worker    string `json:"worker"`
	StartedAt int64  `json:"startedAt,omitempty"`
	// RanMs is how long the worker has held the dispatch.
	RanMs int64 `json:"ranMs,omitempty"`
	// Pool says that the worker has not claimed the dispatch, which waits for that pool.
	Pool string `json:"pool,omitempty"`
	// Output is the end of the role's live output so far.
	Output string `json:"output,omitempty"`
	// Transcript is given only to a question that is not empty. It is as in an Attempt, but
	// its last part is the plain text that is not stored yet.
	Transcript []Blob `json:"transcript,omitempty"`
}

// A Presence is a worker's or moderator's answer to a roll call.
type Presence struct {
	V int `json:"v"`
	// ID is the name that the process gives in an Attempt or a Holder.
	ID string `json:"id"`
	// Inbox is set by a moderator.
	Inbox string `json:"inbox,omitempty"`
	// Unsent is set by a moderator: by "QUEUE.ROLE", the signals that wait for their turn.
	Unsent map[string]Unsent `json:"unsent,omitempty"`
	// Queue and the rest are set by a worker. Busy counts the steps in hand.
	Queue       string   `json:"queue,omitempty"`
	Roles       []string `json:"roles,omitempty"`
	Concurrency int      `json:"concurrency,omitempty"`
	Busy        int      `json:"busy,omitempty"`
	// Running counts the steps in hand by role.
	Running map[string]int `json:"running,omitempty"`
	// Pools counts them by pool.
	Pools map[string]int `json:"pools,omitempty"`
	// Runs has, by role, what the worker's own workflow file says.
	Runs map[string]Runs `json:"runs,omitempty"`
	// NoWorkspace says that the worker leaves the steps that need a thread's own files.
	NoWorkspace bool `json:"noWorkspace,omitempty"`
}

// Unsent counts the signals of one role that a moderator has yet to publish.
type Unsent struct {
	Count int `json:"count"`
	// OldestMs is how long the first of them has waited.
	OldestMs int64 `json:"oldestMs"`
}
