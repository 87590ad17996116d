// Roles plays the roles of tidy.yaml. Like any program role, it reads one JSON
// request on standard input and prints one JSON result.
//
// The prompt names the folder of a Go module; without one, the sample is used.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type request struct {
	Messages []struct{ Content string }
}

type result struct {
	Content string          `json:"content"`
	Meta    map[string]bool `json:"meta"`
}

func main() {
	log.SetFlags(0)
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		log.Fatal("this program is a role; run it with: rondo run tidy.yaml")
	}
	res, err := play(os.Args[1], req)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(res)
	}
	if err != nil {
		log.Fatal(err) // A non-zero exit fails the attempt.
	}
}

func play(role string, req request) (result, error) {
	if role == "copy" {
		dir, err := scratchCopy(cmp.Or(req.Messages[0].Content, os.Args[2]))
		return result{Content: dir}, err
	}
	// Every role gets the whole chain. Its second message is the copy's folder.
	if err := os.Chdir(req.Messages[1].Content); err != nil {
		return result{}, err
	}
	switch role {
	case "inspect":
		return inspect(req.Messages[1].Content), nil
	case "format":
		files, ok := run("gofmt", "-l", "-w", ".")
		if !ok {
			return result{}, errors.New("gofmt cannot read the code")
		}
		return result{Content: "formatted " + files}, nil
	default:
		diff, _ := run("go", "vet", "-fix", "-diff", "./...")
		run("go", "vet", "-fix", "./...")
		return result{Content: diff, Meta: map[string]bool{"changed": strings.Contains(diff, "\n@@ ")}}, nil
	}
}

func inspect(dir string) result {
	unformatted, parsed := run("gofmt", "-l", ".")
	findings, vetted := run("go", "vet", "./...")
	tests, passed := run("go", "test", "-vet=off", "./...")
	formatted := parsed && unformatted == ""
	report := fmt.Sprintf("gofmt: %s\ngo vet: %s\ngo test: %s", cmp.Or(unformatted, "clean"), cmp.Or(findings, "clean"), tests)
	if formatted && vetted && passed {
		report += "\nThe clean copy is in " + dir
	}
	return result{Content: report, Meta: map[string]bool{"formatted": formatted, "vetted": vetted, "passed": passed}}
}

// run returns a tool's output, which watchers also see live on standard error.
func run(name string, args ...string) (output string, ok bool) {
	log.Println("$", name, strings.Join(args, " "))
	var out bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	cmd.Stdout = io.MultiWriter(&out, os.Stderr)
	cmd.Stderr = cmd.Stdout
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		log.Fatal(err)
	}
	return strings.TrimSpace(out.String()), err == nil
}

func scratchCopy(from string) (string, error) {
	dir, err := os.MkdirTemp("", "tidy-")
	if err == nil {
		err = os.CopyFS(dir, os.DirFS(from))
	}
	if err != nil {
		return "", fmt.Errorf("cannot copy the module in %q: %w", from, err)
	}
	// The sample's files end in .txt, which keeps their faults from this repository's tools.
	return dir, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go.txt") && !strings.HasSuffix(path, "go.mod.txt") {
			return err
		}
		return os.Rename(path, strings.TrimSuffix(path, ".txt"))
	})
}
