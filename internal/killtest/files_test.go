//go:build unix

package killtest

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

// A thread with a workspace begins with the file "lanes", which has a heading for each lane. A run
// adds a file of its own, and its name under its lane's heading. So the calls of a script must be merged.
const (
	lanesFile = "lanes"
	ownFile   = "run-"
)

// lanesText returns that file with these runs, by lane.
func lanesText(runs map[int][]string) string {
	var text strings.Builder
	for lane := range lanes {
		fmt.Fprintf(&text, "lane %d\n", lane)
		for _, name := range slices.Backward(runs[lane]) {
			text.WriteString(name + "\n")
		}
		fmt.Fprintf(&text, "end of lane %d\n", lane)
	}
	return text.String()
}

// An edit is one line of the second ledger: a run had a copy of its thread's files.
type edit struct {
	lane int
	saw  []string // the runs whose files were there
}

func (s *site) git(dir string, args ...string) string {
	cmd := exec.Command(testenv.Need(s.t, "git"), append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// makeCheckout makes the repository that threads are started in. It has no remote, and no worker is in it.
func (s *site) makeCheckout() {
	dir := s.path("checkout")
	must(s.t, os.Mkdir(dir, 0o700))
	must(s.t, os.WriteFile(filepath.Join(dir, lanesFile), []byte(lanesText(nil)), 0o600))
	s.git(dir, "init", "--quiet")
	s.git(dir, "add", ".")
	s.git(dir, "commit", "--quiet", "--message", "First")
}

// editFiles is a run's work on its thread's files, if it has any. It comes before the run
// sleeps, so that a run which is killed leaves edits in its copy.
func editFiles(req *roleworkers.Request, name string) error {
	text, err := os.ReadFile(filepath.Join(req.Dir, lanesFile))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	lane := gjson.GetBytes(req.Options, "lane").Int()
	if err := appendLine("edits", name, lane, strings.Join(runsIn(filepath.Join(req.Dir, ".")), " ")); err != nil {
		return err
	}
	heading := fmt.Sprintf("lane %d\n", lane)
	if err := os.WriteFile(filepath.Join(req.Dir, lanesFile), []byte(strings.Replace(string(text), heading, heading+name+"\n", 1)), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(req.Dir, ownFile+name), []byte(name), 0o600)
}

func runsIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), ownFile); ok {
			names = append(names, name)
		}
	}
	return names
}

// edits returns, by run, what the roles have noted of their files.
func (s *site) edits() map[string]edit {
	all := map[string]edit{}
	data, _ := os.ReadFile(s.path("edits"))
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		all[fields[0]] = edit{lane: int(gjson.Parse(fields[1]).Int()), saw: fields[2:]}
	}
	return all
}

func (f *followed) hasFiles() bool {
	if len(f.final) == 0 {
		return false
	}
	w := f.final[0].Events[0].Start.Workspace
	return w != nil && !w.Offered
}

// finalTree returns the files that a user gets who takes a thread's work.
func (s *site) finalTree(id string) map[string]string {
	dir, tree := s.path("checkout"), map[string]string{}
	branch, err := s.client.Checkout(s.t.Context(), id, client.Work{Folder: dir}, "")
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	for name := range strings.FieldsSeq(s.git(dir, "ls-tree", "-r", "--name-only", branch)) {
		tree[name] = s.git(dir, "show", branch+":"+name)
	}
	return tree
}

// checkFiles holds the final tree of a thread with a workspace against the ledger. It must have the
// edits of each run whose result is recorded and of no other, and each of those must have seen just
// those that were recorded when its call was made.
func (e *evidence) checkFiles(v *verdict, f followed) {
	var recorded []string
	byLane, want := map[int][]string{}, map[string]string{}
	before := map[int]int{} // by step, how many were recorded when it was opened
	for _, rec := range f.final {
		for _, ev := range rec.Events {
			switch ev.Type {
			case schemas.StepOpened:
				before[ev.Step] = len(recorded)
			case schemas.StepHeld:
				v.merges++
			case schemas.StepFinished:
				content, _ := e.text(f.id, ev.Message.Content) // checkThread reports content that is lost.
				name, _, _ := strings.Cut(content, " ")
				did, edited := e.edits[name]
				if !edited {
					if i := slices.IndexFunc(e.runs, func(r run) bool { return r.name == name }); i >= 0 && !playedBySDK(e.runs[i].life) {
						v.fail("thread %s: step %d ran without its files", f.id, ev.Step)
					}
					continue
				}
				// A script may make a call before it is told of a result that is in the log.
				seen := recorded[:min(len(did.saw), before[ev.Step])]
				if !slices.Equal(did.saw, slices.Sorted(slices.Values(seen))) ||
					slices.ContainsFunc(byLane[did.lane], func(earlier string) bool { return !slices.Contains(seen, earlier) }) {
					v.fail("thread %s: step %d saw the edits of %v, when those of %v were recorded", f.id, ev.Step, did.saw, recorded[:before[ev.Step]])
				}
				recorded, byLane[did.lane], want[ownFile+name] = append(recorded, name), append(byLane[did.lane], name), name
			}
		}
	}
	v.changes += len(recorded)
	if want[lanesFile] = lanesText(byLane); !maps.Equal(f.tree, want) {
		v.fail("thread %s: its final tree is %q, and by the ledger %q", f.id, f.tree, want)
	}
}

// playedBySDK reports whether a worker is one that leaves the files as they are.
func playedBySDK(life string) bool {
	return strings.HasPrefix(life, "given-") || slices.ContainsFunc(sdks, func(sdk string) bool { return strings.HasPrefix(life, sdk) })
}
