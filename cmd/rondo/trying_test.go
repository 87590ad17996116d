//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/client"
	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
)

var backtestThreads = flag.Int("backtest-threads", 2, "how many threads a real agent is backtested over")

// reviewFile writes a workflow whose reviewer sends the work back until it approves.
func (s *sandbox) reviewFile(name, coder, reviewer string) string {
	return s.write(name, fmt.Sprintf(`name: review
inputs: {team: {type: string, default: core}}
roles:
  coder: {%s}
  reviewer: {%s, meta: {approved: boolean}}
routes:
  START: coder
  coder: reviewer
  reviewer: [{if: meta.approved, to: END}, {to: coder}]
output: {rounds: round}
`, coder, reviewer))
}

func (s *sandbox) found(args ...string) string {
	s.Helper()
	var threads []client.Summary
	s.rondo(0, append(args, "--json")...).decode(&threads)
	var ids []string
	for _, t := range threads {
		ids = append(ids, t.ID)
	}
	return strings.Join(ids, " ")
}

func (s *sandbox) backtest(code int, args ...string) (report client.BacktestReport) {
	s.Helper()
	s.rondo(code, append([]string{"backtest", "--json"}, args...)...).decode(&report)
	return report
}

func TestFindingAndSummingUp(t *testing.T) {
	s := newSandbox(t)
	file := s.reviewFile("w.yaml", "run: [role, tokens=10]", "run: [role, approve=3]")
	first := s.thread(0, "run", file, strings.Repeat("filler ", 10_000)+"Die STRAßE im\nCafé", "--input", "team=billing").ID
	second := s.thread(3, "run", file, "add a flag", "--max-rounds", "2").ID
	s.thread(0, "run", file, "--stub", "coder={}", "--stub", `reviewer={"meta": {"approved": true}}`)
	fork := s.thread(0, "fork", first, "--at", "3").ID
	s.serve()

	s.equal(s.found("search", "strasse", "billing"), fork+" "+first)
	s.equal(s.found("search", "\"im cafe\u0301\"", "--limit", "1"), fork)
	s.equal(s.found("search", `"café im"`), "")
	s.contains(s.text("search", "FLAG"), second, "add a flag")
	s.equal(s.found("ls", "--where", "usage.costUsd > 0.15"), first)
	s.equal(s.found("ls", "--since", "1h", "--where", "!last.reviewer.approved && status == 'paused'"), second)
	s.equal(s.found("ls", "--where", "inputs.team == 'billing' && output.rounds == 4"), fork+" "+first)
	s.equal(s.found("ls", "--where", "usage.costUsd * 100 + round > 20 && usage.outputTokens * 0.5 > 9"), first)
	s.equal(s.found("ls", "--since", "2999-01-01"), "")
	s.rondo(0, "ls", "--where", "last.reviewer.aproved").says("none has the field aproved")
	s.rondo(2, "ls", "--where", "cost > 1").says("cost", "it may read status")
	s.rondo(2, "ls", "--where", "round > 1 && status in ['paused', 'faild']").says(`no status "faild" (did you mean "failed"?)`)

	var stats client.Stats
	s.rondo(0, "stats", "--json").decode(&stats)
	flow, got := stats.Workflows[0], map[string]string{}
	for _, r := range flow.Roles {
		got[r.Role] = fmt.Sprint(r.Results, r.Usage.OutputTokens)
	}
	for _, r := range flow.Routes {
		got[r.From+" "+r.To] = fmt.Sprint(r.Count)
	}
	s.equal(fmt.Sprint(flow.Threads, got), "3 map[__start__ coder:2 coder:3 30 coder reviewer:4 reviewer:4 0 reviewer __end__:2 reviewer coder:2]")
	s.contains(s.text("stats"), "reviewer → END", "50%", "██████")
	s.contains(s.text("graph", file, "--weighted"), `"2× meta.approved"`, "linkStyle 1 stroke-width:8px")
}

func TestStubsAnswerForAnyRole(t *testing.T) {
	s := newSandbox(t)
	file := s.write("w.yaml", `name: all-kinds
roles:
  plan: {run: [role], meta: {items: {type: array, items: {type: integer}}}}
  build: {each: last.plan.items, run: [role], meta: {n: integer}}
  owner: {human: true, meta: {ok: boolean}}
  ci: {event: done}
  both: {all: [owner, ci]}
routes: {START: plan, plan: build, build: both, both: END}
output: {built: last.build.results, ok: last.owner.ok}
`)
	run := []string{"run", file, "--stub", `plan={"meta": {"items": [1, 2]}}`, "--stub", `owner={"meta": {"ok": true}}`, "--stub", "ci={}", "--stub"}
	thread := s.thread(0, append(run, `build=[{"meta": {"n": 7}}, {"meta": {"n": 8}}]`)...)
	s.equal(string(thread.Output), `{"built":[{"n":7},{"n":8}],"ok":true}`)
	s.equal(fmt.Sprint(thread.Stubbed, thread.Steps[0].Stub, thread.Steps[1].Stub, thread.Steps[2].Stub), "true true false true")
	s.contains(s.text("show", thread.ID), "stubbed")
	s.rondo(0, "replay", thread.ID)
	s.rondo(1, append(run, `build=[{"meta": {"n": 7}}]`)...).says("this is call 2, and its list has only 1", "the way it went: START → plan")
	s.rondo(2, append(run, `build=[{"meta": {"n": 7}}, {"meta": {"n": "x"}}]`)...).says(`"build": result 2`, "schema")
	s.rondo(2, append(run, `build={"n": 7}`)...).says(`"meta"`)
	s.rondo(2, append(run, `biuld={}`)...).says(`did you mean "build"`)
	s.equal(fmt.Sprint(len(s.calls()), len(s.list())), "0 2")
}

func TestABacktestSurvivesAKillAndKeepsItsLimit(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(0, "run", s.reviewFile("w.yaml", "run: [role]", "run: [role, approve=7, tokens=50]"))
	s.remove("calls.jsonl")
	args := []string{"--role", "reviewer", "--with", s.reviewFile("new.yaml", "run: [role]", "run: [role, hold=hold, approve=3, tokens=10]")}

	report := s.backtest(3, append(args, "--max-cost", "0.05")...)
	s.equal(fmt.Sprint(report.Steps, report.Planned, len(s.calls())), "1 4 1")

	s.write("hold", "")
	killed := s.spawn(append([]string{"backtest", "--concurrency", "1"}, args...)...)
	s.awaitCalls(2)
	killed.says("keeping 1 result", "running 3 steps of reviewer again", "$1.50")
	s.equal(s.found("ls"), thread.ID)
	killed.kill()
	s.remove("hold")

	report = s.backtest(1, args...)
	s.equal(fmt.Sprint(report.Steps, report.Usage.OutputTokens, report.RecordedUsage.OutputTokens, len(s.calls())), "4 40 200 5")
	s.equal(fmt.Sprint(report.Differ[0].Round, report.Differ[1].Round, len(report.Differ)), "4 6 2")
	s.contains(s.rondo(1, append([]string{"backtest"}, args...)...).stdout.String(), "recorded → coder", "│ now → END", `{"approved":false}`, "2 of 4 steps")
	s.equal(len(s.calls()), 5)
	s.equal(s.backtest(0, append(args, "--fresh", "--limit", "1")...).Steps, 1)
	s.equal(fmt.Sprint(len(s.calls()), " ", s.found("ls")), "6 "+thread.ID)
}

func TestABacktestOfAMemberRunsOnlyThatMember(t *testing.T) {
	s := newSandbox(t)
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		posts.Add(1)
		fmt.Fprint(w, "sent")
	}))
	defer server.Close()
	source := `name: group
roles:
  judge: {run: [role, approve=%d], meta: {approved: boolean}}
  post: {http: {url: "` + server.URL + `"}}
  both: {all: [judge, post]}
routes: {START: both, both: [{if: meta.judge.approved, to: END}, {fail: Refused.}]}
finally: post
`
	id := s.thread(0, "run", s.write("w.yaml", fmt.Sprintf(source, 0))).ID
	strict := s.write("new.yaml", fmt.Sprintf(source, 9))
	report := s.backtest(1, "--role", "judge", "--with", strict)
	s.equal(fmt.Sprint(report.Differ[0].Now, " ", string(report.Results[0].Now.Meta), " ", posts.Load()), `fail: Refused. {"approved":false} 2`)
	s.rondo(2, "backtest", "--role", "both", "--with", strict).says(`"post" sends an HTTP request`, "--allow-effects")
	s.equal(s.backtest(0, "--role", "post", "--with", strict, "--allow-effects").Steps, 1)

	asked := s.console(100, 30, s.command("fork", id, "--at", "0"))
	asked.shows("step 3 (post) sends an HTTP request", "[y/N]")
	asked.press("\r")
	asked.shows("no fork was made")
	s.equal(fmt.Sprint(posts.Load(), " ", s.found("ls")), "3 "+id)
	s.rondo(0, "fork", id, "--at", "0").says("step 3 (post) sends an HTTP request")
}

func TestBisectFindsTheStep(t *testing.T) {
	s := newSandbox(t).inCheckout("repo")
	id := s.thread(0, "run", "--workspace", "git", s.line(shell("touch a"), shell("true"), shell("touch c"), shell("touch d"), shell("touch e"))).ID
	var found client.Revision
	s.rondo(0, "bisect", id, "--json", "--", "sh", "-c", "test ! -e c -a ! -e left; r=$?; touch left; exit $r").decode(&found)
	s.equal(found, client.Revision{Step: 3, Round: 3, Role: "c"})
	s.rondo(1, "bisect", id, "--", "false").says("already fails on the first files")
	s.rondo(1, "bisect", id, "--", "sh", "-c", "test -e d && exit 1; test -e c && exit 125; true").says("one of:\n  step 3 (c, round 3)\n  step 4")
	s.equal(s.sh("git status --porcelain"), "?? w.yaml")
	s.sh("printf '#!/bin/sh\\ntest ! -e e' > later; chmod +x later")
	s.contains(s.text("bisect", id, "--", "./later"), "after step 5")
}

// judgingModel has Claude Code read the file of its thread. Only under the new prompt does it refuse one with a TODO.
func judgingModel(req mock.Request) mock.Reply {
	read := req.Get(`messages.#.content.#(type=="tool_result")#|@flatten|0.content`)
	if !read.Exists() {
		return mock.Reply{Tool: "Read", Args: `{"file_path": "work.txt"}`}
	}
	answer, _ := json.Marshal(map[string]any{
		"content": "I read: " + read.String(),
		"meta":    map[string]bool{"approved": !req.Says("Refuse unfinished work") || !strings.Contains(read.String(), "TODO")},
	})
	return mock.Reply{Tool: "StructuredOutput", Args: string(answer)}
}

func TestABacktestOfARealAgentsNewPrompt(t *testing.T) {
	if !mock.Inside() {
		t.Parallel()
	}
	if !mock.Isolate(t, "claude", fmt.Sprint("BACKTEST_THREADS=", *backtestThreads)) {
		return
	}
	threads, _ := strconv.Atoi(os.Getenv("BACKTEST_THREADS")) // It is the number above.
	mock.Start(t, judgingModel).Configure(t, "claude")
	site := &sandbox{T: t, dir: filepath.Join(os.Getenv("HOME"), "site")}
	site.env = append(os.Environ(), "RONDO_DATA="+site.path("data"), "GORACE="+noExitSleep)
	s, coder := site.inCheckout("repo"), "run: [sh, -c, 'role prompt > work.txt; echo done'], template: '{{ inputs.team }}'"
	old, tasks := site.reviewFile("old.yaml", coder, "run: [role, approve=0]"), map[string]string{}
	for n := range threads {
		task := fmt.Sprintf("task %d is %s", n, []string{"finished", "TODO"}[n%2])
		tasks[s.thread(0, "run", old, "--workspace", "git", "--input", "team="+task).ID] = task
	}
	report := s.backtest(1, "--role", "reviewer", "--concurrency", "2", "--with", site.reviewFile("new.yaml", coder, "agent: claude, prompt: Refuse unfinished work."))
	s.equal(fmt.Sprint(report.Steps, len(report.Differ), report.Usage.CostUSD > 0), fmt.Sprint(threads, threads/2, true))
	for _, result := range report.Results {
		s.contains(result.Now.Content+result.Now.Error, tasks[result.ID])
		s.equal(result.Differs, strings.HasSuffix(tasks[result.ID], "TODO"))
	}
	s.equal(fmt.Sprint(len(s.list()), s.sh("git status --porcelain")), fmt.Sprint(threads))
	t.Logf("%d steps, of which %d differ, took %+v", report.Steps, len(report.Differ), report.Usage)
}

func TestABacktestOverHTTPGoesToTheWorkers(t *testing.T) {
	s := newSandbox(t)
	file := s.reviewFile("w.yaml", "run: [role]", "run: [role, approve=0], prompt: old")
	id := s.thread(0, "run", file, "mend the invoice").ID
	s.serve()
	s.spawn("worker", file)
	site, token, _ := strings.Cut(s.text("url", "--web"), "/?token=")
	api := func(method, path string, body, into any) {
		data, _ := json.Marshal(body)
		req, err := http.NewRequestWithContext(t.Context(), method, site+"/api"+path, bytes.NewReader(data))
		s.must(err)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := http.DefaultClient.Do(req)
		s.must(err)
		defer resp.Body.Close()
		s.equal(resp.StatusCode, http.StatusOK)
		s.must(json.NewDecoder(resp.Body).Decode(into))
	}
	var report client.BacktestReport
	api("POST", "/backtests", map[string]string{"role": "reviewer", "file": strings.Replace(s.sh("cat w.yaml"), "prompt: old", "prompt: new", 1)}, &report)
	s.until("the backtest has ended", func() bool {
		api("GET", "/backtests/"+report.ID, nil, &report)
		return report.Status == "completed"
	})
	s.equal(fmt.Sprint(report.Steps, len(report.Differ), " ", s.calls()[2].Prompt), "1 0 new")

	var page struct{ Threads []client.Summary }
	var stats client.Stats
	var effects []client.Effect
	api("GET", "/threads?search=INVOICE&since=1h&where=last.reviewer.approved", nil, &page)
	api("GET", "/stats?workflow=review", nil, &stats)
	api("GET", "/threads/"+id+"/effects?at=1", nil, &effects)
	s.equal(fmt.Sprint(page.Threads[0].Excerpt, stats.Threads, len(effects), effects[0].Step), "mend the invoice1 1 2")
}
