package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

const reviewFlow = `name: review
roles:
  coder: {run: [role, tokens=10]}
  reviewer:
    run: [role, approve=3]
    meta: {approved: boolean}
routes:
  START: coder
  coder: reviewer
  reviewer:
    - {if: meta.approved, to: END}
    - {to: coder}
`

func TestRunLoopsUntilEnd(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(0, "run", s.write("w.yaml", reviewFlow), "add a flag")
	s.equal(chain(thread), "coder reviewer coder reviewer")
	s.equal(thread.Result, "reviewer 3")
	s.equal(thread.Usage.OutputTokens, 20)
	for i, c := range s.calls() {
		s.equal([]int{c.Round, c.Messages, c.Step}, []int{i, i + 1, i + 1})
	}
	s.contains(s.text("show", strings.ToLower(thread.ID[20:])), "add a flag", "meta.approved")
	s.contains(s.text("events", thread.ID), "step_finished")

	info, err := os.Stat(s.path("data"))
	s.must(err)
	s.equal(info.Mode().Perm(), os.FileMode(0o700))
}

func TestLimitsPauseAndLoseNothing(t *testing.T) {
	for flags, reason := range map[[3]string]schemas.Reason{
		{"--max-rounds", "3", "4"}:  schemas.ReasonMaxRounds,
		{"--budget", "15", "99"}:    schemas.ReasonBudget,
		{"--max-cost", "0.15", "1"}: schemas.ReasonBudget,
	} {
		t.Run(flags[0], func(t *testing.T) {
			s := newSandbox(t)
			thread := s.thread(3, "run", s.write("w.yaml", reviewFlow), flags[0], flags[1])
			s.equal(thread.Reason, reason)
			s.equal(thread.Round, 3)
			s.rondo(3, "resume", thread.ID).says("rondo resume " + thread.ID + " " + flags[0])
			s.equal(s.in("elsewhere").text("resume", thread.ID, flags[0], flags[2]), "reviewer 3")
			s.equal(s.called(), "coder reviewer coder reviewer")
		})
	}
}

func TestFailureKeepsItsEvidenceAndResumes(t *testing.T) {
	s := newSandbox(t)
	s.write("fire", "")
	thread := s.thread(1, "run", s.line("run: [role]", "run: [role, fail=fire], attempts: 2"))
	s.contains(thread.Error, "step 2 (b)", "2 attempts", "it went wrong")
	s.equal(statuses(thread), "done failed")
	s.contains(s.calls()[2].LastError, "it went wrong")
	var step client.StepDetail
	s.rondo(0, "show", thread.ID, "--step", "2", "--json").decode(&step)
	s.equal(len(step.History), 2)
	s.contains(step.History[1].Output, "it went wrong")

	s.remove("fire")
	s.equal(s.thread(0, "resume", thread.ID).Steps[1].Attempts, 3)
	s.equal(s.called(), "a b b b")
	s.equal(s.text("resume", thread.ID), "b 1")
	s.equal(s.called(), "a b b b")
}

func TestARefusedResultStaysWithItsStep(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(1, "run", s.line(`run: [role, 'meta={"ok":"maybe"}'], meta: {ok: boolean}`))
	s.contains(thread.Error, "ok", "boolean")
	s.contains(s.text("show", thread.ID, "--step", "1"), "maybe", "a 0")
}

func TestAUsageLimitPausesWithoutAnAttempt(t *testing.T) {
	s := newSandbox(t)
	s.write("limit", "")
	thread := s.thread(3, "run", s.line("run: [role, quota=limit]"))
	s.equal(thread.Reason, schemas.ReasonQuota)
	s.remove("limit")
	s.equal(s.thread(0, "resume", thread.ID).Steps[0].Attempts, 1)
}

func TestAMissingProgramFailsAtOnceAndTheMendedFileIsUsed(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(1, "run", s.line("run: [role]", "run: [no-such-program], attempts: 9"))
	s.contains(thread.Error, "no-such-program")
	s.remove("w.yaml")
	s.rondo(2, "resume", thread.ID).says("w.yaml", "--with")
	s.line("run: [role]", "run: [role]")
	s.rondo(0, "resume", thread.ID).says("differs")
	s.equal(s.called(), "a b")
}

func TestAProgramGetsItsPrompt(t *testing.T) {
	s := newSandbox(t)
	s.thread(0, "run", s.line("run: [role], prompt: brief"))
	s.equal(s.called(), "brief")
}

func TestAMendedScriptIsForAFork(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(1, "run", s.script("throw new Error('old')"), "--agent", testAgent)
	s.rondo(1, "resume", thread.ID, "--with", s.script("return 1")).says("differs", "rondo fork")
}

func TestTimeout(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	s.contains(s.thread(1, "run", s.line("run: [role, hold=hold], timeout: 200ms")).Error, "timed out after 200ms")
}

func TestLargeContentIsStoredOnceAndRemoved(t *testing.T) {
	s := newSandbox(t)
	const size = 3 << 20
	thread := s.thread(0, "run", s.line("run: [role, big=3145728]", "run: [role, echo]", "run: [role, echo]"))
	s.equal(len(thread.Result.Text), size)
	if used := diskUse(s, "data"); used < size || used > size*3/2 {
		t.Fatalf("three equal messages of %d bytes take %d", size, used)
	}
	s.equal(s.text("rm", thread.ID), thread.ID)
	s.equal(len(s.list()), 0)
	s.rondo(2, "show", thread.ID).says("no such thread", "rondo ls")
	if used := diskUse(s, "data"); used > size/2 {
		t.Fatalf("%d bytes are left", used)
	}
}

func diskUse(s *sandbox, folder string) (total int) {
	s.must(filepath.Walk(s.path(folder), func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += int(info.Size())
		}
		return err
	}))
	return total
}

func TestInputPastTheLimitStartsNothing(t *testing.T) {
	s := newSandbox(t)
	cmd := s.command("run", s.line("run: [role]"), "-")
	cmd.Stdin = strings.NewReader(strings.Repeat("x", schemas.MaxContent+1))
	s.start(cmd).finish(2).says("64 MiB")
	s.equal(len(s.list()), 0)
}

func TestASecondRunWithOneKeyContinues(t *testing.T) {
	s := newSandbox(t)
	file := s.write("w.yaml", reviewFlow)
	first := s.thread(3, "run", file, "--key", "pr 17", "--max-rounds", "2")
	s.equal(s.thread(0, "run", file, "--key", "pr 17", "--max-rounds", "9").ID, first.ID)
	s.equal(s.text("run", file, "--key", "pr 17"), "reviewer 3")
	s.equal(len(s.calls()), 4)
	s.text("rm", first.ID)
	if s.thread(0, "run", file, "--key", "pr 17").ID == first.ID {
		t.Fatal("the key outlived its thread")
	}
}

func TestListAndPrune(t *testing.T) {
	s := newSandbox(t)
	done := s.thread(0, "run", s.line("run: [role]")).ID
	paused := s.thread(3, "run", s.write("review.yaml", reviewFlow), "--max-rounds", "1").ID
	ids := func(args ...string) (ids []string) {
		for _, sum := range s.list(args...) {
			ids = append(ids, sum.ID)
		}
		return ids
	}
	s.equal(ids(), []string{paused, done})
	s.equal(ids("--limit", "1"), []string{paused})
	s.equal(ids("--status", "completed"), []string{done})
	s.equal(ids("--workflow", "review"), []string{paused})
	s.rondo(2, "rm", paused).says("rondo cancel")
	s.rondo(2, "rm", done, "01KD2M8Q4X7V3T9B5N6R1W0YZC")
	s.equal(s.text("prune", "--older-than", "1d"), "")
	s.equal(s.text("prune", "--older-than", "0s"), done)
	s.equal(s.thread(0, "cancel", paused).Status, schemas.Cancelled)
	s.equal(s.text("prune", "--older-than", "0s"), paused)
	s.equal(ids(), "[]")
}

func TestAPersonAnswers(t *testing.T) {
	s := newSandbox(t)
	thread := s.thread(3, "run", s.line("run: [role]", "human: true, prompt: 'Ship it?', meta: {ship: boolean}", "run: [role, echo]"))
	s.equal(thread.Status, schemas.Waiting)
	s.equal(*thread.Steps[1].Prompt, "Ship it?")
	s.contains(string(thread.Steps[1].Schema), "ship")
	s.rondo(2, "answer", thread.ID, "yes", "--meta", `{"ship": "yes"}`).says("goes on waiting", "ship")
	s.equal(s.thread(0, "show", thread.ID).Status, schemas.Waiting)
	s.equal(s.in("elsewhere").text("answer", thread.ID, "go on", "--meta", `{"ship": true}`), "go on")
	s.equal(s.called(), "a c")
	s.rondo(2, "answer", thread.ID, "again").says("no step waits")
}

func TestAScriptAsksTwoPeople(t *testing.T) {
	s := newSandbox(t)
	body := "const [name, n] = await parallel([() => ask('Name?'), () => ask('How many?', {schema: {type: 'integer'}})])\nreturn await agent(`${n} ${name}`)"
	thread := s.thread(3, "run", s.script(body), "--agent", testAgent)
	s.rondo(2, "answer", thread.ID, "cats").says("--step")
	s.rondo(3, "answer", thread.ID, "--step", "2", "--meta", "3")
	s.equal(s.text("answer", thread.ID, "cats"), "re: 3 cats")
}

func TestAScriptsRefusedCallRunsOnResume(t *testing.T) {
	s := newSandbox(t)
	body := "const left = []\nfor (const n of [1, 2, 3]) { left.push(budget.remaining()); await agent(`${n} tokens=60`) }\nreturn left"
	thread := s.thread(3, "run", s.script(body), "--agent", testAgent, "--budget", "100")
	s.equal(thread.Reason, schemas.ReasonBudget)
	s.equal(s.thread(0, "resume", thread.ID, "--budget", "500").Result, "[100,40,0]")
	s.equal(s.called(), "1 tokens=60 2 tokens=60 3 tokens=60")
}

func TestCancellingOneCallGivesNull(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	run := s.spawn("run", s.script("return [await agent('hold=hold'), await agent(args)]"), "next", "--agent", testAgent, "--json")
	s.awaitCalls(1)
	s.rondo(0, "cancel", s.onlyThread(), "--step", "1")
	thread := run.finish(0).thread()
	s.equal(thread.Result, `[null,"re: next"]`)
	s.equal(statuses(thread), "skipped done")
}
