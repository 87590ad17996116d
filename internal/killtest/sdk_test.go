//go:build unix

package killtest

func (s *site) startSDKWorkers() []*service { return nil }
