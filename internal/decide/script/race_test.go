//go:build race

package script

// The race detector slows the engine down many times over, and more cases show it
// no more goroutines.
func init() { propertyCases = "4" }
