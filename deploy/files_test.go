//go:build unix

package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// scratch returns a copy of this folder, with a new .env.
func scratch(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(".")))
	must(t, os.RemoveAll(filepath.Join(dir, ".env")))
	run(t, dir, "./make-env")
	return dir
}

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "RONDO_AGENT=openai:some-model"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", argv, err, out)
	}
	return string(out)
}

func rondo(t *testing.T) string { return testnats.Build(t, "github.com/rondo/rondo/cmd/rondo") }

// wantAccepted has rondo parse a command line, and run nothing.
func wantAccepted(t *testing.T, args []string) {
	t.Helper()
	if out := run(t, ".", slices.Concat([]string{rondo(t)}, args, []string{"--help"})...); !strings.Contains(out, "rondo "+args[0]+" ") {
		t.Errorf("rondo has no command %q", args[0])
	}
}

func TestDockerfile(t *testing.T) {
	t.Parallel()
	run(t, ".", testnats.Tool(t, "..", "hadolint"), "--failure-threshold", "style", "Dockerfile")
	text, err := os.ReadFile("Dockerfile")
	must(t, err)
	_, cmd, _ := strings.Cut(string(text), "\nCMD ")
	var args []string
	must(t, json.Unmarshal([]byte(cmd), &args))
	wantAccepted(t, args)
}

func TestCompose(t *testing.T) {
	t.Parallel()
	var project struct {
		Services map[string]struct {
			Image   string
			Command []string
		}
	}
	must(t, json.Unmarshal([]byte(run(t, scratch(t), testnats.Tool(t, "..", "docker-compose"), "config", "--format", "json")), &project))
	for _, name := range []string{"serve", "moderator", "worker"} {
		wantAccepted(t, project.Services[name].Command)
	}
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	dir := scratch(t)
	manifests := run(t, dir, testnats.Tool(t, "..", "kubectl"), "kustomize")
	must(t, os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(manifests), 0o600))
	documents := strings.Split(manifests, "\n---\n")
	if out := run(t, dir, testnats.Tool(t, "..", "kubernetes-validate"), "--strict", "all.yaml"); strings.Count(out, " passed ") != len(documents) {
		t.Errorf("not all of %d resources were validated:\n%s", len(documents), out)
	}
	for _, document := range documents {
		if strings.Contains(document, "\nkind: Deployment\n") {
			var deployment struct {
				Spec struct {
					Template struct {
						Spec struct{ Containers []struct{ Args []string } }
					}
				}
			}
			must(t, yaml.Unmarshal([]byte(document), &deployment))
			wantAccepted(t, deployment.Spec.Template.Spec.Containers[0].Args)
		}
	}
}

func TestSystemd(t *testing.T) {
	t.Parallel()
	analyze, dir := testenv.Need(t, "systemd-analyze"), t.TempDir()
	for file, unit := range map[string]string{"serve": "serve", "moderator": "moderator", "worker@": "worker@review"} {
		text, err := os.ReadFile("systemd/rondo-" + file + ".service")
		must(t, err)
		wantAccepted(t, strings.Fields(string(regexp.MustCompile(`ExecStart=\S+(.*)`).FindSubmatch(text)[1])))
		path := filepath.Join(dir, "rondo-"+unit+".service")
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "/usr/local/bin/rondo", rondo(t))), 0o600))
		// A key that it does not know is only a warning to it.
		if out := run(t, dir, analyze, "verify", path); strings.Contains(out, "rondo-") {
			t.Errorf("%s:\n%s", unit, out)
		}
	}
}
