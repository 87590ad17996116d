// Package testenv holds what the tests of several packages need.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen. It is long
// because it is only ever used up by a failure.
const Patience = 90 * time.Second

// Need returns the path of a program. Without it the test is skipped, or fails
// when CI is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Missing skips the test for want of something, or fails it when CI is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s, which CI must install", what)
	}
	t.Skipf("skipped: this test needs %s", what)
}

// Until waits for a condition, and fails the test if it does not come.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Comes(condition) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// Comes reports whether a condition comes within Patience. It looks less often as the wait
// goes on, or the tests that wait for a timer would keep the processor busy.
func Comes(condition func() bool) bool {
	for began := time.Now(); !condition(); {
		waited := time.Since(began)
		if waited > Patience {
			return false
		}
		time.Sleep(min(10*time.Millisecond+waited/16, 500*time.Millisecond))
	}
	return true
}
