package apicheck_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/apicheck"
)

const root = "../.."

func TestTheAPIIsTheRecordedOne(t *testing.T) {
	// Users reach these through aliases.
	aliased := regexp.MustCompile(`: (field |func \(\*?)(Report|Divergence)\b`)
	reports := slices.DeleteFunc(exported(t, root+"/internal/replay"), func(line string) bool { return !aliased.MatchString(line) })
	apicheck.Compare(t, "testdata/api.txt", append(exported(t, root), reports...))
}

func exported(t *testing.T, dir string) (lines []string) {
	private := []string{"internal", "cmd", "examples", "bench", "testdata", "node_modules"}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != dir && (slices.Contains(private, entry.Name()) || entry.Name()[0] == '.'):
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
	return lines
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
