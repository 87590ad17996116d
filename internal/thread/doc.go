// Package thread is the state machine of one thread. It does no I/O and reads
// no clock: records go in, and events and signals come out.
//
// A State is the fold of a log. A Tx changes a State and collects the events
// that say so. The caller appends them by compare-and-set, and only then
// publishes the signals. If the append fails, the State is ahead of its log and
// must be read again.
//
// What to call next is up to a Decider. Everything else is here, and so is the
// same for every kind of workflow: attempts, back-off, limits, timers, waiting
// for a person, cancel and resume.
package thread
