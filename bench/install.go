package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// cached returns the path of name in the cache, which is outside the repository.
func cached(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "rondo-bench")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o755)
}

// install returns a folder of the cache that commands have filled, now or earlier.
func (b *bench) install(name string, commands func(dir string) [][]string) (string, error) {
	dir, err := cached(name)
	if err != nil {
		return "", err
	}
	done := filepath.Join(dir, ".installed")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	log.Printf("installing %s into %s", name, dir)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := b.execute(commands(dir)...); err != nil {
		return "", fmt.Errorf("cannot install %s: %w", name, err)
	}
	return dir, os.WriteFile(done, nil, 0o644)
}

func (b *bench) execute(commands ...[]string) error {
	for _, args := range commands {
		if _, err := output(exec.CommandContext(b.ctx, args[0], args[1:]...)); err != nil {
			return err
		}
	}
	return nil
}

// build compiles a Go program of the module in dir. Each peer's driver is a program
// of its own, so that a case compiles no other case's SDK.
func (b *bench) build(dir, pkg string) (string, error) {
	program, err := cached(filepath.Join("bin", filepath.Base(pkg)))
	if err != nil {
		return "", err
	}
	log.Printf("building %s", pkg)
	return program, b.execute([]string{"go", "-C", dir, "build", "-buildvcs=false", "-o", program, pkg})
}

// firstOf returns the first of the programs that is on the PATH.
func firstOf(names ...string) (path string, err error) {
	for _, name := range names {
		path, missing := exec.LookPath(name)
		if missing == nil {
			return path, nil
		}
		err = errors.Join(err, missing)
	}
	return "", fmt.Errorf("install one of %v: %w", names, err)
}
