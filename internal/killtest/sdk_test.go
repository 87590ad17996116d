//go:build unix

package killtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

var sdks = []string{"python", "typescript"}

// sdkCommand returns what runs the test's worker for an SDK, or nil if `.ci/sdks install`
// has not installed that.
func sdkCommand(t *testing.T, sdk string) []string {
	root, err := filepath.Abs("../..")
	must(t, err)
	needs, argv := filepath.Join(root, ".tools/python/bin/python"), []string(nil)
	if argv = []string{needs, "worker.py"}; sdk == "typescript" {
		needs = filepath.Join(root, "roleworkers/typescript/dist/index.js")
		argv = []string{"node", "worker.mjs", needs}
	}
	if _, err := os.Stat(needs); err != nil {
		return nil
	}
	return argv
}

func (s *site) startWorkerIn(language string) *service {
	if language == "go" {
		return s.startGoWorker("go-worker")
	}
	argv := sdkCommand(s.t, language)
	if argv == nil {
		testenv.Missing(s.t, "the "+language+" SDK (.ci/sdks install)")
	}
	return s.start(language+"-worker", argv...)
}

// installedSDKs leaves out an SDK that is not installed, for which
// TestThawedWorkerRunsNoFinishedStep is skipped, or fails in CI.
func (s *site) installedSDKs() (installed []string) {
	for _, sdk := range sdks {
		if sdkCommand(s.t, sdk) != nil {
			installed = append(installed, sdk)
		} else {
			s.t.Logf("going on without the %s SDK, which is not installed", sdk)
		}
	}
	return installed
}
