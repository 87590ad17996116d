//go:build unix

package sdktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

// installing is for a test that fetches packages, which takes a while.
func installing(t *testing.T) {
	if testing.Short() {
		t.Skip("skipped: this test installs packages")
	}
	t.Parallel()
}

// freshCopy returns a copy of one of the checkout's folders with nothing built in it.
func freshCopy(t *testing.T, folder string) string {
	dir := t.TempDir()
	for name := range strings.SplitSeq(run(t, repo(folder), "git", "ls-files", "-co", "--exclude-standard"), "\n") {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		write(t, filepath.Join(dir, name), string(must(os.ReadFile(repo(folder+"/"+name)))))
	}
	return dir
}

func serves(t *testing.T, argv []string, env ...string) {
	s := newSite(t)
	s.worker(argv, env...)
	equal(t, s.ends(s.start("act", verdict, "typed"), schemas.Completed).Result.Text, "typed")
}

func TestAWheelServesARole(t *testing.T) {
	installing(t)
	k, app := python(t), t.TempDir()
	run(t, app, k.roles[0], "-m", "pip", "wheel", "--no-deps", freshCopy(t, "roleworkers/python"))
	wheel := must(filepath.Glob(app + "/rondo_worker-*.whl"))[0]
	run(t, app, k.roles[0], "-m", "pip", "install", "--no-compile", "--target", "packages", wheel)
	must(os.Stat(app + "/packages/rondo_worker/py.typed"))
	// With -S it has no packages but those.
	serves(t, []string{k.roles[0], "-S", k.roles[1]}, "PYTHONPATH="+app+"/packages")
}

func TestAFolderAndATarballEachServeARole(t *testing.T) {
	installing(t)
	k, folder := typescript(t), freshCopy(t, "roleworkers/typescript")
	install := func(what string) {
		app := t.TempDir()
		write(t, app+"/package.json", "{}")
		run(t, app, "npm", "install", "--prefer-offline", "--omit=dev", what)
		must(os.Stat(app + "/node_modules/rondo-worker/dist/index.d.ts"))
		serves(t, []string{k.roles[0], write(t, app+"/roles.mjs", string(must(os.ReadFile(k.roles[1]))))})
	}
	install(folder)
	install(folder) // Now that it has a node_modules, npm must not prune that.
	packed := t.TempDir()
	tarball := run(t, folder, "npm", "pack", "--pack-destination", packed)
	check(t, os.RemoveAll(folder))
	install(filepath.Join(packed, tarball))
}

func TestThePolyglotExample(t *testing.T) {
	installing(t)
	python(t)
	typescript(t)
	dir, rondo := t.TempDir(), testnats.Build(t, "github.com/rondo/rondo/cmd/rondo")
	run(t, dir, "sh", "-ec", `
		export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
		git init -q
		for files in 'a b' 'a b' 'a c'; do
			for file in $files; do echo line >>$file; done
			git add . && git -c user.name=test -c user.email=test@example.com commit -qm change
		done`)
	example := repo("examples/polyglot")
	report := run(t, dir, "env", "RONDO="+rondo, "RONDO_NATS=", "RONDO_DATA="+t.TempDir(), example+"/run")
	contains(t, report, "# Hotspots in the last 3 commits", "| a | 3 | 3 | b |\n| b | 2 | 2 | a |\n| c | 1 | 1 |  |")

	for lang, file := range map[string]string{"python": "/meta.py", "typescript": "/meta.ts"} {
		equal(t, run(t, example, rondo, "types", "workflow.yaml", "--lang", lang), strings.TrimSpace(string(must(os.ReadFile(example+file)))))
	}
}
