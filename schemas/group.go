package schemas

// Limits of groups, child threads and events.
const (
	// MaxItems bounds the list of an each.
	MaxItems = 10_000
	// MaxNesting bounds a line of threads that call one another, not counting the first.
	MaxNesting = 32
	// MaxKeptEvents bounds the events that a thread has been sent and has not yet taken.
	MaxKeptEvents = 1000
)

// Each says how a role is run for the items of a list.
type Each struct {
	// Concurrency is how many items run at once; 0 means 8.
	Concurrency int `json:"concurrency,omitempty"`
	// Tolerate is how many items may fail.
	Tolerate int `json:"tolerate,omitempty"`
	// Count and Items, a JSON array, are set once the step is opened.
	Count int  `json:"count,omitempty"`
	Items Blob `json:"items,omitempty,omitzero"`
}

// Pinned is a workflow that a thread, or one of its children, may start as a child.
type Pinned struct {
	// Key is what a Call's Workflow names it by. It means the same in every descendant.
	Key string `json:"key"`
	// Start has the workflow's name, kind and source, and a script's engine and dialect.
	Start Start `json:"start"`
	// Mended are the calls that stand in for those of its file, as after a ThreadRepinned event.
	Mended []Call `json:"mended,omitempty"`
}

// A Caller is the step that a child thread serves.
type Caller struct {
	Thread string `json:"thread"`
	Step   int    `json:"step"`
	// Root is the thread at the top of the line of callers, and Depth 1 for a child of it.
	Root  string `json:"root"`
	Depth int    `json:"depth"`
}

// A Grant is what a caller last told its child.
type Grant struct {
	// Epoch counts the caller's resumes, and its starts of children.
	Epoch int `json:"epoch"`
	// Inbox is the caller's.
	Inbox string `json:"inbox"`
	// Pins counts the caller's WorkflowPinned events that the child has been brought in line with.
	Pins int `json:"pins,omitempty"`
	// Counted is how much of the child's spending the caller has recorded. Under a budget or
	// a cost limit, a child that has spent more starts no role.
	Counted Spending `json:"counted,omitempty,omitzero"`
	// Exhausted says that the shared budget or cost limit is reached.
	Exhausted bool `json:"exhausted,omitempty"`
}

// Spending is what a thread and its children have consumed.
type Spending struct {
	Usage Usage `json:"usage,omitempty,omitzero"`
	// Budget is what that takes from a budget, which includes estimates.
	Budget int64 `json:"budget,omitempty"`
}

// Child is what a caller has seen of its child.
type Child struct {
	// Spending is the child's so far, and Added what is new in it.
	Spending Spending `json:"spending,omitempty,omitzero"`
	Added    Usage    `json:"added,omitempty,omitzero"`
	// Stop is set unless the child is running.
	Stop *Stop `json:"stop,omitempty"`
}

// Sent is an event from outside, for a role that waits for its name.
type Sent struct {
	Name string `json:"name"`
	// Key makes a second event with the same key do nothing.
	Key     string `json:"key,omitempty"`
	Content Blob   `json:"content,omitempty,omitzero"`
	Meta    Blob   `json:"meta,omitempty,omitzero"`
}
