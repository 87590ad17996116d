//go:build unix

package sdktest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// An app is a user's folder outside the checkout, with a copy of examples/triage.
type app struct {
	t                  *testing.T
	dir, python, rondo string
}

func newApp(t *testing.T) app {
	return app{t, freshCopy(t, "examples/triage"), python(t).roles[0], testnats.Build(t, "github.com/rondo/rondo/cmd/rondo")}
}

// runPython runs Python with the packages that pip has put in the app.
func (a app) runPython(args ...string) string {
	return run(a.t, a.dir, append([]string{"env", "RONDO=" + a.rondo, "PYTHONPATH=" + a.dir + "/packages", a.python}, args...)...)
}

// install installs both clients, and runs the example with each.
func (a app) install(ofPython, ofTypeScript string) {
	a.runPython("-m", "pip", "install", "--no-compile", "--no-deps", "--no-build-isolation", "--target", "packages", ofPython)
	must(os.Stat(a.dir + "/packages/rondo_client/py.typed"))
	write(a.t, a.dir+"/package.json", "{}")
	run(a.t, a.dir, "npm", "install", "--prefer-offline", "--no-audit", ofTypeScript)
	for name, approve := range map[string][]string{"Python": nil, "TypeScript": {"node", "approve.mjs"}} {
		contains(a.t, a.runPython(append([]string{"demo.py"}, approve...)...),
			"Label #7 (Crash on Windows when the path has a space) as bug, windows?",
			name+" client: bug windows", "completed: started by webhook, approved by triage-desk")
	}
}

func TestTheClientsFromBuiltPackages(t *testing.T) {
	installing(t)
	typescript(t)
	a, tools := newApp(t), repo("roleworkers/typescript/node_modules")
	a.runPython("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", freshCopy(t, "client/python"))
	tarball := run(t, freshCopy(t, "client/typescript"), "env", "PATH="+tools+"/.bin:"+os.Getenv("PATH"), "npm", "pack", "--pack-destination", a.dir)
	a.install(must(filepath.Glob(a.dir + "/rondo_client-*.whl"))[0], "./"+tarball)

	run(t, a.dir, tools+"/.bin/tsc", "--noEmit", "--strict", "--allowJs", "--checkJs", "--skipLibCheck",
		"--module", "nodenext", "--typeRoots", tools+"/@types", "--types", "node", "approve.mjs")
	contains(t, a.runPython("-m", "pytest", "-q", "-p", "no:cacheprovider", repo("client/python/tests")), " passed")

	data := "RONDO_DATA=" + t.TempDir()
	must(testnats.Start(t, a.dir, a.dir+"/serve.log", []string{data}, a.rondo, "serve", "--http", "127.0.0.1:0", "--lazy-sync"))
	var address []byte
	testenv.Until(t, "rondo serve", func() bool {
		address, _ = exec.CommandContext(t.Context(), "env", data, a.rondo, "url", "--web").Output() // It fails until then.
		return len(address) > 0
	})
	suite := write(t, a.dir+"/client.mjs", string(must(os.ReadFile(repo("client/typescript/test/client.mjs")))))
	run(t, a.dir, "env", "RONDO_WEB="+strings.TrimSpace(string(address)), "node", suite)
}

func TestTheClientsFromAGitURL(t *testing.T) {
	installing(t)
	typescript(t)
	a, origin := newApp(t), t.TempDir()
	check(t, os.Mkdir(origin+"/client", 0o700))
	for _, folder := range []string{"client/python", "client/typescript"} {
		check(t, os.Rename(freshCopy(t, folder), filepath.Join(origin, folder)))
	}
	for _, name := range []string{"package.json", ".gitignore"} {
		write(t, filepath.Join(origin, name), string(must(os.ReadFile(repo(name)))))
	}
	run(t, origin, "sh", "-ec", `
		export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
		git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm clients`)
	a.install("git+file://"+origin+"#subdirectory=client/python", "git+file://"+origin)
}
