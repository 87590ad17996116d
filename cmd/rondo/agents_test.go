//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	mock "github.com/rondo/rondo/internal/testkit/mockmodel"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// standIn puts a program first on PATH as claude. It adds its arguments and its prompt
// to the file "sent", and then runs script.
func (s *sandbox) standIn(script string) {
	s.write("bin/claude", "#!/bin/sh\n{ echo \"RUN $*\"; cat; echo; } >>sent\n"+script+"\n")
	s.must(os.Chmod(s.path("bin/claude"), 0o755))
	s.env = append(s.env, "PATH="+s.path("bin")+":"+os.Getenv("PATH"))
}

// sent returns what the stand-in was given in each run.
func (s *sandbox) sent() []string {
	data, _ := os.ReadFile(s.path("sent"))
	return strings.Split(string(data), "RUN ")[1:]
}

// sentWords returns, of each run, the session that it went on with and the words in capitals.
func (s *sandbox) sentWords() string {
	var runs []string
	for _, sent := range s.sent() {
		runs = append(runs, strings.Join(regexp.MustCompile(`--resume talk-1|[A-Z]{4,}\n`).FindAllString(sent, -1), " "))
	}
	return strings.ReplaceAll(strings.Join(runs, "; "), "\n", "")
}

const claudeAnswers = `echo '{"type":"result","session_id":"talk-1","result":"ANSWER","usage":{"output_tokens":1}}'`

func TestASessionIsSentOnlyWhatIsNew(t *testing.T) {
	s := newSandbox(t)
	s.standIn("[ ! -e broken ] || { echo '{\"type\":\"assistant\",\"message\":{\"usage\":{\"output_tokens\":1}}}'; exit 1; }\n" + claudeAnswers)
	s.write("w.yaml", `name: talk
roles:
  coder: {agent: claude, session: true, sees: [coder, owner]}
  hidden: {check: [echo, HIDDEN]}
  owner: {human: true}
routes: {START: coder, coder: hidden, hidden: owner, owner: [{if: round < 20, to: coder}, {to: END}]}`)
	id := s.thread(3, "run", "w.yaml", "TASK").ID
	s.rondo(0, "tell", id, "NOTE")
	s.rondo(3, "answer", id, "FIRST")
	s.rondo(3, "answer", id, "SECOND")
	s.rondo(3, "fork", id, "--at", "6")
	s.write("broken", "")
	s.rondo(1, "answer", id, "THIRD")
	s.remove("broken")
	s.rondo(3, "resume", id)
	s.equal(s.sentWords(), "TASK; --resume talk-1 FIRST NOTE; --resume talk-1 SECOND; "+
		"TASK ANSWER SECOND NOTE; --resume talk-1 THIRD; TASK ANSWER THIRD NOTE")
}

func TestANoteReachesLaterRoles(t *testing.T) {
	s := newSandbox(t)
	s.write("hold", "")
	run := s.spawn("run", s.line("run: [role, hold=hold]", `run: [sed, 's/.*"notes":\(\[[^]]*]\).*/got \1/']`), "--json")
	s.awaitCalls(1)
	id := s.onlyThread()
	s.rondo(2, "tell", id, " ").says("empty")
	s.rondo(2, "tell", id, strings.Repeat("x", schemas.MaxNotes+1)).says("64 KiB")
	s.rondo(0, "tell", id, "Be brief.", "--key", "k")
	s.rondo(0, "tell", id, "Be brief.", "--key", "k")
	s.equal(len(s.thread(0, "show", id).Notes), 1)
	s.remove("hold")
	thread := run.finish(0).thread()
	s.equal([]any{strings.TrimSpace(thread.Result.Text), chain(thread), thread.Round}, []any{`got ["Be brief."]`, "a b", 2})
	s.contains(s.text("show", id), "after round 0", "Be brief.")
	s.rondo(2, "tell", id, "Too late.").says("has completed")
	s.rondo(0, "tell", id, "Be brief.", "--key", "k")
}

func TestAMemberInAChildHasNotesAndASession(t *testing.T) {
	s := newSandbox(t)
	s.standIn(claudeAnswers)
	s.write("child.yaml", `name: child
roles:
  owner: {human: true}
  tests: {check: [echo, TESTS]}
  both: {all: [tests, coder]}
  coder: {agent: claude, session: true, sees: [both]}
routes: {START: owner, owner: both, both: [{if: round < 3, to: both}, {to: END}]}`)
	id := s.thread(3, "run", s.line("workflow: ./child.yaml"), "TASK").ID
	s.rondo(0, "tell", id, "NOTE")
	s.rondo(0, "answer", id, "UNSEEN")
	s.equal(s.sentWords(), "TASK NOTE; --resume talk-1 TESTS ANSWER")
}

func TestTheNextAgentAnswers(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "OPENAI_BASE_URL="+mock.Start(t, mock.Script(mock.Reply{Status: 429, Header: http.Header{"Retry-After": {"600"}}})).URL+"/v1")
	s.write("empty", "")
	script := s.script("return agent('quota=empty')")
	id := s.thread(3, "run", script, "--agent", "openai:m", "--agent", testAgent).ID
	var step client.StepDetail
	s.rondo(0, "show", id, "--step", "1", "--json").decode(&step)
	if h := step.History; len(h) != 2 || h[0].Agent != "openai:m" || h[1].Outcome != schemas.OutcomeQuota || h[1].RetryAfterMs == 0 {
		t.Fatalf("the attempts are %+v", h)
	}
	s.remove("empty")
	thread := s.thread(0, "resume", id)
	s.equal([]any{thread.Steps[0].Agent, thread.Steps[0].Attempts}, []any{testAgent, 1})
	s.contains(strings.Join(thread.Logs, "\n"), "step 1 goes to the next agent: openai: 429")
}

func TestAPromptThatIsTooLongPointsToSees(t *testing.T) {
	s := newSandbox(t)
	server := mock.Start(t, mock.Script(mock.Reply{Status: 400, Body: `{"error":{"message":"prompt is too long: 300000 tokens > 200000 maximum"}}`}))
	s.env = append(s.env, "ANTHROPIC_BASE_URL="+server.URL)
	s.contains(s.thread(1, "run", s.line("run: [role, big=200000]", "agent: 'anthropic:m'"), "go").Error, `"a" (200000 bytes)`, "sees:")
	sent := server.Requests()[0]
	s.equal([]any{len(sent.Body) > 200000, sent.Get("messages.0.content.#.cache_control.type").Raw}, []any{true, `["ephemeral","ephemeral"]`})
}

func TestATranscriptIsLiveWholeAndOutlastsAKill(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "SOME_API_KEY="+mock.Key)
	s.standIn(`calls() { for n in $(seq $1 $2); do
  echo '{"type":"assistant","message":{"id":"'$n'","content":[{"type":"tool_use","id":"'$n'","name":"Read","input":{"path":"file-'$n'."}}]}}'
  echo '{"type":"user","message":{"content":[{"tool_use_id":"'$n'","content":"'$SOME_API_KEY' ` + strings.Repeat("padding ", 1000) + `"}]}}'
done; }
calls 1 2
while [ -e hold ]; do sleep 0.05; done
calls 3 200
` + claudeAnswers)
	s.write("hold", "")
	run := s.spawn("run", s.line("agent: claude"), "go")
	s.until("the agent to start", func() bool { return len(s.sent()) == 1 })
	id := s.onlyThread()
	show := []string{"show", id, "--step", "1", "--transcript"}
	b, err := bus.Open(t.Context(), bus.Options{URL: s.text("url")})
	s.must(err)
	s.until("the second call to be stored", func() bool {
		parts, err := store.New(b).ListedTranscript(t.Context(), id, 1)
		s.must(err)
		return slices.ContainsFunc(parts, func(part schemas.Blob) bool {
			entries, err := store.New(b).Transcript(t.Context(), id, part)
			s.must(err)
			return strings.Contains(fmt.Sprint(entries), "file-2.")
		})
	})
	b.Close()
	run.kill()
	s.contains(s.text(show...), "file-2.")

	run = s.spawn("resume", id)
	s.until("the agent to start again", func() bool { return len(s.sent()) == 2 })
	follow := s.spawn(append(show, "--follow")...)
	s.until("the second run to show", func() bool { return strings.Count(follow.stdout.String(), "file-2.") == 2 })
	s.remove("hold")
	run.finish(0)
	whole := s.text(show...)
	s.equal(strings.TrimSpace(follow.finish(0).stdout.String()), whole)
	s.contains(whole, "Run 2", "file-200.", "${env.SOME_API_KEY}", "ANSWER")
	s.equal(fmt.Sprint(strings.Count(whole, "> Read"), strings.Contains(whole, mock.Key)), "202 false")

	exported := s.text("export", id)
	if len(exported) > len(whole)/10 {
		t.Errorf("a transcript of %d bytes takes %d in an export", len(whole), len(exported))
	}
	s.rondo(0, "rm", id)
	s.rondo(0, "import", s.write("thread.jsonl", exported))
	s.equal(s.text(show...), whole)

	// The thread outlasts the loss of its transcript.
	b, err = bus.Open(t.Context(), bus.Options{Data: s.path("data")})
	s.must(err)
	s.must(b.Purge(t.Context(), b.Prefix().ContentStream(), b.Prefix().Subject("content", id, ">"), 0))
	b.Close()
	s.contains(s.text(show...), "missing or damaged")
	s.rondo(0, "doctor")
	s.rondo(0, "export", id).says("left out")
}
