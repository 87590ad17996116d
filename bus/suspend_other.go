//go:build !unix

package bus

func pauseOnSuspend(*folder) (stop func()) { return func() {} }
