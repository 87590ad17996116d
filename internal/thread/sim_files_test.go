package thread_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

// simulatedFiles stands in for git in a family's simulation. A commit is the list of the runs whose
// work it adds, and a run is named by its thread and dispatch.
type simulatedFiles struct {
	commits  map[string][]string
	replaced int // children whose work lost a conflict
}

var somePaths = []string{"a", "a/b", "a/c", "d/e/f", "d/e", "g", "h", "i"}

// workOnFiles makes a result that of a worker which uses workspaces.
func (f *family) workOnFiles(signal *schemas.Signal, result *schemas.Result) {
	files, a := signal.Files, &result.Attempt
	if files == nil {
		return
	}
	change := &schemas.Change{From: files.From, Commit: fmt.Sprint(signal.Thread, "/", signal.Dispatch), Count: 1 + f.rand.IntN(10)/9}
	change.Paths = []string{somePaths[f.rand.IntN(len(somePaths))]}
	runs := []string{change.Commit}
	if files.From == "" || files.Merge != nil {
		result.Content, result.Meta, a.Usage = schemas.Blob{}, schemas.Blob{}, schemas.Usage{}
	}
	switch {
	case files.From == "":
		result.Base = &schemas.Base{Commit: "base"}
		return
	case files.Merge == nil:
	case a.Outcome.UsesAttempt():
		a.Failure = schemas.FailureConflict
		return
	case files.Merge.Child != nil:
		result.Merged, runs = true, f.runsInFiles(files.Merge.Child.Thread)
	default:
		result.Merged, runs = true, f.files.commits[files.Merge.Commit]
	}
	a.Change, f.files.commits[change.Commit] = change, runs
}

func (f *family) runsInFiles(id string) (runs []string) {
	for _, e := range f.members[id].events {
		if e.Change != nil {
			runs = append(runs, f.files.commits[e.Change.Commit]...)
		}
	}
	return runs
}

// checkFiles holds that a thread's files have the work of each run that gave a result, once and
// in the order in which the results came, and that no change passed one with a path in common.
func (f *family) checkFiles(id string) {
	events := f.members[id].events
	if events[0].Start.Workspace == nil {
		return
	}
	var (
		calls, names = callsOf(events), []string{cmp.Or(events[0].Start.Workspace.Files, schemas.FirstFiles)}
		taken        []*schemas.Change
		want         []string
		work, came   = map[int][]string{}, map[int]int{} // by step: its result's runs, and when that came
		latest       int
	)
	for at, e := range events {
		finished := e.Type == schemas.StepFinished || e.Type == schemas.MemberFinished
		switch {
		case e.Type == schemas.StepHeld && e.Kept.Change.Child != nil:
			work[e.Step], came[e.Step] = f.runsInFiles(thread.ChildID(id, e.Step)), at
		case e.Type == schemas.StepHeld, finished && work[e.Step] == nil && e.Dispatch != 0:
			work[e.Step], came[e.Step] = []string{fmt.Sprint(id, "/", e.Dispatch)}, at
		case e.Type == schemas.StepNoted:
		case e.Attempt != nil && e.Attempt.Outcome.UsesAttempt(), e.Type == schemas.StepFailed:
			f.seen["conflict"] = f.seen["conflict"] || e.Attempt.Failure == schemas.FailureConflict
			delete(work, e.Step)
		case e.Type == schemas.StepOpened && e.Call.Replaces != 0:
			f.seen["child replaced"] = true
			f.files.replaced++
		}
		if finished {
			want = append(want, work[e.Step]...)
		}
		if e.Change == nil {
			continue
		}
		since := slices.Index(names, e.Change.From)
		if since < 0 || slices.ContainsFunc(taken[since:], func(c *schemas.Change) bool { return overlap(c, e.Change) }) {
			f.t.Fatalf("thread %s, %s: its change was recorded with no merge", id, showEvent(e))
		}
		if f.seen["no merge needed"] = f.seen["no merge needed"] || since < len(taken); !calls[e.Step].Finally {
			if came[e.Step] < latest {
				f.t.Fatalf("thread %s, %s: a later result has passed it", id, showEvent(e))
			}
			latest = came[e.Step]
		}
		taken, names = append(taken, e.Change), append(names, schemas.FilesAfter(names[len(names)-1], e.Change))
	}
	if got := f.runsInFiles(id); !slices.Equal(got, want) || len(got) == 0 {
		f.t.Errorf("the files of thread %s have the work of %v, and its results are of %v", id, got, want)
	}
}

func overlap(a, b *schemas.Change) bool {
	p, q := a.Paths[0]+"/", b.Paths[0]+"/"
	return a.Count+b.Count > 2 || strings.HasPrefix(p, q) || strings.HasPrefix(q, p)
}
