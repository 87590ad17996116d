package roles

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rondo/rondo/internal/decide/file"
	"github.com/rondo/rondo/internal/disk"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/httprole"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// maxVariable is Linux's limit on one NAME=VALUE, with its closing NUL.
const maxVariable = 128 << 10

var (
	envMark = regexp.MustCompile(`\$\{env\.(\w+)\}`)
	// memos keep the items of an each from decoding the same long list again and again.
	memos = sync.Pool{New: func() any { return &memo{facts: schemas.Facts{Memo: map[string]any{}}} }}
)

// A memo has the facts that were last made of a request's values.
type memo struct {
	values json.RawMessage
	facts  schemas.Facts
}

// invocation fills in this worker's own file from the values of a request.
func invocation(f *file.File, role string, req *roleworkers.Request) (in file.Invocation, err error) {
	m, _ := memos.Get().(*memo)
	defer memos.Put(m)
	if !bytes.Equal(m.values, req.Values) {
		facts := schemas.Facts{Memo: m.facts.Memo}
		if len(req.Values) > 0 {
			if err := json.Unmarshal(req.Values, &facts); err != nil {
				return in, workflow.Permanent(err)
			}
		}
		m.values, m.facts = req.Values, facts
	}
	facts := m.facts
	facts.Round, facts.MaxRounds, facts.Inputs, facts.Item, facts.Index = req.Round, req.MaxRounds, req.Inputs, req.Item, req.Index
	if in, err = f.Invocation(role, &facts); err != nil {
		return in, workflow.Permanent(err)
	}
	return in, nil
}

// placed gives a program or an agent the env and cwd of its role.
func placed(f *file.File, role string, next roleworkers.Handler) roleworkers.Handler {
	return roleworkers.HandlerFunc(func(ctx context.Context, req *roleworkers.Request) (roleworkers.Response, error) {
		own := *req
		in, err := invocation(f, role, req)
		if err == nil {
			own.Env, err = environment(in.Env)
		}
		if err == nil && in.Cwd != "" {
			own.Dir, err = subfolder(req.Dir, in.Cwd)
		}
		if err != nil {
			return roleworkers.Response{}, err
		}
		return next.Handle(ctx, &own)
	})
}

func environment(variables map[string]file.Parts) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		parts := variables[name]
		for i := 0; i < len(parts); i += 2 {
			parts[i] = envMark.ReplaceAllStringFunc(parts[i], func(mark string) string {
				value, set := os.LookupEnv(envMark.FindStringSubmatch(mark)[1])
				if !set {
					err = workflow.Misconfigured(fmt.Errorf("env %s needs %s, which is not set; set it in this worker's environment", name, mark))
				}
				return value
			})
		}
		entry := name + "=" + parts.String()
		switch {
		case err != nil:
			return nil, err
		case strings.ContainsRune(entry, 0):
			return nil, workflow.Permanent(fmt.Errorf("env %s has a NUL character, which no variable can hold; read the value from the request", name))
		case len(entry) >= maxVariable:
			return nil, workflow.Permanent(fmt.Errorf("env %s is %w of %d KiB; read the value from the request", name, schemas.ErrLimit, maxVariable>>10))
		}
		env = append(env, entry)
	}
	return env, nil
}

// subfolder returns the absolute path of cwd, unless its text or a link leads out of dir.
func subfolder(dir, cwd string) (string, error) {
	refuse := func(why string) error { return workflow.Permanent(fmt.Errorf("cwd %.200q %s", cwd, why)) }
	const leadsOut = "leads out of the role's folder; give a folder within it, such as packages/api"
	if !filepath.IsLocal(cwd) {
		return "", refuse(leadsOut)
	}
	root, err := filepath.Abs(cmp.Or(dir, "."))
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(filepath.Join(root, cwd))
	if errors.Is(err, fs.ErrNotExist) {
		return "", refuse("is not there in " + root + "; make that folder in an earlier step, or correct the value")
	} else if err != nil {
		return "", refuse("cannot be used: " + err.Error())
	}
	if inside, _ := disk.Within(root, path); !inside {
		return "", refuse(leadsOut)
	}
	return path, nil
}

func httpRole(f *file.File, role file.Role) roleworkers.Handler {
	return httprole.Send(func(req *roleworkers.Request) (httprole.Message, error) {
		in, err := invocation(f, role.Name, req)
		m := httprole.Message{Method: role.HTTP.Method, URL: httprole.Text(in.URL), Headers: map[string]httprole.Text{}, Body: in.Body}
		for name, value := range in.Headers {
			m.Headers[name] = httprole.Text(value)
		}
		return m, err
	})
}
