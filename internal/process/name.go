// Package process names the parts of this process to the rest of an installation.
package process

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// NewName returns HOST-PID-XXXXX: enough for a person to find the process, and
// unique even where containers share a host name and a process ID.
func NewName() string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return strings.ToLower(fmt.Sprintf("%s-%d-%.5s", host, os.Getpid(), rand.Text()))
}
