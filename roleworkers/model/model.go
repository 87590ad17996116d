// Package model makes a role of one call to a model: Anthropic's, OpenAI's, or
// any behind a server that speaks Chat Completions, as Ollama, vLLM and
// llama.cpp do. The model has no tools.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/internal/task"
	"github.com/rondo/rondo/workflow"
)

// Options configure a model's role. The zero value is ready to use.
type Options struct {
	// Prompt holds the role's instructions, which the model gets with the chain.
	// A script's call brings its own prompt.
	Prompt string
	// Models maps the names that calls use, such as "haiku", to this provider's.
	Models map[string]string
	// Dir is where the search for .claude/agents begins; empty means the current
	// folder.
	Dir string
	// BaseURL and APIKey stand in for the provider's environment variables.
	BaseURL, APIKey string
	// MaxTokens bounds a reply. Zero means 64,000 for Anthropic, which needs a
	// bound, and the server's own otherwise.
	MaxTokens int64
}

// New returns the role for "anthropic:MODEL" or "openai:MODEL". A missing key is
// reported by the first call, so that its thread can be resumed.
func New(spec string, opts Options) (roleworkers.Handler, error) {
	name, model, _ := strings.Cut(spec, ":")
	role := task.Role{Name: name, Prompt: opts.Prompt, Model: strings.TrimSpace(model), Models: opts.Models, Dir: opts.Dir, Key: opts.APIKey, NoTools: true}
	var p provider
	switch name {
	case "anthropic":
		role.Aliases, p = anthropicAliases, newAnthropic(opts)
	case "openai":
		p = newOpenAI(opts)
	default:
		return nil, fmt.Errorf("unknown model %q: use anthropic:MODEL or openai:MODEL", spec)
	}
	if role.Model == "" {
		return nil, fmt.Errorf("%q names no model: use %s:MODEL", spec, name)
	}
	if opts.MaxTokens < 0 {
		return nil, errors.New("a model's MaxTokens cannot be negative")
	}
	if p.missing != "" {
		return roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
			return roleworkers.Response{}, workflow.Misconfigured(fmt.Errorf("%s: %s", name, p.missing))
		}), nil
	}
	return role.Handler(p.ask), nil
}

// setting returns an option, or else the environment variable behind it.
func setting(option, variable string) string {
	return strings.TrimSpace(cmp.Or(option, os.Getenv(variable)))
}
