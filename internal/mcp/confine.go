package mcp

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

// confined fails the calls whose cwd option leads out of dir. An agent may edit its
// own folder, so a script that could choose any would have more access than was given.
func confined(dir string, next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		for name, cwd := range gjson.ParseBytes(req.Options).Map() {
			// A JSON decoder takes the name in any case.
			if strings.EqualFold(name, "cwd") && leadsOut(dir, cwd.Str) {
				return roleworkers.Response{}, workflow.Permanent(fmt.Errorf(
					"cwd %.200q is not a folder within %s; for any other, the user must give --access full", cwd.Str, dir))
			}
		}
		return next.Handle(ctx, req)
	})
}

func leadsOut(dir, path string) bool {
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return true
	}
	// The two differ where ".." follows a link.
	for _, path := range []string{path, filepath.Clean(path)} {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			path, err = filepath.Rel(root, path)
		}
		if err != nil || !filepath.IsLocal(path) {
			return true
		}
	}
	return false
}
