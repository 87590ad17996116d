// Package killtest holds the tests that kill and freeze real processes under
// load, and then check the logs against what the roles themselves noted.
//
//	go test ./internal/killtest -v -timeout 0 -run 'Faults/cluster' -faults 1000 -seed 7
//	go test ./internal/killtest -v -run LongRole -long 5m
//	go test ./internal/killtest -v -run 'Faults/cluster' -worker 'python3 /path/to/worker.py'
//
// A worker given with -worker serves the roles ping and pong of the workflow relay,
// as testdata/worker.py does.
package killtest
