package roleworkers

import (
	"github.com/rondo/rondo/schemas"
)

// CodingAgent marks h as the handler of a coding agent. A worker that is given it uses workspaces,
// unless its Options say otherwise.
func CodingAgent(h Handler) Handler { return codingAgent{h} }

type codingAgent struct{ Handler }

func isCodingAgent(h Handler) bool {
	if p, ok := h.(pooled); ok {
		return isCodingAgent(p.Handler)
	}
	_, ok := h.(codingAgent)
	return ok
}

// optedIn reports whether the worker uses any workspace that a thread has.
func (w *Worker) optedIn() bool {
	return w.opts.Workspace == schemas.WorkspaceGit || w.opts.Workspace == "" && w.codingAgent
}

// usesFiles reports whether the job runs in its thread's workspace. A thread's files are code from
// the bus, so a worker must have opted in, unless somebody gave it this very thread to run.
func (j *job) usesFiles() bool {
	files := j.signal.Files
	return files != nil && (j.w.optedIn() || j.w.opts.Route.Private() && !files.Optional)
}

// lacksWorkspace reports whether the worker must leave a job, since it needs its thread's files.
func (w *Worker) lacksWorkspace(j *job) bool {
	sig := &j.signal
	if sig.Files == nil || sig.Files.Optional || j.usesFiles() {
		return false
	}
	if _, warned := w.warned.LoadOrStore("workspace "+sig.Workflow, true); !warned {
		w.log.Warn("leaving steps to other workers, since their threads have files of their own; to run code from the bus, give this worker --workspace git",
			"thread", sig.Thread, "workflow", sig.Workflow, "role", sig.Role)
	}
	return true
}
