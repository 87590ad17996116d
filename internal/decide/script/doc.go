// Package script is the decider for JavaScript workflow scripts.
//
// Load and Parse check a script without running it. A Sandbox runs scripts in
// helper processes, and a Run is the decider of one thread.
//
// A script is shown only recorded events, one at a time and in the order of the
// log. What it puts out (calls, log lines, phases and timers) is therefore one
// fixed sequence, of which the log holds a prefix. A Run checks that prefix and
// writes the rest, so a crash or a lost append repeats no call.
//
// A helper is the running executable, started again. It is taken over during
// package initialisation, before main, so a program needs no call for this; the
// init functions of its other packages may run there too.
package script
