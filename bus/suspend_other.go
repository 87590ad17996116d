//go:build !unix

package bus

func handOverOnSuspend() {}
