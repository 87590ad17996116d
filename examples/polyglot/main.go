// Command polyglot serves the role "parse" of workflow.yaml, which turns git's
// log into JSON. README.md says how to run the whole workflow.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/roleworkers"
)

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := bus.Open(ctx, bus.Options{})
	if err != nil {
		return err
	}
	defer b.Close()
	w := roleworkers.New(b, roleworkers.Options{})
	w.Role("hotspots", "parse", roleworkers.HandlerFunc(parse))
	return w.Run(ctx)
}

// A binary file has dashes for numbers, and so does not match.
var change = regexp.MustCompile(`(?m)^(\d+)\t(\d+)\t(.+)$`)

// parse returns a list of commits, each the number of lines changed by path.
func parse(_ context.Context, req *roleworkers.Request) (resp roleworkers.Response, err error) {
	commits := []map[string]int{}
	for entry := range strings.SplitSeq(req.Messages[len(req.Messages)-1].Content, "\ncommit ") {
		lines := map[string]int{}
		for _, match := range change.FindAllStringSubmatch(entry, -1) {
			added, _ := strconv.Atoi(match[1])
			removed, _ := strconv.Atoi(match[2])
			lines[match[3]] = added + removed
		}
		if len(lines) > 0 {
			commits = append(commits, lines)
		}
	}
	content, err := json.Marshal(commits)
	if err != nil {
		return resp, err
	}
	resp.Content = string(content)
	resp.Meta, err = json.Marshal(map[string]int{"commits": len(commits)})
	return resp, err
}
