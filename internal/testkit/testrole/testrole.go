// Package testrole makes a test binary a role when it is run under the name "role". Its arguments
// are words that it acts on in order; as "role agent" it takes them from the prompt.
//
//	hold=FILE     say "holding" on standard error, and wait while FILE exists
//	fail=FILE     exit 1 if FILE exists; plain "fail" always does
//	quota=FILE    exit 75 if FILE exists
//	tokens=N      report N output tokens, at a cent each
//	meta=JSON     give this meta
//	approve=N     give the meta {"approved": round >= N}
//	big=N         answer with N bytes
//	echo          answer with the last message
//
// As "role prompt" it only prints the prompt.
//
// Any other word does nothing. The answer is otherwise "ROLE ROUND", or "re: PROMPT".
package testrole

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// With so few imports, this runs before the start-up of rondo's packages, which is most of what a role would cost.
func init() {
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "role" {
		Main()
		os.Exit(0)
	}
}

// A Call is one line of calls.jsonl, to which the role adds each request.
type Call struct {
	Thread, Role, Prompt, LastError string
	Step, Attempt, Round, Messages  int
	PID                             int
}

// Main plays the role.
func Main() {
	log.SetFlags(0)
	var req struct {
		Thread, Role, Prompt, LastError string
		Step, Attempt, Round            int
		Messages                        []struct{ Content string }
	}
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		log.Fatal(err)
	}
	if len(os.Args) == 2 && os.Args[1] == "prompt" {
		fmt.Print(req.Prompt)
		return
	}
	line, _ := json.Marshal(Call{req.Thread, req.Role, req.Prompt, req.LastError, req.Step, req.Attempt, req.Round, len(req.Messages), os.Getpid()})
	ledger, err := os.OpenFile("calls.jsonl", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = ledger.Write(append(line, '\n'))
	}
	if err != nil {
		log.Fatal(err)
	}

	words, result := os.Args[1:], map[string]any{"content": fmt.Sprint(req.Role, " ", req.Round)}
	if len(words) > 0 && words[0] == "agent" {
		words, result["content"] = strings.Fields(req.Prompt), "re: "+req.Prompt
	}
	for _, word := range words {
		verb, value, _ := strings.Cut(word, "=")
		n, _ := strconv.Atoi(value)
		exists := func() bool { _, err := os.Stat(value); return err == nil }
		switch verb {
		case "hold":
			for log.Print("holding"); exists(); {
				time.Sleep(10 * time.Millisecond)
			}
		case "fail":
			if value == "" || exists() {
				log.Fatal("it went wrong")
			}
		case "quota":
			if exists() {
				os.Exit(75)
			}
		case "tokens":
			result["usage"] = map[string]any{"inputTokens": 1, "outputTokens": n, "costUsd": float64(n) / 100}
		case "meta":
			result["meta"] = json.RawMessage(value)
		case "approve":
			result["meta"] = map[string]bool{"approved": req.Round >= n}
		case "big":
			result["content"] = strings.Repeat("x", n)
		case "echo":
			result["content"] = req.Messages[len(req.Messages)-1].Content
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}
