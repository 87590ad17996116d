package schemas

import (
	"maps"
	"slices"
	"strings"
)

// Runs stands for the keys of a role that say what runs and with what rights, such as its
// command. A worker takes those from its own file, never from the bus, and plays a step
// only if they equal the pinned ones. The form is "KEY:HASH KEY:HASH", so that a
// difference can be named while no worker shows its file to the bus.
type Runs string

// NewRuns returns the Runs of a role's keys and their values. Empty values are left out.
func NewRuns(values map[string]string) Runs {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] != "" {
			parts = append(parts, key+":"+Inline(values[key]).Hash()[:20])
		}
	}
	return Runs(strings.Join(parts, " "))
}

// Differences returns the keys in which r and other differ. An empty Runs equals any.
func (r Runs) Differences(other Runs) []string {
	if r == other || r == "" || other == "" {
		return nil
	}
	var keys []string
	ours, theirs := strings.Fields(string(r)), strings.Fields(string(other))
	for _, part := range slices.Concat(ours, theirs) {
		if key, _, _ := strings.Cut(part, ":"); !slices.Contains(ours, part) || !slices.Contains(theirs, part) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
