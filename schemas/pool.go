package schemas

import (
	"fmt"
	"regexp"
)

const (
	// LongBusyMs is the longest wait for a busy agent while its role has another.
	LongBusyMs = 60_000
	// MaxBusyMs is the longest wait that a busy provider may ask for. A longer one counts as a usage limit.
	MaxBusyMs = 3_600_000
	// MaxResetMs bounds the wait for a quota's reset.
	MaxResetMs = 40 * 24 * MaxBusyMs
)

var poolName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// CheckPool returns an error unless name can be that of a pool.
func CheckPool(name string) error {
	if !poolName.MatchString(name) {
		return fmt.Errorf(`%.70q cannot name a pool: use up to 64 ASCII letters, digits, "-", "_" and "."; an agent's own pool is its spec up to the colon`, name)
	}
	return nil
}
