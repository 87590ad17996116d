package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

const (
	repoFiles, filesPerFolder = 20_000, 50
	editedFiles, editRounds   = 10, 20
	manyThreads               = 200

	// editSource goes on while the role says so: for as many rounds as the prompt has letters.
	editSource = `
name: edit
workspace: git
roles:
  edit: {meta: {more: boolean}}
routes:
  START: edit
  edit: [{if: meta.more, to: edit}, {to: END}]
`
)

// workspace measures whole steps and threads, with rondo serve and a worker in another clone.
func (b *bench) workspace() error {
	return b.onServe(func(s *site, conn *bus.Bus) error {
		w := &editBench{site: s, client: client.New(conn)}
		if err := w.makeClones("large", repoFiles); err != nil {
			return err
		}
		if err := w.serve(conn, "large", func() error { return b.compareWithGit(w) }); err != nil {
			return err
		}
		if err := w.makeClones("small", 200); err != nil {
			return err
		}
		return w.serve(conn, "small", func() error {
			for range manyThreads {
				if _, err := w.thread(1); err != nil {
					return err
				}
			}
			// Copies are removed a moment after their threads end.
			err := s.await("the clean-up", func() error {
				if left, _ := os.ReadDir(filepath.Join(s.dir, "state", "workspaces", "threads")); len(left) > 0 {
					return fmt.Errorf("%d threads still have copies", len(left))
				}
				return nil
			})
			b.add("worker's disk after 200 threads, B", "Rondo", folderSize(filepath.Join(s.dir, "state")))
			return err
		})
	})
}

func (b *bench) compareWithGit(w *editBench) error {
	const step, thread = "step of 10 files, ms", "new thread of one step, ms"
	if _, err := w.thread(1); err != nil { // It warms the worker.
		return err
	}
	queue := prefix.QueueStream()
	for run := range b.runs {
		tree := filepath.Join(w.dir, fmt.Sprint("tree", run))
		added, err := w.git("large-worker", "worktree add -q --detach "+tree)
		if err != nil {
			return err
		}
		b.add(thread, "git", added)
		began := time.Now()
		if _, err := w.thread(1); err != nil {
			return err
		}
		b.add(thread, "Rondo", milliseconds(began))

		var commits []float64
		for round := range editRounds {
			if err := edit(tree, round); err != nil {
				return err
			}
			took, err := w.git(filepath.Base(tree), "add -A", "commit -qm step")
			if err != nil {
				return err
			}
			commits = append(commits, took)
		}
		b.add(step, "git", quantile(commits, 0.5))
		disk := w.disk(queue)
		steps, err := w.thread(editRounds + 1)
		if err != nil {
			return err
		}
		b.add(step, "Rondo", quantile(steps, 0.5))
		b.add("bus B/step", "Rondo", (w.disk(queue)-disk)/(editRounds+1))
		if err := os.RemoveAll(tree); err != nil {
			return err
		}
	}
	for _, row := range []string{step, thread} {
		b.add(row, "ratio", b.median(row, "Rondo")/b.median(row, "git"))
	}
	return nil
}

type editBench struct {
	*site
	client *client.Client
	// starter is the folder in which threads start, and calls gets the time of each call of the role.
	starter string
	calls   chan time.Time
}

// git times commands in a folder of the site.
func (w *editBench) git(dir string, commands ...string) (ms float64, err error) {
	began := time.Now()
	for _, command := range commands {
		cmd := w.command(append([]string{"git", "-C", dir, "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"}, strings.Fields(command)...)...)
		if _, err := output(cmd); err != nil {
			return 0, err
		}
	}
	return milliseconds(began), nil
}

// makeClones makes a repository, with a clone for the starter and one for the worker.
func (w *editBench) makeClones(name string, files int) error {
	for n := range files {
		path := sourceFile(filepath.Join(w.dir, name), n)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintf("a line of file %d\n", n), 50)), 0o666)); err != nil {
			return err
		}
	}
	if _, err := w.git(name, "init -q", "add -A", "commit -qm first", "repack -adq", "clone -q . ../"+name+"-starter", "clone -q . ../"+name+"-worker"); err != nil {
		return err
	}
	// Git reads again each file that is no older than the index, as a checkout in use has none.
	time.Sleep(time.Second)
	_, err := w.git(name+"-starter", "status -s")
	return err
}

func sourceFile(root string, n int) string {
	return filepath.Join(root, fmt.Sprint("folder", n/filesPerFolder), fmt.Sprint("file", n))
}

func edit(root string, round int) error {
	for n := range editedFiles {
		if err := os.WriteFile(sourceFile(root, n*19), fmt.Appendf(nil, "file %d in round %d\n", n, round), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// serve calls use while a worker runs in that repository's clone.
func (w *editBench) serve(conn *bus.Bus, name string, use func() error) error {
	w.starter, w.calls = filepath.Join(w.dir, name+"-starter"), make(chan time.Time, 2*editRounds)
	was, err := os.Getwd()
	if err = errors.Join(err, os.Chdir(filepath.Join(w.dir, name+"-worker"))); err != nil {
		return err
	}
	defer func() { _ = os.Chdir(was) }()
	worker := roleworkers.New(conn, roleworkers.Options{Workspace: schemas.WorkspaceGit, StateDir: filepath.Join(w.dir, "state")})
	worker.Role("edit", "edit", roleworkers.HandlerFunc(func(_ context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		w.calls <- time.Now()
		rest := req.Messages[len(req.Messages)-1].Content[1:]
		return roleworkers.Response{Content: rest, Meta: fmt.Appendf(nil, `{"more": %t}`, rest != "")}, edit(req.Dir, req.Round)
	}))
	defer background(w.ctx, worker.Run)()
	return use()
}

// thread runs one to its end, and returns the milliseconds from each call of its role to the next.
func (w *editBench) thread(rounds int) (steps []float64, err error) {
	file, err := client.Parse("edit.yaml", editSource)
	if err != nil {
		return nil, err
	}
	id, err := w.client.Start(w.ctx, file, strings.Repeat("x", rounds), client.StartOptions{Cwd: w.starter, Limits: client.Limits{MaxRounds: rounds}})
	if err != nil {
		return nil, err
	}
	t, err := await(w.ctx, w.client, id, schemas.Completed)
	if err != nil {
		return nil, err
	}
	for _, st := range t.Steps {
		if st.Changes == nil || st.Changes.Count != editedFiles {
			return nil, fmt.Errorf("step %d of thread %s recorded %+v, not %d files", st.Number, id, st.Changes, editedFiles)
		}
	}
	for last := <-w.calls; len(w.calls) > 0; {
		next := <-w.calls
		steps, last = append(steps, next.Sub(last).Seconds()*1000), next
	}
	return steps, nil
}

func folderSize(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
		}
		return nil
	})
	return bytes
}
