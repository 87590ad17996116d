//go:build unix

package sdktest

import (
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

func TestAWorkerLeavesFilesAsTheyAreAndMergesToOthers(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := newSite(t)
		s.worker(k.roles)
		id := s.startFile("{name: sdk, workspace: git, roles: {act: {"+verdict+"}}, routes: {START: act, act: END}}", "typed")
		thread := s.ends(id, schemas.Completed)
		equal(t, thread.Workspace && thread.Steps[0].Changes == nil, true)

		id, prefix := store.NewID(), s.bus.Prefix()
		merge, err := schemas.Encode(&schemas.Signal{
			Thread: id, Workflow: "sdk", Role: "act", Step: 1, Dispatch: 1, Attempt: 1, Seq: 1, Reply: prefix.Result("inbox", id, 1),
			Files: &schemas.StepFiles{From: schemas.FirstFiles, Merge: &schemas.Change{From: schemas.FirstFiles}},
		})
		check(t, err)
		check(t, s.bus.Put(t.Context(), prefix.Signal("sdk", "act", id, 1), merge))
		testenv.Until(t, "the merge to be handed back", func() bool {
			info, err := s.bus.ConsumerInfo(t.Context(), schemas.RoleConsumer("sdk", "act"))
			return err == nil && info.NumRedelivered > 0
		})
	})
}
