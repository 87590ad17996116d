package main

import (
	"context"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/rondo/rondo/workflow"
)

// code formats the latest draft, without the imports that the reviewer objected to.
func code(_ context.Context, chain []workflow.Message) (result workflow.Result[Code], err error) {
	draft, ok := Flow.Coder.Last(chain)
	if !ok {
		draft = chain[0]
	}
	var verdict Verdict
	if last, ok := Flow.Reviewer.Last(chain); ok {
		if verdict, err = Flow.Reviewer.Meta(last); err != nil {
			return result, err
		}
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "draft.go", draft.Content, parser.ParseComments)
	if err != nil {
		return result, workflow.Permanent(err) // Another attempt would read the same text.
	}
	for _, decl := range file.Decls {
		if imports, ok := decl.(*ast.GenDecl); ok && imports.Tok == token.IMPORT {
			imports.Specs = slices.DeleteFunc(imports.Specs, func(spec ast.Spec) bool {
				return slices.Contains(verdict.UnusedImports, importName(spec.(*ast.ImportSpec)))
			})
		}
	}
	var out strings.Builder
	err = format.Node(&out, files, file)
	return workflow.Result[Code]{Content: out.String(), Meta: Code{Lines: strings.Count(out.String(), "\n")}}, err
}

// review approves a draft that uses each of its imports from the standard library.
func review(_ context.Context, chain []workflow.Message) (result workflow.Result[Verdict], err error) {
	file, err := parser.ParseFile(token.NewFileSet(), "draft.go", chain[len(chain)-1].Content, 0)
	if err != nil {
		return result, err
	}
	used := map[string]bool{"_": true, ".": true, "C": true}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok {
				used[name.Name] = true
			}
		}
	}
	var unused []string
	for _, spec := range file.Imports {
		if name := importName(spec); !used[name] && !strings.Contains(spec.Path.Value, ".") {
			unused = append(unused, name)
		}
	}
	if len(unused) > 0 {
		return workflow.Result[Verdict]{Content: "Remove the unused imports: " + strings.Join(unused, ", "), Meta: Verdict{UnusedImports: unused}}, nil
	}
	return workflow.Result[Verdict]{Content: "Approved.", Meta: Verdict{Approved: true}}, nil
}

func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	return path.Base(strings.TrimSuffix(strings.Trim(spec.Path.Value, `"`), "/v2"))
}
