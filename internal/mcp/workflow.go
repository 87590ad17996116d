package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/decide"
	"github.com/rondo/rondo/roleworkers/agent"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// inlinePath stands for a script that came as source, in the positions of errors.
const inlinePath = "script.js"

type workflowInput struct {
	Script string          `json:"script"`
	Name   string          `json:"name"`
	Resume string          `json:"resume"`
	Args   json.RawMessage `json:"args"`
}

func (s *server) workflow(ctx context.Context, req *sdk.CallToolRequest, in workflowInput) (*sdk.CallToolResult, error) {
	var w client.Workflow
	var err error
	// Some models fill in every parameter, so an empty one is none.
	switch source, name, resume := in.Script != "", in.Name != "", in.Resume != ""; {
	case source && !name && !resume:
		w, err = parse(in.Script)
	case name && !source && !resume:
		w, err = s.load(in.Name)
	case resume && !source && !name:
		return s.resume(ctx, req, in)
	default:
		err = errors.New("give exactly one of script (source), name (a saved workflow) and resume (a thread's ID)")
	}
	if err != nil {
		return nil, err
	}

	here, prompt, opts := s.Setup, "", client.StartOptions{ID: store.NewID(), Limits: s.Limits}
	if w.File == nil {
		opts.Args = unwrap(in.Args)
	} else {
		if json.Unmarshal(in.Args, &prompt) != nil {
			prompt = string(in.Args)
		}
		if here.File, err = filepath.Abs(w.File.Path); err != nil {
			return nil, err
		}
	}
	r, err := s.host(ctx, here, w.File, s.Limits.Concurrency)
	if err != nil {
		return nil, err
	}
	defer r.close()
	// Remember first, so that no kill leaves a thread that cannot be resumed.
	if err := s.Memory.Save(opts.ID, r.setup); err != nil {
		return nil, err
	}
	return r.follow(ctx, req, func(ctx context.Context) (string, error) {
		id, err := r.host.Start(ctx, w, prompt, opts)
		if errors.Is(err, client.ErrRefused) {
			s.Memory.Forget(opts.ID)
		}
		return id, err
	})
}

func parse(source string) (client.Workflow, error) {
	w, err := client.Parse(inlinePath, source)
	if err != nil {
		return client.Workflow{}, fmt.Errorf("%w\nNothing was started. Mend the script, and call again", err)
	}
	return w, nil
}

// load returns a saved workflow, or the one at a path.
func (s *server) load(name string) (client.Workflow, error) {
	path, err := decide.Find(name, s.Setup.Dir)
	switch kind := client.KindOf(name); {
	case err == nil:
		return client.Load(path)
	case kind == schemas.KindGo:
		return client.Workflow{}, err
	case kind == schemas.KindFile && s.Setup.Access != agent.Full:
		return client.Workflow{}, fmt.Errorf("%s is not a saved workflow, and a workflow file can run any command, which takes "+
			"--access full; ask the user to save it in .rondo/workflows, or to run it with: rondo run %[1]s", name)
	}
	return client.Load(name)
}

// unwrap returns the object or array that a string spells, since models often send
// one as text. Other strings stay: "1.10" may well be meant as it stands.
func unwrap(value json.RawMessage) json.RawMessage {
	var spelled string
	if json.Unmarshal(value, &spelled) != nil {
		return value
	}
	if spelled = strings.TrimSpace(spelled); strings.IndexAny(spelled, "{[") == 0 && json.Valid([]byte(spelled)) {
		return json.RawMessage(spelled)
	}
	return value
}

func (s *server) resume(ctx context.Context, req *sdk.CallToolRequest, in workflowInput) (res *sdk.CallToolResult, err error) {
	defer func() {
		if args := string(in.Args); err == nil && args != "" && args != "null" && args != `""` {
			res.Content = append(res.Content, &sdk.TextContent{Text: "args were ignored: a thread keeps those that it began with."})
		}
	}()
	c, t, err := s.thread(ctx, in.Resume)
	if err != nil {
		return nil, err
	}
	if t.Status == schemas.Completed {
		return report(t), nil
	}
	r, err := s.takeOver(ctx, c, t)
	if err != nil {
		return nil, err
	}
	defer r.close()
	return r.follow(ctx, req, func(ctx context.Context) (string, error) {
		// With no limits here the thread keeps its own, which the server's might exceed.
		return t.ID, c.Resume(ctx, t.ID, client.ResumeOptions{Route: r.route()})
	})
}
