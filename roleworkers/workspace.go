package roleworkers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/internal/workspace"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/workflow"
)

// A Setup prepares each new copy of a thread's files, for what git ignores. See program.Setup.
type Setup struct {
	Argv []string
	// Run runs Argv in dir.
	Run func(ctx context.Context, dir string, output io.Writer) error
}

// Setup has s prepare the copies in which this worker plays the roles of a workflow.
func (w *Worker) Setup(workflow string, s Setup) { w.setups[workflow] = s }

// merges reports whether the job is a merge, which runs no role.
func (j *job) merges() bool { return j.signal.Files != nil && j.signal.Files.Merge != nil }

// filesResult is what a job reports of the files.
type filesResult struct {
	base     *schemas.Base
	change   *schemas.Change
	merged   bool
	workDone bool
}

// callWithFiles is call in the thread's workspace, if it has one. A job that is only about
// the files runs no role.
func (j *job) callWithFiles(req *Request) (resp Response, err error) {
	if !j.usesFiles() {
		return j.call(req)
	}
	files := j.signal.Files
	switch {
	case files.From != "":
	case files.Merge != nil && files.Merge.Child != nil:
		return resp, j.adoptFirstFiles(files.Merge.Child.Thread)
	default:
		return j.findFirstFiles(req)
	}
	cache, err := j.w.copies.cache()
	if err != nil {
		return resp, workflow.Misconfigured(err)
	}
	from, err := j.readFiles(j.id.thread, j.signal.Seq, func(l *store.FileLog) (workspace.Files, error) { return l.Named(files.From) })
	switch {
	case err != nil:
		return resp, err
	case files.Merge != nil:
		return resp, j.merge(cache, from)
	}
	return j.callInCopy(req, cache, from)
}

// findFirstFiles reports the files of the worker's own folder, for a thread that began with no checkout at hand.
func (j *job) findFirstFiles(req *Request) (resp Response, err error) {
	capture, whose := workspace.CaptureHead, "a worker"
	if j.w.opts.Route.Private() { // The worker is the starter.
		capture, whose = workspace.Capture, "the thread"
	}
	var notes []string
	j.files.base, notes, err = capture(j.ctx, ".")
	for _, note := range notes {
		j.w.log.Warn(note, "thread", j.id.thread)
	}
	switch {
	case err == nil:
		return resp, nil
	case !errors.Is(err, workspace.ErrNoCheckout):
		return resp, workspaceFault(err)
	case j.signal.Files.Optional:
		return j.call(req)
	}
	dir, _ := filepath.Abs(".") // A folder that is gone has no name.
	return resp, workflow.Misconfigured(fmt.Errorf("the thread has a workspace, but no first files: it was started outside a git checkout, and %s is none either; "+
		"run %s in a checkout (git init makes one) and resume, or start again with --workspace none", dir, whose))
}

// adoptFirstFiles reports the first files of a child thread, which found some before its caller did.
func (j *job) adoptFirstFiles(child string) error {
	files, err := j.readFiles(child, 0, func(l *store.FileLog) (workspace.Files, error) { return l.Named(schemas.FirstFiles) })
	if err != nil {
		return err
	}
	base := files.Base.Clone()
	for _, part := range base.Blobs() {
		data, err := files.Fetch(j.ctx, *part)
		if err != nil {
			return workspaceFault(err)
		}
		*part = schemas.Inline(data)
	}
	j.files.base = base
	return nil
}

// readFiles picks files from a thread's log. They wait for a bus that is down.
func (j *job) readFiles(thread string, until uint64, pick func(*store.FileLog) (workspace.Files, error)) (files workspace.Files, err error) {
	var log *store.FileLog
	err = j.whileBusIsDown(func() (err error) {
		log, err = j.w.copies.read(j.ctx, thread, until)
		return err
	})
	if err == nil {
		files, err = pick(log)
	}
	fetch := files.Fetch
	files.Fetch = func(ctx context.Context, blob schemas.Blob) (part string, err error) {
		err = j.whileBusIsDown(func() (err error) {
			part, err = fetch(ctx, blob)
			return err
		})
		return part, err
	}
	return files, workspaceFault(err)
}

// workspaceFault marks an error as no fault of the role, so that it stops the thread and uses no attempt.
func workspaceFault(err error) error {
	if _, marked := errors.AsType[*workflow.Error](err); err == nil || marked {
		return err
	}
	return workflow.Misconfigured(err)
}

func (j *job) merge(cache workspace.Cache, ours workspace.Files) (err error) {
	var theirs workspace.Files
	if change := j.signal.Files.Merge; change.Child != nil {
		theirs, err = j.readFiles(change.Child.Thread, 0, func(l *store.FileLog) (workspace.Files, error) { return l.Files, nil })
	} else {
		theirs, err = ours.With(change)
	}
	if err == nil && theirs.Base != nil && theirs.Base.Commit != ours.Base.Commit {
		err = &workspace.ConflictError{Paths: []string{"its first files, which are those of another worker's HEAD"}}
	} else if err == nil {
		j.files.change, err = cache.Merge(j.ctx, j.id.thread, ours, theirs)
	}
	if _, conflict := errors.AsType[*workspace.ConflictError](err); conflict {
		see := fmt.Sprintf("%s --step %d --attempt %d", j.id.thread, j.signal.Step, j.signal.Attempt)
		if child := j.signal.Files.Merge.Child; child != nil {
			see = child.Thread
		}
		return fmt.Errorf("%w; its work is kept: rondo changes %s", err, see)
	}
	j.files.merged = err == nil
	return workspaceFault(err)
}

func (j *job) callInCopy(req *Request, cache workspace.Cache, from workspace.Files) (resp Response, err error) {
	// A draft is an answer whose work is done, so its edits are not discarded with its attempt.
	begin, draft := from, j.signal.Files.Draft
	if draft != nil {
		draft = new(*draft)
		draft.Branch = ""
		if begin, err = from.With(draft); err != nil {
			return resp, workspaceFault(err)
		}
	}
	setup := j.w.setups[j.w.handlers[j.at].workflow]
	work, err := cache.Open(j.ctx, j.id.thread, begin, workspace.Setup{Argv: setup.Argv, Run: func(ctx context.Context, dir string) error {
		return setup.Run(ctx, dir, req.Output)
	}})
	if j.w.copies.note(j.id.thread); err != nil {
		return resp, workspaceFault(err)
	}
	defer func() {
		if j.leftRunning == nil {
			work.Close()
			return
		}
		go func() { // It may still write there.
			<-j.leftRunning
			work.Close()
		}()
	}()
	isolated, err := enter(req, work)
	if err != nil {
		return resp, err
	}
	if resp, err = j.call(req); j.leftRunning != nil {
		return resp, err
	}
	ctx := j.w.work // The edits of a role that was stopped are kept too.
	change, unrecorded := work.Record(ctx, fmt.Sprintf("Step %d: %s", req.Number, req.Role))
	resp.Logs = slices.Concat(work.Notes, resp.Logs)
	if unrecorded == nil && draft != nil {
		change, unrecorded = j.withDraft(ctx, cache, from, begin, change)
	}
	if unrecorded != nil {
		resp.Draft = "" // Without its edits it is no answer.
		if err == nil {
			return resp, workspaceFault(unrecorded)
		}
		resp.Logs = append(resp.Logs, fmt.Sprintf("[warn] step %d: the edits of this attempt are not recorded: %v", req.Number, unrecorded))
	}
	if j.files.change, j.files.workDone = change, resp.WorkDone; change != nil && isolated {
		change.Branch = fmt.Sprintf("rondo-%s-%d", req.Thread, req.Number)
		resp.Branch = change.Branch
	}
	return resp, err
}

// withDraft makes one change, to the files from, of a draft's and of the one that followed it.
func (j *job) withDraft(ctx context.Context, cache workspace.Cache, from, drafted workspace.Files, next *schemas.Change) (*schemas.Change, error) {
	if next == nil {
		return drafted.Changes[len(drafted.Changes)-1], nil
	}
	both, err := drafted.With(next)
	if err != nil {
		return nil, err
	}
	return cache.Merge(ctx, j.id.thread, from, both)
}

// enter points a request at a copy, and reports whether its work is to be kept apart.
func enter(req *Request, work *workspace.Copy) (isolated bool, err error) {
	req.Dir, req.InCopy = work.Dir, true
	var opts struct{ Cwd string }
	_ = json.Unmarshal(req.Options, &opts) // The role refuses options of a wrong type, and a folder that is not there.
	if inside, _ := disk.Within(work.Root, filepath.Join(work.Dir, opts.Cwd)); opts.Cwd != "" && (!inside || filepath.IsAbs(opts.Cwd)) {
		return false, workflow.Permanent(fmt.Errorf("cwd %.200q leads out of the thread's files; give a path within them, "+
			"relative to the folder in which the thread was started, or start it with --workspace none", opts.Cwd))
	}
	if gjson.GetBytes(req.Options, "isolation").Str != "worktree" {
		return false, nil
	}
	req.Options, err = sjson.DeleteBytes(req.Options, "isolation") // The copy is its worktree.
	return true, err
}

// addFiles puts what the job did to the files into its result.
func (j *job) addFiles(result *schemas.Result, err error) {
	result.Attempt.WorkDone = j.files.workDone
	result.Base, result.Merged, result.Attempt.Change = j.files.base, j.files.merged, j.files.change
	if _, conflict := errors.AsType[*workspace.ConflictError](err); conflict {
		result.Attempt.Failure = schemas.FailureConflict
	}
}
