// Package layout holds the rule for what each package may import.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rondo/rondo/"

// A package may import only those on earlier lines, and those of its own entry. An entry
// covers the packages under it, unless they have one of their own.
var layers = [][]string{
	{"schemas"},
	{"internal/text", "internal/validate", "internal/metatype"},
	{"internal/thread", "workflow"},
	// The packages above do no I/O.
	{"internal/tracing", "internal/disk"},
	{"bus", "internal/export", "internal/textfile", "internal/schedule", "internal/git"},
	{"internal/workspace"},
	{"store", "internal/queue"},
	{"internal/decide", "internal/pool", "internal/family"},
	{"internal/registry"},
	{"moderator", "roleworkers", "client", "workflow/workflowtest", "internal/typegen"},
	{"internal/runner", "internal/tui", "internal/metrics", "internal/conformance"},
	{"internal/roles", "workflow/local"},
	{"internal/httpapi", "internal/unattended", "internal/mcp"},
	{"cmd/rondo", "examples", "deploy"},
	{"internal/testkit", "internal/killtest", "internal/formattest", "internal/docstest", "internal/layout"},
}

const pureLayers = 3

// place returns the line and the entry of a package, or -1.
func place(pkg string) (layer int, entry string) {
	layer = -1
	for i, entries := range layers {
		for _, e := range entries {
			if strings.HasPrefix(pkg+"/", e+"/") && len(e) > len(entry) {
				layer, entry = i, e
			}
		}
	}
	return layer, entry
}

func allowed(pkg, imported string) bool {
	layer, entry := place(pkg)
	if own, ok := strings.CutPrefix(imported, module); ok {
		otherLayer, otherEntry := place(own)
		return otherEntry == entry || otherLayer < layer
	}
	return layer >= pureLayers || !slices.ContainsFunc([]string{"os", "net/http", "syscall", "github.com/nats-io"}, func(io string) bool {
		return imported == "net" || strings.HasPrefix(imported+"/", io+"/")
	})
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		if layer, _ := place(pkg); layer < 0 {
			t.Errorf("%s has no place in the layers; give it one", pkg)
			continue
		}
		for _, imported := range fields[1:] {
			if !allowed(pkg, imported) {
				t.Errorf("%s may not import %s", pkg, imported)
			}
		}
	}
}

// Once a program can run a template, the linker keeps every exported method of every package,
// and the binary is a fifth larger. gRPC runs one, in x/net/trace.
func TestNothingInTheBinaryRunsATemplate(t *testing.T) {
	// These import a template package, in code that Rondo does not reach.
	harmless := []string{"text/template", "github.com/spf13/cobra", "cel.dev/cel-go/cel"}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"cmd/rondo").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if !slices.Contains(harmless, fields[0]) && (slices.Contains(fields, "text/template") || slices.Contains(fields, "html/template")) {
			t.Errorf("%s imports a template package; see whether go build -ldflags=-dumpdep ./cmd/rondo now prints <ReflectMethod>", fields[0])
		}
	}
}

func TestAWrongImportFails(t *testing.T) {
	for pkg, imported := range map[string]string{
		"client":            module + "moderator",
		"store":             module + "internal/decide/file",
		"roleworkers/agent": module + "client",
		"workflow":          module + "workflow/local",
		"cmd/rondo":         module + "internal/testkit/testbus",
		"internal/text":     "os",
		"internal/thread":   "github.com/nats-io/nats.go",
	} {
		if allowed(pkg, imported) {
			t.Errorf("%s may import %s", pkg, imported)
		}
	}
}
