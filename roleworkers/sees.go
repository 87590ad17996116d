package roleworkers

import (
	"slices"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// give sets the request's Messages to what its role sees of the chain, and its Session.
func (req *Request) give(chain []workflow.Message, sig *schemas.Signal) {
	had := -1 // The session's newest message.
	if s := sig.Session; s != nil && s.Round < len(chain) {
		req.Session, had = Session{ID: s.ID, Notes: min(s.Notes, len(sig.Notes))}, s.Round
		if had+1 < len(chain) && chain[had+1].Role == sig.Role && sig.Item.IsZero() { // It gave all of that answer itself.
			had++
		}
	}
	if req.Partial = len(sig.Sees) > 0; !req.Partial {
		req.Messages, req.Session.Messages = chain, had+1
		return
	}
	wanted := slices.Clone(sig.Sees)
	for i, m := range slices.Backward(chain) {
		if at := slices.Index(wanted, m.Role); at >= 0 {
			req.Messages, wanted = append(req.Messages, m), slices.Delete(wanted, at, at+1)
			if i <= had {
				req.Session.Messages++
			}
		}
	}
	slices.Reverse(req.Messages)
}
