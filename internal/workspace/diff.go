package workspace

import (
	"context"
	"io"
	"path/filepath"

	"github.com/rondo/rondo/internal/git"
)

// Diff writes a patch that git apply takes, or with stat a summary of it. folder is where
// the commits that the bus does not carry are found or fetched. They are also looked for in
// the starter's folder, if that is on this machine. The bus names that one, so it is only read.
func Diff(ctx context.Context, out io.Writer, folder, starters string, from, to Files, stat bool) (err error) {
	defer classify(ctx, &err)
	if err := from.check(); err != nil {
		return err
	}
	r, remove, err := tempRepo(ctx, folder, to)
	if err != nil {
		return err
	}
	defer remove()
	if filepath.IsAbs(starters) && len(filepath.VolumeName(starters)) <= len("C:") { // A longer one names another machine.
		if c, err := findCheckout(ctx, starters); err == nil && has(ctx, c.Repo, to.Base.Head) {
			if err := r.borrow(ctx, c); err != nil {
				return err
			}
		}
	}
	before, err := r.last(ctx, from)
	if err != nil {
		return err
	}
	after, err := r.last(ctx, to)
	if err != nil {
		return err
	}
	return r.diff(ctx, out, "", before.commit, after.commit, stat)
}

// diff follows the patch with that of each submodule, whose files git apply would otherwise pass over.
func (r *repo) diff(ctx context.Context, out io.Writer, prefix, from, to string, stat bool) error {
	format := []string{"--patch", "--binary", "--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix}
	if stat {
		format = []string{"--stat=100", "--summary"}
		if prefix != "" {
			format = append(format, "--line-prefix= "+prefix+":")
		}
	}
	args := append([]string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none"}, format...)
	if prefix != "" { // The lines of a rename take no prefix.
		args = append(args, "--no-renames")
	}
	if _, err := r.Set("diff.suppressBlankEmpty", "false").Stream(ctx, nil, out, append(args, from, to)...); err != nil {
		return err
	}
	deltas, err := r.Deltas(ctx, from, to)
	for _, d := range deltas {
		if err == nil && d.OldMode == git.Gitlink && d.Mode == git.Gitlink && inside(d.Path) {
			path := prefix + d.Path
			// Without the commits, the line that names them is all that can be shown.
			if r.need(ctx, path, []string{d.OldID, d.ID}) == nil {
				err = r.diff(ctx, out, path+"/", d.OldID, d.ID, stat)
			}
		}
	}
	return err
}
