package main

import (
	"strings"
	"testing"
)

func TestBadUsageExitsTwoAndSaysWhatToDo(t *testing.T) {
	s := newSandbox(t)
	s.line("run: [role]", "human: true, prompt: 'Well?'")
	s.script("return await agent('hello')")
	s.write("bad.yaml", "name: x\nroles: {a: {run: [role]}}\nroutes: {START: b, a: END}\n")
	s.write("args.json", "{\n\"a\": 1,\n}")
	s.write("w.txt", "")
	for command, says := range map[string]string{
		"rnu":                                    "run",
		"run":                                    "rondo run FILE",
		"run w.yaml two words":                   "quotes",
		"run w.yaml --max-rounds 0":              "above zero",
		"run w.yaml --max-cost free":             "dollars",
		"run w.yaml --args 1":                    "--args must be a JSON object of the inputs",
		"run w.yaml --key=":                      "--key is empty",
		"run w.yaml --prefix A.B":                "prefix",
		"run w.yaml --replicas 3":                "cluster",
		"run w.txt":                              ".yaml",
		"run none.yaml":                          "none.yaml",
		"run bad.yaml":                           "bad.yaml:3:",
		"check w.yaml bad.yaml":                  "bad.yaml:3:",
		"run s.js":                               "anthropic:MODEL",
		"run s.js --agent nobody":                "anthropic:MODEL",
		"run s.js --access root":                 "read, write or full",
		"start s.js --args @args.json":           "args.json:3",
		"start s.js --timeout 10":                "unit",
		"show 01KD2M8Q4X7V3T9B5N6R1W0YZC":        "no such thread",
		"cancel *":                               "no such thread",
		"ls --status done":                       "completed",
		"prune":                                  "older-than",
		"worker":                                 "say what to serve",
		"worker w.yaml --role b":                 "rondo answer",
		"worker w.yaml --role z":                 `no role "z"`,
		"worker --workflow line -- role":         "--role NAME",
		"serve --listen 4222 --http 127.0.0.1:0": "HOST:PORT",
		"serve --http 8080":                      "HOST:PORT",
		"types w.yaml":                           "--lang",
	} {
		s.rondo(2, strings.Fields(command)...).says(says)
	}
	s.equal(len(s.list()), 0)
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, cmd := range newApp().rootCommand().Commands() {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "rondo "+cmd.Name()) {
			t.Errorf("rondo %s lacks a summary or an example", cmd.Name())
		}
	}
}

func TestVersionCompletionAndTypes(t *testing.T) {
	s := newSandbox(t)
	s.contains(s.text("--version"), "rondo version ")
	s.contains(s.text("completion", "bash"), "__start_rondo")
	id := s.thread(0, "run", s.write("w.yaml", reviewFlow)).ID
	s.contains(s.text("__complete", "show", ""), id)
	s.contains(s.text("types"), "agent")
	s.contains(s.text("types", "w.yaml", "--lang", "go"), "Approved")
}
