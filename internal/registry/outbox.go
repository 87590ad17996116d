package registry

import (
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// An Outbox has the notices that one Target has not taken yet. They are in one entry with
// the place in the log that they come from, so no notice is entered twice or passed over.
type Outbox struct {
	// Through is how far the log has been searched.
	Through uint64   `json:"through"`
	Pending []Notice `json:"pending,omitempty"`
	// Error says why the last try failed, until one succeeds.
	Error  string `json:"error,omitempty"`
	SentAt int64  `json:"sentAt,omitempty"`
}

// A Notice tells of one record of a thread.
type Notice struct {
	Thread string         `json:"thread"`
	Seq    uint64         `json:"seq"`
	Status schemas.Status `json:"status"`
	Reason string         `json:"reason,omitempty"`
	// Asker is the thread that asks a person, if one does: Thread, or a child of it.
	Asker string `json:"asker,omitempty"`
	// Detail is the question or the error, as a role or the file wrote it.
	Detail string `json:"detail,omitempty"`

	Tries int `json:"tries,omitempty"`
	// Due is when to try next. While a try is under way, it is when that counts as lost.
	Due int64 `json:"due,omitempty"`
	// Sender names that try.
	Sender string `json:"sender,omitempty"`
}

// Outboxes has those of a workflow, by the ID of their Target.
func (r *Registry) Outboxes(h *Head) store.Table[Outbox] { return tableOf[Outbox](r, h, "outbox") }
