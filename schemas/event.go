package schemas

// A Record is one entry of a thread's log: the results taken in and the
// decisions made on them, in order.
type Record struct {
	V int `json:"v"`
	// Seq is the record's place in the log stream. The store fills it in.
	Seq uint64 `json:"seq,omitempty" msgpack:"-"`
	// First is the Seq of the thread's first record, or 0 in that record. It
	// tells the index where the thread is listed.
	First uint64 `json:"first,omitempty"`
	Time  int64  `json:"time"`
	// Copied marks a record that an import or a fork wrote. Nothing acts on a
	// thread whose last record is one, so a copy never starts by itself.
	Copied bool `json:"copied,omitempty"`
	// Partial says that more of the copy follows. A thread whose last record has
	// it lacks results that were paid for, so it must not go on.
	Partial bool    `json:"partial,omitempty"`
	Events  []Event `json:"events"`
}

// An EventType says what happened, and so which fields of an Event are set.
type EventType string

// The events of a log, each with the fields that it sets.
const (
	// ThreadStarted is always first. Start, Limits, Route, Message.
	ThreadStarted EventType = "thread_started"
	// ThreadStopping begins a stop that waits for running roles. Stop.
	ThreadStopping EventType = "thread_stopping"
	// ThreadStopped leaves the thread in any status but Running. Stop.
	ThreadStopped EventType = "thread_stopped"
	// ThreadResumed sets the thread running again. Limits, Route.
	ThreadResumed EventType = "thread_resumed"
	// ThreadRepinned moves the thread to a mended file. Source, if it is set, replaces
	// the pinned file, and Inputs the thread's; each of Calls replaces what that file asks of one role.
	ThreadRepinned EventType = "thread_repinned"
	// ThreadDeleted is a tombstone: the thread's data is being removed.
	ThreadDeleted EventType = "thread_deleted"
	// NoteAdded is a person's note for the roles that run later. Text, Key; if it comes from
	// a caller, Step is that caller's.
	NoteAdded EventType = "note_added"

	// Decided is a moderator's answer for one round. Decision.
	Decided EventType = "decided"

	// StepOpened asks for one call of one role. Step, Call.
	StepOpened EventType = "step_opened"
	// StepDispatched issues the step to the workers. Step, Dispatch. Any later
	// event with the same Dispatch closes that dispatch.
	StepDispatched EventType = "step_dispatched"
	// StepFinished is the step's one result. Step, Message; Dispatch and
	// Attempt unless a person gave the result or a fork kept it. The dispatch
	// may be one that was closed before its worker reported.
	StepFinished EventType = "step_finished"
	// StepRequeued ends a dispatch with no result; the step goes again at Due.
	// Step, Dispatch, Attempt, Due.
	StepRequeued EventType = "step_requeued"
	// StepFailed ends a step that may not be tried again. Step, Dispatch, Attempt.
	StepFailed EventType = "step_failed"
	// StepSkipped closes a dispatch that is no longer wanted; its step stays open.
	// Step, Dispatch.
	StepSkipped EventType = "step_skipped"
	// StepCancelled ends one of a script's calls on request, or a question that is
	// withdrawn. Step; Dispatch if one was open; Text says why, if nobody asked for it.
	StepCancelled EventType = "step_cancelled"
	// StepRefused is only in log format 1, where a spent budget ended a script's
	// queued calls. Step.
	StepRefused EventType = "step_refused"
	// StepNoted keeps what a worker reported of a dispatch after it was closed,
	// unless that finished its step. Step, Dispatch, Attempt.
	StepNoted EventType = "step_noted"

	// StepHeld keeps a result whose change must be merged with later ones before the step
	// finishes. Step, Dispatch, Attempt; Kept has the content, the meta and the change.
	StepHeld EventType = "step_held"
	// FilesFound ends a dispatch that only looked for the first files. Step, Dispatch;
	// Base, unless another dispatch brought them first.
	FilesFound EventType = "files_found"
	// ChangeKept gives a fork a change that its parent had. Change; Step, unless the parent
	// had it from a thread that called it.
	ChangeKept EventType = "change_kept"

	// ResultKept offers a forked script a result of its parent. Kept.
	ResultKept EventType = "result_kept"
	// ScriptLoaded answers a script's workflow() call. Text is the reference as
	// the script gave it; Source.
	ScriptLoaded EventType = "script_loaded"
	// ScriptUpgraded says that a script which began in log format 1 follows the
	// rules of format 2 from here on.
	ScriptUpgraded EventType = "script_upgraded"
	// PhaseBegan is a script's phase() call. Text.
	PhaseBegan EventType = "phase_began"
	// Logged is one line of a script's log. Text.
	Logged EventType = "logged"
	// TimerSet is a script's setTimeout call. Timer, Due.
	TimerSet EventType = "timer_set"
	// TimerCleared is a script's clearTimeout call. Timer.
	TimerCleared EventType = "timer_cleared"
	// TimerFired says that a timer's time came. Timer.
	TimerFired EventType = "timer_fired"

	// MemberFinished is StepFinished for a step that is no round: a group's member, or the
	// finally role. It has Result in place of Message.
	MemberFinished EventType = "member_finished"
	// StepCaught ends a failed step whose failure a route catches. Step, Message.
	StepCaught EventType = "step_caught"
	// StepReopened tries a step again that failed before a resume. Step; Text is "human" for a question.
	StepReopened EventType = "step_reopened"
	// StepTimed says when a step that no worker plays times out, or ends its sleep. Step, Due.
	StepTimed EventType = "step_timed"
	// StepRevised gives an open step the call that a mended file makes. Step, Call.
	StepRevised EventType = "step_revised"
	// EventSent keeps an event from outside until a step takes it. Sent.
	EventSent EventType = "event_sent"
	// EventDropped removes the oldest kept event of the name Text, which does not fit the step
	// that waits for it. One that fits is removed by that step's result, with the same Text.
	EventDropped EventType = "event_dropped"
	// WorkflowPinned keeps a workflow for child threads. Pinned.
	WorkflowPinned EventType = "workflow_pinned"
	// ChildStarted has a step's child thread started, or resumed. Step; Text is the child's ID.
	ChildStarted EventType = "child_started"
	// ChildSeen is news of a step's child thread. Step, Child.
	ChildSeen EventType = "child_seen"
	// ThreadGranted is a caller's word to its child. Grant, Limits.
	ThreadGranted EventType = "thread_granted"
	// FinallyNamed says which role, Text, runs when the thread finishes.
	FinallyNamed EventType = "finally_named"
	// ThreadEnding says that the thread finishes once its children have stopped and its
	// finally role has run. Stop; Due ends the wait for the roles that were stopped.
	ThreadEnding EventType = "thread_ending"
)

// An Event is one fact about a thread. Steps, dispatches and timers are each
// numbered from 1 within their thread.
type Event struct {
	Type     EventType `json:"type"`
	Step     int       `json:"step,omitempty"`
	Dispatch int       `json:"dispatch,omitempty"`
	Timer    int       `json:"timer,omitempty"`
	Due      int64     `json:"due,omitempty"`
	Text     string    `json:"text,omitempty"`
	// By names the person, token or trigger whose act this event is part of.
	By string `json:"by,omitempty"`
	// Key makes the act safe to retry.
	Key string `json:"key,omitempty"`

	Start    *Start    `json:"start,omitempty"`
	Limits   *Limits   `json:"limits,omitempty"`
	Route    *Route    `json:"route,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
	Call     *Call     `json:"call,omitempty"`
	Calls    []Call    `json:"calls,omitempty"`
	Attempt  *Attempt  `json:"attempt,omitempty"`
	// Message, wherever it is set, is the next link of the thread's chain.
	Message *Message `json:"message,omitempty"`
	Kept    *Kept    `json:"kept,omitempty"`
	Source  *Source  `json:"source,omitempty"`
	Stop    *Stop    `json:"stop,omitempty"`
	Base    *Base    `json:"base,omitempty"`
	// Change comes with a step's result, and is the next change to the thread's files.
	Change *Change `json:"change,omitempty"`

	Inputs *Blob    `json:"inputs,omitempty"`
	Result *Message `json:"result,omitempty"`
	Sent   *Sent    `json:"sent,omitempty"`
	Pinned *Pinned  `json:"pinned,omitempty"`
	Child  *Child   `json:"child,omitempty"`
	Grant  *Grant   `json:"grant,omitempty"`
}

// Blobs returns a pointer to every Blob in the event, so that a caller can
// store, fetch or copy them.
func (e *Event) Blobs() []*Blob {
	all := e.packs()
	if e.Start != nil {
		all = append(all, &e.Start.Source.Text, &e.Start.Args)
	}
	if e.Call != nil {
		all = append(all, &e.Call.Prompt, &e.Call.Schema, &e.Call.Options, &e.Call.Values, &e.Call.Inputs, &e.Call.Item)
		if e.Call.Each != nil {
			all = append(all, &e.Call.Each.Items)
		}
	}
	for i := range e.Calls {
		all = append(all, (&Event{Call: &e.Calls[i]}).Blobs()...)
	}
	if e.Attempt != nil {
		all = append(all, &e.Attempt.RefusedContent, &e.Attempt.RefusedMeta, &e.Attempt.Draft)
		for i := range e.Attempt.Transcript {
			all = append(all, &e.Attempt.Transcript[i])
		}
	}
	if e.Message != nil {
		all = append(all, &e.Message.Content, &e.Message.Meta)
	}
	if e.Kept != nil {
		all = append(all, &e.Kept.Content, &e.Kept.Meta)
	}
	if e.Source != nil {
		all = append(all, &e.Source.Text)
	}
	if e.Stop != nil {
		all = append(all, &e.Stop.Result, &e.Stop.Output)
	}
	if e.Inputs != nil {
		all = append(all, e.Inputs)
	}
	if e.Result != nil {
		all = append(all, &e.Result.Content, &e.Result.Meta)
	}
	if e.Sent != nil {
		all = append(all, &e.Sent.Content, &e.Sent.Meta)
	}
	if e.Pinned != nil {
		all = append(all, (&Event{Start: &e.Pinned.Start, Calls: e.Pinned.Mended}).Blobs()...)
	}
	if e.Child != nil {
		all = append(all, (&Event{Stop: e.Child.Stop}).Blobs()...)
	}
	return all
}
