package client

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"sync"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// An Act is something that was done to a thread from outside.
type Act struct {
	// Act is start, fork, answer, send, tell, cancel, resume or repin.
	Act string `json:"act"`
	// By is a token's name, USER@HOST for a command or a program, or one of ByWeb,
	// BySchedule and ByWebhook.
	By string `json:"by"`
	At int64  `json:"at"`
	// Step is the one that was answered or cancelled.
	Step int `json:"step,omitempty"`
}

// addAct notes what a record's author did. An act may bring others with it, as an answer
// does a resume, and those are not listed.
func (h *history) addAct(rec *schemas.Record) {
	var act Act
	for i := range rec.Events {
		e := &rec.Events[i]
		name := actOf(e)
		h.followEvent(e)
		if st := h.step(e.Step); st != nil && (name == "answer" || name == "cancel") {
			if name == "answer" && st.call.Kind != schemas.RoleHuman {
				continue
			}
			st.By = e.By
		}
		if name != "" && (act.Act == "" || act.Act == "repin" || act.Act == "resume" && name != "repin") {
			act = Act{Act: name, By: e.By, At: rec.Time, Step: e.Step}
		}
	}
	if act.Act != "" {
		h.acts = append(h.acts, act)
	}
}

// followEvent gives a step that takes an event its sender.
func (h *history) followEvent(e *schemas.Event) {
	switch senders := h.senders[e.Text]; {
	case e.Type == schemas.EventSent:
		h.senders[e.Sent.Name] = append(h.senders[e.Sent.Name], e.By)
	case len(senders) > 0 && (e.Type == schemas.StepFinished || e.Type == schemas.MemberFinished || e.Type == schemas.EventDropped):
		if st := h.step(e.Step); st != nil {
			st.By = senders[0]
		}
		h.senders[e.Text] = senders[1:]
	}
}

func actOf(e *schemas.Event) string {
	switch {
	case e.By == "":
		return ""
	case e.Type == schemas.ThreadStarted && e.Start.Parent != "":
		return "fork"
	case e.Stop != nil && e.Stop.Status == schemas.Cancelled, e.Type == schemas.StepCancelled && e.Text == "":
		return "cancel"
	}
	return acts[e.Type]
}

var acts = map[schemas.EventType]string{
	schemas.ThreadStarted: "start", schemas.ThreadResumed: "resume", schemas.ThreadRepinned: "repin",
	schemas.StepFinished: "answer", schemas.MemberFinished: "answer", schemas.EventSent: "send", schemas.NoteAdded: "tell",
}

type actorKey struct{}

// As returns a context in which every act of a Client is recorded as done by name.
// Without it an act is by this process's USER@HOST.
func As(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

func actor(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return text.Valid(cmp.Or(name, processUser()))
}

var processUser = sync.OnceValue(func() string {
	name := "unknown" // A container's user may have no name.
	if u, err := user.Current(); err == nil {
		name = cmp.Or(u.Username, u.Uid)
	}
	host, _ := os.Hostname()
	return name + "@" + host
})
