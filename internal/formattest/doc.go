// Package formattest proves that this version reads, replays and continues what
// every released format version stored.
//
// Each folder under testdata holds an archive of a data folder, an export of each
// of its threads, and what those threads showed when they were written. A released
// fixture never changes. For a new format version, write its fixture with:
//
//	go test ./internal/formattest -run TestWriteFixture -write
package formattest
