// Portcheck type-checks the module for the operating systems that it is given:
//
//	go run ./internal/portcheck darwin windows
//
// It finds a name that one of them lacks. A cross build finds a little more, but first
// compiles every dependency, which takes minutes for each system.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: portcheck GOOS...")
	}
	for _, system := range os.Args[1:] {
		if err := check(system); err != nil {
			log.Fatalf("on %s:\n%v", system, err)
		}
	}
}

// listed is a package as go list gives it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

type importer func(path string) *types.Package

func (i importer) Import(path string) (*types.Package, error) { return i(path), nil }

func check(system string) error {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=0", "GOFLAGS="), os.Stderr
	out, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	var mistakes []error
	positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); { // Each comes after what it imports.
		var p listed
		if err := packages.Decode(&p); err != nil {
			return err
		} else if checked[p.ImportPath] != nil {
			continue
		}
		files := make([]*ast.File, len(p.GoFiles))
		for i, name := range p.GoFiles {
			if files[i], err = parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
				return err
			}
		}
		config := types.Config{
			IgnoreFuncBodies: p.DepOnly,
			Importer:         importer(func(path string) *types.Package { return checked[cmp.Or(p.ImportMap[path], path)] }),
			Error:            func(err error) { mistakes = append(mistakes, err) },
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, positions, files, nil) // Error has been given them all.
	}
	return errors.Join(mistakes...)
}
