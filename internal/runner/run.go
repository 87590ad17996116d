package runner

import (
	"context"
	"errors"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// ErrCancel as the cause of a context's end makes Follow cancel its thread.
var ErrCancel = errors.New("cancelled")

// stopWait bounds recording the end of a thread whose context has ended.
const stopWait = 15 * time.Second

// A Run is a thread that a Runner has acted on. It must be closed.
type Run struct {
	ID string
	// Workflow is the file or script that was read for this run, if any.
	Workflow client.Workflow
	// Existed says that the key given to Start named an earlier thread.
	Existed bool
	// Parked says that the thread is private and this process cannot run it, so it
	// waits for a resume.
	Parked bool

	client *client.Client
	host   *Host // nil unless this process runs the thread
	// setups and setup are set if the host is a Machine's, and so this Run's own.
	setups Setups
	setup  *Setup
}

// Here reports whether this process runs the thread.
func (r *Run) Here() bool { return r.host != nil }

func (r *Run) route() schemas.Route {
	if r.host == nil {
		return schemas.Route{}
	}
	return r.host.route
}

// began completes r after the write that set its thread going.
func (r *Run) began(id string, err error) (*Run, error) {
	if err != nil {
		r.Close()
		return nil, err
	}
	if r.ID = id; r.setup != nil {
		if err := r.setups.Save(id, *r.setup); err != nil {
			r.host.bus.Logger().Warn("to resume this thread, you may need --with FILE", "error", err)
		}
	}
	return r, nil
}

// Answer gives a result to a waiting step of the thread, or of a child, and goes on in the same place.
func (r *Run) Answer(ctx context.Context, id string, answer client.Answer) error {
	answer.Route = r.route()
	return r.client.Answer(ctx, id, answer)
}

// AwaitReset resumes t, which runs here and is paused for a quota, at its ResumeAt. It returns
// sooner if somebody else acts on the thread.
func (r *Run) AwaitReset(ctx context.Context, t *client.Thread) error {
	b := r.host.bus
	for {
		last, err := store.New(b).Last(ctx, r.ID)
		if err != nil && !errors.Is(err, bus.ErrUnavailable) || last != nil && last.Time != t.UpdatedAt {
			return err
		}
		left := time.UnixMilli(t.ResumeAt).Sub(b.Now())
		if left <= 0 && err == nil {
			break
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(left, time.Second)): // A longer timer would stand still while the machine sleeps.
		}
	}
	if err := r.client.Resume(ctx, r.ID, client.ResumeOptions{Route: r.route()}); !errors.Is(err, client.ErrRunning) {
		return err
	}
	return nil
}

// Follow returns the thread once it has stopped, and shows it to each on the way,
// if that is not nil. If ctx ends first, with the cause ErrCancel, the thread is
// cancelled. With any other cause, a thread that runs here pauses as interrupted.
// Either way it is returned as it then stands, with no error.
func (r *Run) Follow(ctx context.Context, each func(*client.Thread)) (t *client.Thread, err error) {
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if h := r.host; h != nil {
		h.moderator.Wake(r.ID)
		defer context.AfterFunc(h.broken, func() { stop(context.Cause(h.broken)) })()
	}
	if each == nil {
		t, err = r.client.Wait(watching, r.ID)
	} else {
		t, err = r.client.Watch(watching, r.ID, each)
	}
	if err == nil || ctx.Err() == nil {
		return t, err
	}

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	if errors.Is(context.Cause(ctx), ErrCancel) {
		if t, err = r.client.Get(last, r.ID); err == nil && t.Ending == "" { // A second cancel would cut its finally role short.
			err = r.client.Cancel(last, r.ID)
		}
	} else if r.Here() {
		err = r.client.Interrupt(last, r.ID, r.route())
	}
	if err != nil {
		return nil, err
	}
	if t, err = r.client.Get(last, r.ID); err != nil || t.Status != schemas.Running || t.Ending == "" || !r.Here() {
		return t, err
	}
	return r.Follow(context.WithoutCancel(ctx), each) // Its finally role runs.
}

// Close stops the roles that were started for this run, and records what they
// report. It may be called more than once.
func (r *Run) Close() {
	if r.setup != nil {
		r.host.Close()
	}
}
