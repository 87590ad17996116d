package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
)

// loop writes a file in which a and b take turns until the condition holds. Role b
// approves in round 4.
func (s *sandbox) loop(name, condition string) string {
	return s.write(name, `name: loop
roles:
  a: {run: [role]}
  b: {run: [role, approve=3], meta: {approved: boolean}}
routes:
  START: a
  a: b
  b: [{if: "`+condition+`", to: END}, {to: a}]
`)
}

func TestReplayBeforeADeploy(t *testing.T) {
	s := newSandbox(t)
	id := s.thread(0, "run", s.loop("w.yaml", "meta.approved")).ID
	s.text("start", "compiled")
	s.remove("w.yaml")
	all := s.rondo(0, "replay", "--all", "--json")
	s.equal(all.stdout.String(), `{"threads":1,"diverged":[]}`+"\n")
	all.says("left out 1 thread", "compiled code")

	early := s.loop("early.yaml", "round >= 2")
	s.equal(s.rondo(1, "replay", "--all", "--with", early, "--json").stdout.String(),
		`{"threads":1,"diverged":[{"id":"`+id+`","round":2,"recorded":"a","now":"__end__"}]}`+"\n")
	s.contains(s.rondo(1, "replay", id, "--with", early).stdout.String(), "round 2", "meta.approved is false", "round >= 2 is true")
	s.rondo(0, "replay", "--all", "--with", s.line("run: [role]")).says(`no thread of the workflow "line"`)
	s.equal(s.called(), "a b a b")

	s.rondo(2, "replay").says("--all")
	s.rondo(2, "replay", id, "--all").says("one thread")
	s.rondo(2, "replay", "--all", "--with", "").says("--with is empty")
	s.rondo(2, "replay", "gone.jsonl").says("gone.jsonl")
}

func TestAnExportGoesElsewhere(t *testing.T) {
	s := newSandbox(t)
	file := s.loop("w.yaml", "meta.approved")
	id := s.thread(3, "run", file, "--max-rounds", "3").ID
	export := s.text("export", id)
	there := s.in("there")
	there.env = append(s.env[:len(s.env):len(s.env)], "RONDO_DATA="+there.path("data"))
	there.write("t.jsonl", "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n"))
	there.write("bad.jsonl", strings.Replace(export, "a 0", "a 9", 1))

	there.contains(there.text("replay", "t.jsonl"), "none would go another way")
	there.contains(there.text("diff", "t.jsonl", "t.jsonl"), "the same way")
	_, err := os.Stat(there.path("data"))
	there.equal(os.IsNotExist(err), true)

	there.rondo(2, "import", "bad.jsonl").says("bad.jsonl:4: ", "altered")
	there.equal(len(there.list()), 0)
	there.equal([]string{there.text("import", "t.jsonl"), there.text("import", "t.jsonl")}, []string{id, id})
	there.rondo(2, "fork", id).says("--with FILE")
	there.equal(chain(there.thread(0, "fork", id, "--with", file, "--max-rounds", "9")), "a b a b")
	there.equal(chain(there.thread(0, "resume", id, "--with", file, "--max-rounds", "9")), "a b a b")
	there.equal(there.called(), "b b")
}

func TestAForkIsRememberedAndDiffShowsWhereItParts(t *testing.T) {
	s := newSandbox(t)
	parent := s.thread(0, "run", s.loop("w.yaml", "meta.approved")).ID
	s.rondo(2, "fork", parent, "--at", "5").says("0 to 4")
	s.rondo(2, "fork", parent, "--meta", `{"approved": 1}`).says("approved")

	other := s.in("other")
	approved := other.thread(0, "fork", parent, "--at", "2", "--meta", `{"approved": true}`).ID
	s.contains(s.text("diff", parent, approved), "round 2 differs in its meta", "meta.approved is false", "meta.approved is true")
	var diff struct{ Partings []client.Parting }
	s.rondo(0, "diff", parent, approved, "--json").decode(&diff)
	s.equal([]any{len(diff.Partings), diff.Partings[0].A.Decision, diff.Partings[0].B.Decision}, "[1 a __end__]")

	paused := other.thread(3, "fork", parent, "--at", "2", "--max-rounds", "3", "--content", "").ID
	s.text("rm", parent)
	done := other.thread(0, "resume", paused, "--max-rounds", "9")
	s.equal([]any{chain(done), done.Messages[2].Content == ""}, "[a b a b true]")
	s.equal(s.called(), "a b a b a b")
}

func TestTheForkOfAStartedThreadGoesToTheServices(t *testing.T) {
	s := newSandbox(t)
	file := s.loop("w.yaml", "meta.approved")
	parent := s.text("start", file)
	early := s.loop("early.yaml", "round >= 2")
	fork := s.text("fork", parent, "--with", early)
	s.equal([]any{s.thread(0, "show", fork).Status, s.called()}, "[running ]")
	s.contains(s.text("graph", fork), "round #62;= 2")
	s.equal(chain(s.thread(0, "fork", parent, "--with", early, "--here")), "a b")
}

func TestGraph(t *testing.T) {
	s := newSandbox(t)
	s.contains(s.text("graph", s.loop("w.yaml", "meta.approved")), "flowchart TD", `-->|"meta.approved"|`)
	s.rondo(2, "graph", s.script("return 1")).says("a script has no routes")
	s.rondo(2, "graph", s.loop("bad.yaml", "meta.aproved")).says("bad.yaml:8")
	s.rondo(2, "graph", "nothing").says("no such thread", "no saved workflow")
}

func TestExcerptShowsWhereLongTextsPart(t *testing.T) {
	head := strings.Repeat("né ", 1000)
	if got := excerpt(head+"left"+head, head+"right"); !strings.Contains(got, "left") || len(got) > 700 {
		t.Errorf("got %q", got)
	}
}
