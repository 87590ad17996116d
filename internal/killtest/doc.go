// Package killtest holds the tests that put real processes under faults while they work, and
// then check the logs against what the roles themselves noted. docs/operations.md has the commands.
//
// A worker given with -worker serves the roles ping and pong of the workflow relay,
// as testdata/worker.py does.
package killtest
