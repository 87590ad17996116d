package schemas

// The limits of one dispatch's transcript.
const (
	// MaxTranscript bounds its size in bytes, before compression.
	MaxTranscript = 64 << 20
	// MaxTranscriptParts bounds the Blobs that it is stored in.
	MaxTranscriptParts = 512
)

// An EntryType says what a role said or did, and so which fields of an Entry are set.
type EntryType string

// The entries of a transcript, each with the fields that it sets.
const (
	// EntryPrompt is what an agent or a model was sent. Name is the agent; Text.
	EntryPrompt EntryType = "prompt"
	// EntryText and EntryReasoning are what a model said and thought. Text.
	EntryText      EntryType = "text"
	EntryReasoning EntryType = "reasoning"
	// EntryModelCall is one reply of a model, once it has ended. Name is the model;
	// StartedAt, Usage, Failed.
	EntryModelCall EntryType = "model_call"
	// EntryToolCall begins a call of a tool. ID, Name; Text is its arguments.
	EntryToolCall EntryType = "tool_call"
	// EntryToolResult ends the call with the same ID. Text, Failed.
	EntryToolResult EntryType = "tool_result"
	// EntryOutput is a piece of what a program wrote. Text.
	EntryOutput EntryType = "output"
	// EntryNotice is a remark by Rondo or by the agent's program, such as of a retry. Text.
	EntryNotice EntryType = "notice"
)

// An Entry is one thing that a role said or did. A transcript is JSON Lines of these.
type Entry struct {
	Type EntryType `json:"type"`
	// Time and StartedAt are by the worker's clock.
	Time      int64  `json:"time"`
	StartedAt int64  `json:"startedAt,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Text      string `json:"text,omitempty"`
	Failed    bool   `json:"failed,omitempty"`
	Usage     Usage  `json:"usage,omitzero"`
}
