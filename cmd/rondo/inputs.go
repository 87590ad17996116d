package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/schemas"
)

// withInputs returns args, which may be nil, with each NAME=VALUE of --input added. It
// checks all of them, so that a mistake is found before a bus is opened.
func withInputs(w client.Workflow, args json.RawMessage, inputs []string) (json.RawMessage, error) {
	if w.File == nil {
		if len(inputs) > 0 {
			return nil, badInput(`--input needs a workflow file, which says each input's type; give this workflow --args '{"NAME": VALUE}'`)
		}
		return args, nil
	}
	var values map[string]json.RawMessage
	if args != nil && json.Unmarshal(args, &values) != nil {
		return nil, badInput(`--args must be a JSON object of the inputs of %s, such as '{"NAME": "value"}'`, w.Path)
	} else if values == nil {
		values = map[string]json.RawMessage{}
	}
	given := map[string]bool{}
	for _, input := range inputs {
		name, typed, ok := strings.Cut(input, "=")
		if !ok {
			return nil, badInput("--input %.80q has no value; write --input NAME=VALUE", input)
		} else if given[name] {
			return nil, badInput(`--input gives %.80q twice; remove one, or for a list write JSON, as in '["a", "b"]'`, name)
		}
		value, err := w.File.ReadInput(name, typed)
		if err != nil {
			return nil, asInput(err)
		}
		values[name], given[name] = value, true
	}
	args, err := w.File.Inputs(json.RawMessage(text.JSON(values)))
	if err != nil {
		return nil, badInput("%v\n(inputs are given as --input NAME=VALUE, or together as --args JSON)", err)
	}
	return args, nil
}

// startFlags are what run and start share.
type startFlags struct {
	client.StartOptions
	args   string
	inputs []string
}

func (s *startFlags) add(cmd *cobra.Command) {
	limitFlags(cmd, &s.Limits)
	dialectFlag(cmd, &s.Dialect)
	workspaceFlag(cmd, &s.Workspace, startWorkspaceUsage)
	cmd.Flags().StringVar(&s.Key, "key", "", "give one thread however often the workflow is started with this `text`")
	cmd.Flags().StringVar(&s.args, "args", "", "a workflow's inputs or a script's args, as `JSON` or @FILE")
	cmd.Flags().StringArrayVar(&s.inputs, "input", nil, "one input of a workflow file, as `NAME=VALUE`; may be repeated")
}

// read completes the options, and returns the prompt that follows FILE in args.
func (s *startFlags) read(cmd *cobra.Command, w client.Workflow, args []string) (prompt string, err error) {
	if cmd.Flags().Changed("key") && s.Key == "" {
		return "", badInput("--key is empty; leave it out, or give the text that identifies this job")
	}
	if cmd.Flags().Changed("args") {
		if s.Args, err = readJSON("--args", s.args); err != nil {
			return "", err
		}
	}
	if s.Args, err = withInputs(w, s.Args, s.inputs); err != nil {
		return "", err
	}
	noteWarnings(w)
	s.Cwd, _ = os.Getwd() // A folder that is gone is no checkout.
	if len(args) < 2 {
		return "", nil
	}
	return readText("the prompt", args[1])
}

// readText returns arg, or standard input if that is "-".
func readText(what, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, schemas.MaxContent+1))
	if err == nil {
		err = schemas.CheckSize(what, len(data))
	}
	return string(data), asInput(err)
}

// readJSON returns the JSON in arg, or in the file that it names as @FILE.
func readJSON(flag, arg string) (json.RawMessage, error) {
	if path, ok := strings.CutPrefix(arg, "@"); ok {
		var err error
		if arg, err = textfile.Read(path, schemas.MaxContent); err != nil {
			return nil, badInput("%s: %v", flag, err)
		}
		flag = path
	}
	err := schemas.CheckJSON(flag, []byte(arg))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(strings.TrimRight(arg[:syntax.Offset], "\n"), "\n")
		return nil, badInput(`%s:%d: this is not JSON: %v; it takes one strict JSON value, such as '{"topic": "cats"}'`, flag, line, syntax)
	}
	return json.RawMessage(strings.TrimSpace(arg)), asInput(err)
}
