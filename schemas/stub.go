package schemas

// MaxStubs bounds the contents and metas of a thread's Stubs together, in bytes.
const MaxStubs = 512 << 10

// A Stub gives a role's results in its place.
type Stub struct {
	Role string `json:"role"`
	// Results has one for each call of the role. With Repeat, its only one serves for all.
	Results []StubResult `json:"results"`
	Repeat  bool         `json:"repeat,omitempty"`
	// Used has, in a fork, the round of each call that the kept results took.
	Used []int `json:"used,omitempty"`
}

// A StubResult is one result of a Stub. Meta is JSON text; empty stands for {}.
type StubResult struct {
	Content string `json:"content,omitempty"`
	Meta    string `json:"meta,omitempty"`
}

// Stub returns the stub that answers a call, or nil. That of an each answers its items.
func (s *Start) Stub(call *Call) *Stub {
	for i := range s.Stubs {
		if s.Stubs[i].Role == call.Role && call.Each == nil {
			return &s.Stubs[i]
		}
	}
	return nil
}
