// Package apicheck_test compares the exported Go API with testdata/api.txt. A line
// of that file may never change or go, since programs rely on it. To record
// additions: go test ./internal/apicheck -add
package apicheck_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var add = flag.Bool("add", false, "record what was added to the API")

const (
	root     = "../.."
	recorded = "testdata/api.txt"
)

func TestTheAPIIsTheRecordedOne(t *testing.T) {
	data, err := os.ReadFile(recorded)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	current := exported(t)
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("changed or removed, which breaks programs: %s", line)
		}
	}
	if *add && !t.Failed() {
		if err := os.WriteFile(recorded, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(promised, line) {
			t.Errorf("new, and must be kept for ever; if that is meant, run this test with -add: %s", line)
		}
	}
}

func exported(t *testing.T) (lines []string) {
	private := []string{"internal", "cmd", "examples", "bench", "testdata", "node_modules"}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (slices.Contains(private, entry.Name()) || entry.Name()[0] == '.'):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		pkg, _ := filepath.Rel(root, filepath.Dir(path))
		for _, decl := range file.Decls {
			for _, line := range describe(decl) {
				lines = append(lines, filepath.ToSlash(pkg)+": "+line)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func describe(decl ast.Decl) (lines []string) {
	switch d := decl.(type) {
	case *ast.FuncDecl:
		if receiver := list(d.Recv); d.Name.IsExported() && (receiver == "" || ast.IsExported(strings.TrimPrefix(receiver, "*"))) {
			lines = append(lines, fmt.Sprintf("func (%s) %s[%s](%s) (%s)", receiver, d.Name, list(d.Type.TypeParams), list(d.Type.Params), list(d.Type.Results)))
			lines[0] = strings.NewReplacer("func () ", "func ", "[](", "(", ") ()", ")").Replace(lines[0])
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch s := spec.(type) {
			case *ast.TypeSpec:
				lines = append(lines, describeType(s)...)
			case *ast.ValueSpec:
				for i, name := range s.Names {
					if name.IsExported() && d.Tok == token.CONST && i < len(s.Values) {
						lines = append(lines, fmt.Sprintf("const %s = %s", name, types.ExprString(s.Values[i])))
					} else if name.IsExported() {
						lines = append(lines, fmt.Sprintf("%s %s", d.Tok, name))
					}
				}
			}
		}
	}
	return lines
}

// describeType gives each field a line, with its tag, so that wire names are held too.
func describeType(s *ast.TypeSpec) []string {
	if !s.Name.IsExported() {
		return nil
	}
	fields, ok := s.Type.(*ast.StructType)
	if !ok {
		return []string{fmt.Sprintf("type %s %s", s.Name, types.ExprString(s.Type))}
	}
	lines := []string{fmt.Sprintf("type %s struct", s.Name)}
	for _, field := range fields.Fields.List {
		kind := types.ExprString(field.Type)
		if field.Tag != nil {
			kind += " " + field.Tag.Value
		}
		if len(field.Names) == 0 {
			lines = append(lines, fmt.Sprintf("field %s embeds %s", s.Name, kind))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", s.Name, name, kind))
			}
		}
	}
	return lines
}

// list gives the types of parameters or results, whose names may change freely.
func list(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var kinds []string
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			kinds = append(kinds, types.ExprString(field.Type))
		}
	}
	return strings.Join(kinds, ", ")
}
