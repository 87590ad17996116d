package script

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rondo/rondo/internal/export"
	"github.com/rondo/rondo/schemas"
)

// stored opens an export that the first release wrote, where each agent answered "ok".
func stored(t *testing.T, name string) *world {
	file, err := os.Open(filepath.Join("testdata", "format1", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	log, err := export.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, sandbox: shared, inline: schemas.MaxInline, agent: echo, records: log.Records}
	for i := range w.records {
		w.records[i].Seq, w.now = uint64(i+1), w.records[i].Time
	}
	w.crash()
	return w
}

func TestThreadsOfFormat1ReplayAndGoOn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// answer is the step that a person answers, if any.
		answer  int
		outcome string
		paid    []string
	}{
		"caught":            {outcome: `[["ok",null,null],"the thread's budget of 1 output tokens is spent"]`},
		"caught-then-asked": {2, `["ok","refused","yes","re: c"]`, []string{"c"}},
		"queued-rewound":    {0, `["ok","ok","re: c","re: d"]`, []string{"c", "d"}},
		"fork-rewound":      {0, `["ok","ok","ok","re: d"]`, []string{"d"}},
		"void-rewound":      {0, `["ok","ok","re: c","re: d"]`, []string{"c", "d"}},
		"void-completed":    {outcome: `["ok","ok","ok","ok"]`},
		"rethrown":          {outcome: "failed rethrown.js:3: Error: the thread's budget of 1 output tokens is spent"},
		"refused-unseen":    {1, `["yes","ok","re: b"]`, []string{"b"}},
		"returned-waiting":  {outcome: `[]`},
		"returned-answered": {outcome: `["ok"]`},
		"pi-and-surrogates": {outcome: `["\ud83c",["ok"]]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := stored(t, name)
			if d := w.replay(nil); d != nil {
				t.Fatalf("replay: %+v", d)
			}
			if c.answer != 0 {
				w.answer(c.answer, "yes", "")
			}
			// The budget is still spent, which now pauses the thread before each call.
			w.resume(schemas.Limits{Concurrency: 1})
			for range c.paid {
				w.want("paused budget").crash()
				w.resume(schemas.Limits{Budget: 5 + w.state.Usage.OutputTokens})
			}
			w.want(c.outcome)
			same(t, "paid", w.paid, c.paid...)
			if d := w.replay(nil); d != nil {
				t.Fatalf("replay afterwards: %+v", d)
			}
		})
	}
}
