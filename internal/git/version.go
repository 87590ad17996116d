package git

import (
	"context"
	"fmt"
	"os/exec"
	"sync"

	"github.com/rondo/rondo/workflow"
)

// Git 2.38 brought merge-tree --write-tree.
const minMajor, minMinor = 2, 38

// recent holds the paths of the programs that passed. A failure is not kept, so that an
// upgrade needs no restart.
var recent sync.Map

// CheckVersion returns a [workflow.Misconfigured] error if git is missing or too old for workspaces.
func CheckVersion(ctx context.Context) error {
	path, _ := exec.LookPath("git")
	if _, ok := recent.Load(path); ok {
		return nil
	}
	out, err := Repo{}.Run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	_, _ = fmt.Sscanf(out, "git version %d.%d", &major, &minor)
	if major < minMajor || major == minMajor && minor < minMinor {
		return workflow.Misconfigured(fmt.Errorf("%s is %.60q, which is too old for a workspace; install git %d.%d or later", path, out, minMajor, minMinor))
	}
	recent.Store(path, true)
	return nil
}
