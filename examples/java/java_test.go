package java_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/internal/conformance"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestWorkerPassesTheMinimalLevel(t *testing.T) {
	java, mvn := testenv.Need(t, "java"), testenv.Need(t, "mvn")

	// Building a copy keeps the checkout clean, and lets the test cache see the sources.
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "src"), os.DirFS("src")); err != nil {
		t.Fatal(err)
	}
	pom, err := os.ReadFile("pom.xml")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
		t.Fatal(err)
	}

	// Short-lived JVMs start sooner without the optimizing compiler.
	const quickStart = "-XX:TieredStopAtLevel=1"
	build := exec.CommandContext(t.Context(), mvn, "--batch-mode", "--quiet")
	build.Dir = dir
	build.Env = append(os.Environ(), "MAVEN_OPTS="+quickStart+" "+os.Getenv("MAVEN_OPTS"))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("mvn: %v\n%s", err, out)
	}

	classPath := filepath.Join(dir, "target/classes") + string(os.PathListSeparator) + filepath.Join(dir, "target/dependency/*")
	report, err := conformance.Run(t.Context(), conformance.Options{
		Argv:  []string{java, quickStart, "-cp", classPath, "Probe"},
		Level: conformance.Minimal,
	})
	if err != nil {
		t.Fatal(err)
	}
	if !report.Passed || len(report.With(conformance.Skipped)) > 0 {
		t.Fatal(report)
	}
}
