package schemas

import "encoding/json"

// Facts are all that a moderator is told. They hold no content.
type Facts struct {
	// Role has just spoken, or is START, and Meta is its meta.
	Role string          `json:"-"`
	Meta json.RawMessage `json:"-"`
	// Failure is set if Role used up its attempts and gave no result. Meta is then {}.
	Failure Failure `json:"-"`
	// Round counts the messages after the first.
	Round     int `json:"-"`
	MaxRounds int `json:"-"`
	// Inputs is a JSON object, with its defaults filled in.
	Inputs json.RawMessage `json:"-"`
	// Last has the newest meta of each role that has given a result, and Runs how many it
	// gave. The members of an all count too. An each counts once, whatever its items.
	Last map[string]json.RawMessage `json:"last"`
	Runs map[string]int             `json:"runs"`
	// Item is nil outside an each. Index is its place in the list.
	Item  json.RawMessage `json:"-"`
	Index int             `json:"-"`
	// Memo is the moderator's own, and never nil. The items of an each share one, so that
	// what is decoded from Meta, Inputs and Last need not be decoded for every item.
	Memo map[string]any `json:"-"`
}

// A Failure is a way in which a role can use up its attempts.
type Failure string

// The kinds of failure. A route that catches FailureOther catches all of them.
const (
	FailureOther    Failure = "failed"
	FailureTimeout  Failure = "timeout"
	FailureConflict Failure = "conflict"
)
