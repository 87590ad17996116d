package thread

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// spoken is what a role has added to the chain.
type spoken struct {
	newest *schemas.Message
	round  int
	runs   int
}

// A cache holds what the members of a group share, so that each costs the same
// however long the list is. It is no part of the fold.
type cache struct {
	facts *schemas.Facts
	items map[int][]json.RawMessage // by step
}

func (s *State) applyMessage(e *schemas.Event) {
	s.Last, s.cache = e.Message, cache{}
	switch m := e.Message; {
	case e.Type == schemas.ThreadStarted:
		s.first = m
	case e.Type == schemas.StepFinished && s.Kind.Moderated():
		put(&s.spoken, m.Role, spoken{m, s.Round + 1, s.spoken[m.Role].runs + 1})
	}
}

// FactBlobs returns the Blobs whose text Facts reads.
func (s *State) FactBlobs() []*schemas.Blob {
	blobs := []*schemas.Blob{&s.Start.Args}
	for _, role := range s.spoken {
		blobs = append(blobs, &role.newest.Meta)
	}
	return blobs
}

// Facts returns what m is told of the thread as it stands. The FactBlobs must have been fetched.
func (s *State) Facts(m Moderator) *schemas.Facts {
	f := &schemas.Facts{
		Role: s.Last.Role, Meta: object(s.Last.Meta), Failure: s.Last.Failure, Round: s.Round, MaxRounds: s.Limits.MaxRounds,
		Inputs: object(s.Start.Args), Last: map[string]json.RawMessage{}, Runs: map[string]int{}, Memo: map[string]any{},
	}
	if s.Round == 0 {
		f.Meta = json.RawMessage(startMeta(s.Limits))
	}
	for _, role := range slices.SortedFunc(maps.Keys(s.spoken), func(a, b string) int { return s.spoken[a].round - s.spoken[b].round }) {
		addSpoken(f, m, role, object(s.spoken[role].newest.Meta), s.spoken[role].runs)
	}
	return f
}

// addSpoken counts a role, and if it is an all, its members.
func addSpoken(f *schemas.Facts, m Moderator, role string, meta json.RawMessage, runs int) {
	f.Last[role], f.Runs[role] = meta, f.Runs[role]+runs
	var members map[string]json.RawMessage
	if call, _ := m.Call(role); call.Kind == schemas.RoleAll && call.Each == nil && json.Unmarshal(meta, &members) == nil {
		for _, member := range call.Members {
			if meta, ok := members[member]; ok {
				addSpoken(f, m, member, meta, runs)
			}
		}
	}
}

func object(b schemas.Blob) json.RawMessage { return json.RawMessage(cmp.Or(b.Text, "{}")) }

// values returns the part of the facts that a worker needs to fill in its own file.
func values(f *schemas.Facts, reads []string) schemas.Blob {
	if len(reads) == 0 {
		return schemas.Blob{}
	}
	part := schemas.Facts{Last: map[string]json.RawMessage{}, Runs: map[string]int{}}
	for _, role := range reads {
		if meta, ok := f.Last[role]; ok {
			part.Last[role], part.Runs[role] = meta, f.Runs[role]
		}
	}
	return schemas.Inline(text.JSON(part))
}
