package schemas

// A Kind is one of the three ways to write a workflow.
type Kind string

// The kinds of workflow.
const (
	KindGo     Kind = "go"
	KindFile   Kind = "file"
	KindScript Kind = "script"
)

// Moderated reports whether a workflow of this kind has one step open at a time, which
// a moderator chooses from the last message. Any other makes its own calls, is told when
// one fails, and returns a value.
func (k Kind) Moderated() bool { return k != KindScript }

// A Dialect says whose rules a script follows, where Claude Code's and Pi's differ.
type Dialect string

// The dialects of a script.
const (
	DialectClaude Dialect = "claude"
	DialectPi     Dialect = "pi"
)

// Start is what never changes about a thread.
type Start struct {
	Workflow string `json:"workflow"`
	Kind     Kind   `json:"kind"`
	// Source pins the workflow file or script.
	Source Source `json:"source,omitempty,omitzero"`
	// Engine names the version of the JavaScript engine that a script began
	// on, since the engine's error texts can reach prompts.
	Engine string `json:"engine,omitempty"`
	// Dialect is set for a script, unless it began in log format 1, which had only Pi's.
	Dialect Dialect `json:"dialect,omitempty"`
	// SavedOnly keeps a script from calling another by its path.
	SavedOnly bool `json:"savedOnly,omitempty"`
	// Args is a script's args, or the inputs of any other workflow, as JSON text. Empty means none.
	Args Blob `json:"args,omitempty,omitzero"`
	// Cwd is the folder in which the thread was started.
	Cwd string `json:"cwd,omitempty"`
	// Workspace is set for a thread that has files of its own.
	Workspace *Workspace `json:"workspace,omitempty"`
	// Key is the idempotency key that the thread was started with.
	Key string `json:"key,omitempty"`
	// Parent is the thread that this one was forked from, and ParentRound how
	// many of its results were offered to this one.
	Parent      string `json:"parent,omitempty"`
	ParentRound int    `json:"parentRound,omitempty"`
	// Caller is set for a child thread.
	Caller *Caller `json:"caller,omitempty"`
	// Finally is the role that runs when the thread finishes, if its starter knows of one.
	Finally string `json:"finally,omitempty"`
	// Stubs answer for roles. Stubbed is set for such a thread, and for its children.
	Stubs   []Stub `json:"stubs,omitempty"`
	Stubbed bool   `json:"stubbed,omitempty"`
	// Backtest is set for a thread that a backtest makes and removes, and for its children.
	// Such a fork runs Only that role, and completes with the decision that follows.
	Backtest string `json:"backtest,omitempty"`
	Only     string `json:"only,omitempty"`
}

// A Source is the text of a workflow file or script.
type Source struct {
	// Path says where the text was read, for positions in errors.
	Path string `json:"path,omitempty"`
	Text Blob   `json:"text,omitempty,omitzero"`
	// Version is a hash of the text and of the files that it names. A registered workflow
	// has it too.
	Version string `json:"version,omitempty"`
	// Error, in place of Text, says why a script's workflow() call found none.
	Error string `json:"error,omitempty"`
}

// Limits bound a thread. Reaching one pauses the thread and loses nothing.
type Limits struct {
	// MaxRounds bounds the results of a moderated thread.
	MaxRounds int `json:"maxRounds,omitempty"`
	// MaxAgents bounds a script's agent() calls in all, and Concurrency those
	// that run at once.
	MaxAgents   int `json:"maxAgents,omitempty"`
	Concurrency int `json:"concurrency,omitempty"`
	// Budget bounds output tokens, and MaxCost the reported cost in US
	// dollars. Zero is no bound.
	Budget  int64   `json:"budget,omitempty"`
	MaxCost float64 `json:"maxCost,omitempty"`
	// Attempts and TimeoutMs govern each agent() call of a script.
	Attempts  int   `json:"attempts,omitempty"`
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
	// DeadlineMs is how long the thread has from the start or resume that gives it.
	// DeadlineAt is when that is over. Without one, it is worked out from DeadlineMs.
	DeadlineMs int64 `json:"deadlineMs,omitempty"`
	DeadlineAt int64 `json:"deadlineAt,omitempty"`
}

// A Route says where a thread's signals and results go. Both are subject
// tokens.
type Route struct {
	Queue string `json:"queue"`
	Inbox string `json:"inbox"`
}

// A Message is one link of a thread's chain.
type Message struct {
	Role    string `json:"role"`
	Content Blob   `json:"content,omitempty,omitzero"`
	// Meta is JSON text; empty stands for {}.
	Meta      Blob  `json:"meta,omitempty,omitzero"`
	Timestamp int64 `json:"timestamp"`
	// Failure is set for a failure that a route caught. Content is then the error.
	Failure Failure `json:"failure,omitempty"`
}

// A Decision is what a moderator answered in one round, and why.
type Decision struct {
	// To is a role or END. It is empty when Fail is set.
	To string `json:"to,omitempty"`
	// Fail ends the thread as failed, with this message.
	Fail string `json:"fail,omitempty"`
	// Route counts from 1 among the routes of the role that spoke; it is 0 for
	// a moderator function.
	Route int `json:"route,omitempty"`
	// Condition is the condition of that route, if it has one.
	Condition string `json:"condition,omitempty"`
	// Rejected lists the conditions that were tried first and did not hold.
	Rejected []string `json:"rejected,omitempty"`
	// Values is a JSON object of what those conditions read, by name, with
	// long values cut short.
	Values string `json:"values,omitempty"`
	// Graph comes with the first decision of a Go workflow, which has no
	// source to draw it from.
	Graph []Edge `json:"graph,omitempty"`
}

// An Edge is one route of a workflow, for drawing.
type Edge struct {
	From      string `json:"from"`
	To        string `json:"to,omitempty"`
	Fail      string `json:"fail,omitempty"`
	Condition string `json:"condition,omitempty"`
	// Catch is set for a route that is taken after a failure of that kind.
	Catch Failure `json:"catch,omitempty"`
	// Link is set for an edge that is no route.
	Link Link `json:"link,omitempty"`
	// Does says in a few words what To does, if it waits or is a group: "sleep 10m".
	Does string `json:"does,omitempty"`
}

// A Link is a way other than a route in which a role comes to run.
type Link string

// The links.
const (
	// LinkMember leads from an all to one of its members.
	LinkMember Link = "member"
	// LinkFinally leads from END to the role that runs whenever a thread finishes.
	LinkFinally Link = "finally"
)

// A Status says whether a thread is going on, and if not, how it stopped.
type Status string

// The statuses of a thread.
const (
	Running   Status = "running"
	Waiting   Status = "waiting" // for a person or an event
	Paused    Status = "paused"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Finished reports whether s is Completed, Failed or Cancelled.
func (s Status) Finished() bool { return s == Completed || s == Failed || s == Cancelled }

// A Reason says why a thread is paused, or that it has failed by damage.
type Reason string

// The reasons for a pause.
const (
	ReasonMaxRounds   Reason = "max_rounds"
	ReasonMaxAgents   Reason = "max_agents"
	ReasonBudget      Reason = "budget"
	ReasonQuota       Reason = "quota" // a provider's usage limit
	ReasonDeadline    Reason = "deadline"
	ReasonInterrupted Reason = "interrupted"
	// ReasonDamaged is that of a failed thread whose stored log is not whole.
	ReasonDamaged Reason = "damaged"
)

// A Stop says how a thread stopped.
type Stop struct {
	Status Status `json:"status"`
	Reason Reason `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	// Result is a completed script's return value as JSON text; empty means
	// undefined.
	Result Blob `json:"result,omitempty,omitzero"`
	// Output is the JSON object of a completed workflow that declares one.
	Output Blob `json:"output,omitempty,omitzero"`
	// Due, if it is not 0, is when a thread that waits or is paused goes on by itself.
	Due int64 `json:"due,omitempty"`
	// Rewind is only in log format 1, where a spent budget made a script's calls throw.
	// It comes with the ThreadStopping event of a script that did not catch that.
	Rewind *Rewind `json:"rewind,omitempty"`
}

// A Rewind takes back the budget refusal that a script died of. From then on a
// replay holds that call, and every later one, until the next ThreadResumed.
type Rewind struct {
	// Refusal counts from 1 among the refusals that the script has met.
	Refusal int `json:"refusal"`
	// Outputs is how many of the script's outputs came before that refusal.
	// Those recorded between there and this event are void.
	Outputs int `json:"outputs"`
	// Steps are the refused steps that are queued again.
	Steps []int `json:"steps,omitempty"`
}

// Kept is a call of a forked script's parent, whose result an equal call may use.
type Kept struct {
	// Key identifies the call by its role, prompt, schema, options and files.
	Key string `json:"key"`
	// Step and After are the parent's, and tell equal calls apart.
	Step  int `json:"step,omitempty"`
	After int `json:"after,omitempty"`
	// Missing says that the call has no result. The call that takes its place is run.
	Missing bool `json:"missing,omitempty"`
	// Conflict says that it has none because it lost a conflict, so it is run on the newest files.
	Conflict bool `json:"conflict,omitempty"`
	Content  Blob `json:"content,omitempty,omitzero"`
	Meta     Blob `json:"meta,omitempty,omitzero"`
	// Change is what the call did to the files, and Merged what a merge made of that.
	Change *Change `json:"change,omitempty"`
	Merged *Change `json:"merged,omitempty"`
}
