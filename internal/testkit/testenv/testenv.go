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
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
