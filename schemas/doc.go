// Package schemas is Rondo's contract with other processes and languages: the
// events of a thread's log, the signals and results on the bus, their subjects,
// their MessagePack encoding and their limits.
//
// Times are milliseconds since the Unix epoch. Meta, schemas, options, args and
// a script's result are JSON text inside the MessagePack, so that key order and
// large integers survive every language.
package schemas

// The log and the worker protocol have a version each, which stands in every
// envelope as "v". A field may be added within a version.
const (
	// LogVersion is the version of what is stored: records, streams and exports. A
	// new event type, or a new meaning for a field, needs a new one.
	LogVersion = 2
	// ProtocolVersion is the version of what workers and moderators send each other.
	ProtocolVersion = 1
)

// The two ends of every workflow. They are strings so that they cross
// processes and languages.
const (
	START = "__start__"
	END   = "__end__"
)

// AgentRole is the role that answers a script's agent() calls, and PersonRole
// the one that answers its ask() calls.
const (
	AgentRole  = "agent"
	PersonRole = "person"
)
