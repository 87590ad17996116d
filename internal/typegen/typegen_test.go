package typegen_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/typegen"
)

const source = `name: "odd\ncoding: */ names"
roles:
  code-review:
    meta:
      approved: {type: boolean, description: "type: yes */\nor no"}
      verdict: {enum: [ship, "fi\"x"]}
      found:
        type: array
        items: {type: object, properties: {line: {type: integer}, note: {type: [string, null]}}, required: [line]}
  code_review:
    meta: {class: string, a-b: number, a_b: "null", 审查: object, 2nd: array, "-": integer, __x: true}
  "审查 */":
    meta:
      tags: {type: array, items: {enum: [a, b, null]}}
      tree: {type: object, properties: {children: {type: array, items: {$ref: "#"}}}}
  1: {check: [x]}
  None:
routes: {START: code-review, code-review: code_review, code_review: "审查 */", "审查 */": 1, 1: None, None: END}
`

func generate(t *testing.T, source, lang string) (string, error) {
	t.Helper()
	f, err := file.Parse("w.yaml", source)
	if err != nil {
		t.Fatal(err)
	}
	return typegen.Generate(f, lang)
}

// checkTypes has a type checker judge the output with a right and a wrong use.
func checkTypes(t *testing.T, lang, right, wrong string, check func(code string) (report string, ok bool)) {
	t.Helper()
	code, err := generate(t, source, lang)
	if err != nil {
		t.Fatal(err)
	}
	if report, ok := check(code + right); !ok {
		t.Fatalf("%s\n%s", report, code)
	}
	if report, ok := check(code + wrong); ok || !strings.Contains(report, "proved") {
		t.Errorf("a misspelt field was not found: %s", report)
	}
}

func withTool(t *testing.T, file, tool string, args ...string) func(string) (string, bool) {
	testenv.Need(t, tool)
	dir := t.TempDir()
	return func(code string) (string, bool) {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), tool, append(args, file)...)
		cmd.Dir = dir
		report, err := cmd.CombinedOutput()
		return string(report), err == nil
	}
}

func TestGo(t *testing.T) {
	right := `var _ = CodeReviewMeta{Approved: true, Found: []CodeReviewMetaFoundItem{{Line: int64(1), Note: new(string)}}}
		var _ = CodeReviewMeta2{AB: 0.5, AB2: nil, Field2nd: []any{}}
		var _ = Role1Meta{Ok: true, ExitCode: 1}`
	checkTypes(t, "go", right, "var _ = CodeReviewMeta{Aproved: true}", func(code string) (string, bool) {
		set := token.NewFileSet()
		file, err := parser.ParseFile(set, "meta.go", code, 0)
		if err == nil {
			_, err = new(types.Config).Check("meta", set, []*ast.File{file}, nil)
		}
		if err != nil {
			return err.Error(), false
		}
		return "", true
	})
}

func TestPython(t *testing.T) {
	use := `m: CodeReviewMeta = {"approved": True, "verdict": "ship", "found": [{"line": 1}, {"line": 2, "note": None}]}`
	checkTypes(t, "python", use, strings.Replace(use, "approved", "aproved", 1), withTool(t, "meta.py", "mypy", "--strict"))
}

func TestTypeScript(t *testing.T) {
	use := `export const m: CodeReviewMeta = {approved: true, verdict: "ship", found: [{line: 1}, {line: 2, note: null}]}`
	checkTypes(t, "typescript", use, strings.Replace(use, "approved", "aproved", 1), withTool(t, "meta.ts", "tsc", "--strict", "--noEmit"))
}

func TestRefusals(t *testing.T) {
	if _, err := generate(t, source, "rust"); err == nil || !strings.Contains(err.Error(), "go, python or typescript") {
		t.Errorf("an unknown language: %v", err)
	}
	if _, err := generate(t, strings.Replace(source, "a-b", `"a,b"`, 1), "go"); err == nil || !strings.Contains(err.Error(), `"a,b"`) {
		t.Errorf("a field that no struct tag can name: %v", err)
	}
}
