package thread

// WithoutCache returns the part of a state that its log gives back.
func WithoutCache(s *State) *State {
	fold := *s
	fold.cache = cache{}
	return &fold
}
