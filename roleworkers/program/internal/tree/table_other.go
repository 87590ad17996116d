//go:build unix && !linux && !darwin

package tree

func processes(int) ([]process, bool) { return nil, false }

func environment(int) string { return "" }
