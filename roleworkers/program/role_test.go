//go:build unix

package program_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/roleworkers/program"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

func TestRoleIsGivenTheRequest(t *testing.T) {
	live := &text.Tail{Limit: 100}
	req := &roleworkers.Request{
		Step:   workflow.Step{Thread: "T", Workflow: "w", Role: "r", Number: 3, Attempt: 1, Round: 2, MaxRounds: 20, Output: live},
		Prompt: "a<b && $(id)",
	}
	res, err := program.Role(sh(`cat; echo "in $RONDO_THREAD" >&2`)).Handle(patient(t), req)
	want := `{"thread":"T","workflow":"w","role":"r","step":3,"attempt":1,"round":2,"maxRounds":20,"inputs":{},"item":null,"lastError":"",` +
		`"notes":[],"prompt":"a<b && $(id)","messages":[],"schema":null,"options":{},"index":null}` + "\n"
	if err != nil || res.Content != want || live.String() != "in T\n" {
		t.Errorf("got %s with live output %q, %v", res.Content, live, err)
	}
}

func TestRoleFailures(t *testing.T) {
	const result = `{"content":"half","usage":{"outputTokens":7}}`
	for _, c := range []struct {
		ending, says string
		outcome      schemas.Outcome
	}{
		{"seq 100000 >&2; echo on fire >&2; exit 1", "100000\non fire", schemas.OutcomeFailed},
		{"echo until 5pm >&2; exit 75", "until 5pm", schemas.OutcomeQuota},
		{"kill -9 $$", "signal 9 (killed)", schemas.OutcomeFailed},
	} {
		res, err := program.Role(sh("printf '"+result+"'; "+c.ending)).Handle(patient(t), &roleworkers.Request{})
		if outcome(err) != c.outcome || !strings.Contains(err.Error(), c.says) || len(err.Error()) > schemas.MaxOutput {
			t.Errorf("%s: got %s, %v", c.ending, outcome(err), err)
		}
		if res.Content != result || res.Usage.OutputTokens != 7 {
			t.Errorf("%s: kept %+v", c.ending, res)
		}
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestRoleKeepsItsOutputAfterACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(patient(t))
	req := &roleworkers.Request{Step: workflow.Step{Output: cancelOnWrite(cancel)}}
	res, err := program.Role(sh("echo so far; echo working >&2; sleep 300")).Handle(ctx, req)
	if !errors.Is(err, context.Canceled) || res.Content != "so far\n" {
		t.Errorf("got %q, %v", res.Content, err)
	}
}

func TestRoleRunsTheWorkersProgramInTheCallsFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("agent", []byte("#!/bin/sh\npwd"), 0o755), os.Mkdir("sub", 0o755)); err != nil {
		t.Fatal(err)
	}
	role := program.Role([]string{"./agent"})
	res, err := role.Handle(patient(t), &roleworkers.Request{Options: json.RawMessage(`{"cwd":"sub"}`)})
	if err != nil || filepath.Base(res.Content) != "sub\n" {
		t.Errorf("got %q, %v", res.Content, err)
	}
	for _, options := range []string{`{"cwd":"none"}`, `{"cwd":5}`, `{"cwd":"agent"}`} {
		if _, err := role.Handle(patient(t), &roleworkers.Request{Options: json.RawMessage(options)}); outcome(err) != schemas.OutcomePermanent {
			t.Errorf("%s: %v", options, err)
		}
	}
}

func TestEndlessOutputNamesTheLimit(t *testing.T) {
	for _, role := range []roleworkers.Handler{program.Role([]string{"yes"}), program.Check(sh("yes >&2"))} {
		res, err := role.Handle(patient(t), &roleworkers.Request{})
		if !errors.Is(err, schemas.ErrLimit) || !strings.Contains(err.Error(), "64 MiB") || len(res.Content) > 2*schemas.MaxOutput {
			t.Errorf("kept %d bytes, %v", len(res.Content), err)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ script, content, meta string }{
		{`cat; echo a; echo b >&2; echo c`, "a\nb\nc\n", `{"ok":true,"exitCode":0}`},
		{`echo '{"content":"x"}'; exit 75`, `{"content":"x"}` + "\n", `{"ok":false,"exitCode":75}`},
		{`printf 'a\377'; kill -9 $$`, "a\uFFFD", `{"ok":false,"exitCode":137}`},
	} {
		live := &text.Tail{Limit: 100}
		res, err := program.Check(sh(c.script)).Handle(patient(t), &roleworkers.Request{Step: workflow.Step{Output: live}})
		if err != nil || res.Content != c.content || string(res.Meta) != c.meta || live.String() != c.content {
			t.Errorf("%s: got %q %s, live %q, %v", c.script, res.Content, res.Meta, live, err)
		}
	}
	if _, err := program.Check([]string{"no-such-program"}).Handle(patient(t), &roleworkers.Request{}); outcome(err) != schemas.OutcomeMisconfigured {
		t.Errorf("a missing command: %v", err)
	}
}

func TestSecretsAreHiddenAndTheStepSaysSo(t *testing.T) {
	t.Setenv("DEPLOY_TOKEN", "s3cr3t-value")
	const hidden = "${env.DEPLOY_TOKEN}"
	for name, role := range map[string]roleworkers.Handler{
		"check":   program.Check(sh(`echo $DEPLOY_TOKEN`)),
		"run":     program.Role(sh(`echo $DEPLOY_TOKEN >&2; echo '{"meta":{"k":"'$DEPLOY_TOKEN'"}}'`)),
		"failure": program.Role(sh(`echo $DEPLOY_TOKEN; echo $DEPLOY_TOKEN >&2; exit 1`)),
		"cut":     program.Role(sh(`echo $DEPLOY_TOKEN >&2; printf "$DEPLOY_TOKEN%0110d"`)),
	} {
		live := &text.Tail{Limit: 100}
		res, err := role.Handle(patient(t), &roleworkers.Request{Step: workflow.Step{Output: live}, Schema: []byte(`{"type":"object"}`)})
		result := res.Content + string(res.Meta)
		if !strings.Contains(result, hidden) || live.String() != hidden+"\n" || len(res.Logs) != 1 || !strings.Contains(res.Logs[0], hidden) ||
			strings.Contains(fmt.Sprint(result, err), "3t-value") {
			t.Errorf("%s: got %q, live %q, logs %q, %v", name, result, live, res.Logs, err)
		}
	}
}

func TestAStoppedRoleKeepsOnlyAWholeResult(t *testing.T) {
	const result, stop = `echo '{"content":"x","usage":{"costUsd":1}}';`, `(echo stop >&2; exec sleep 300) & wait;`
	for script, kept := range map[string]bool{
		result + stop:                            true,
		"echo a log line;" + result + stop:       true,
		"trap : TERM;" + stop + result:           true,
		"trap 'exit 1' TERM;" + result + stop:    false,
		result + result + stop:                   false,
		`printf '{"content":"x"';` + stop:        false,
		`echo '{"usage":{"costUsd":1}}';` + stop: false,
	} {
		ctx, cancel := context.WithCancel(patient(t))
		res, err := program.Role(sh(script)).Handle(ctx, &roleworkers.Request{Step: workflow.Step{Output: cancelOnWrite(cancel)}})
		if kept && (err != nil || res.Content != "x" || res.Usage.CostUSD != 1) || !kept && !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %+v, %v", script, res, err)
		}
	}
	ctx, cancel := context.WithCancel(patient(t))
	if _, err := program.Check(sh(result+stop)).Handle(ctx, &roleworkers.Request{Step: workflow.Step{Output: cancelOnWrite(cancel)}}); !errors.Is(err, context.Canceled) {
		t.Errorf("a check: got %v", err)
	}
}
