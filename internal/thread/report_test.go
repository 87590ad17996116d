package thread_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

func begin(kind schemas.Kind) *thread.Tx {
	tx := thread.New(threadID).Begin(0)
	tx.Create(schemas.Start{Workflow: "flow", Kind: kind}, "caf\xe9", schemas.Limits{}, schemas.Route{})
	return tx
}

// report returns the event that a result leads to, as the answer to a script's call.
func report(t *testing.T, call schemas.Call, result schemas.Result) schemas.Event {
	t.Helper()
	tx := begin(schemas.KindScript).Begin(0)
	if _, err := tx.Advance(deciderFunc(func(tx *thread.Tx) error { tx.Open(call); return nil })); err != nil {
		t.Fatal(err)
	}
	tx = tx.Begin(0)
	_ = tx.Report(context.Background(), 1, &result)
	return tx.Events()[0]
}

func TestRecordedTextIsUTF8(t *testing.T) {
	bad := schemas.Inline("caf\xe9")
	for _, e := range []schemas.Event{
		begin(schemas.KindGo).Events()[0],
		report(t, agentCall("a"), schemas.Result{Content: bad, Meta: schemas.Inline("{\"a\":\"\xe9\"}")}),
		report(t, agentCall("a"), schemas.Result{Content: bad, Meta: bad}),
	} {
		for _, b := range e.Blobs() {
			if !utf8.ValidString(b.Text) {
				t.Errorf("%s holds %q", e.Type, b.Text)
			}
		}
	}
}

func TestAResultPastALimitIsRefused(t *testing.T) {
	unfetched := schemas.Blob{SHA256: schemas.Inline("x").Hash(), Size: math.MaxInt}
	for want, result := range map[string]schemas.Result{
		"64 MiB":     {Content: unfetched, Meta: unfetched},
		"200 levels": {Meta: schemas.Inline(strings.Repeat(`{"a":`, 201) + "1" + strings.Repeat("}", 201))},
	} {
		e := report(t, agentCall("a"), result)
		if e.Type != schemas.StepFailed || !strings.Contains(e.Attempt.Error, want) || e.Attempt.RefusedContent.Stored() {
			t.Errorf("got %.200s, want %s", showEvent(e), want)
		}
	}
}

func TestAWorkerCannotSwellTheLogOrBendTheBudget(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	e := report(t, agentCall("a"), schemas.Result{Attempt: schemas.Attempt{
		Error: long, Worker: long, Output: long, Branch: long, Logs: slices.Repeat([]string{long}, 1000),
		Usage: schemas.Usage{OutputTokens: -5, CostUSD: math.NaN()}, Estimate: -5,
	}})
	if size := len(encode(t, &schemas.Record{Events: []schemas.Event{e}})); size > schemas.MaxInline {
		t.Errorf("the record has %d bytes", size)
	}
	if !e.Attempt.Usage.IsZero() || e.Attempt.Spent() != 0 {
		t.Errorf("got %+v, and %d spent", e.Attempt.Usage, e.Attempt.Spent())
	}
}

func TestAnEstimateCountsAsJavaScriptDoes(t *testing.T) {
	call := agentCall("a")
	call.Schema = schemas.Inline("true")
	// The lengths are those of JSON.stringify(JSON.parse(meta)).
	for meta, length := range map[string]int64{
		`""`: 2, `"\u00e9🎵<"`: 6, `"\n\u0001"`: 10, `[ 1.0, 1e3, null ]`: 13, `{"a": {"b": []}, "c": true}`: 23,
	} {
		// Four times over, no error in the length can hide in the rounding.
		four := "[" + strings.Repeat(meta+",", 4) + "[]]"
		if got := report(t, call, schemas.Result{Meta: schemas.Inline(four)}).Attempt.Estimate; got != length+2 {
			t.Errorf("%s: got %d, want %d", meta, got, length+2)
		}
	}
}

func TestAProviderThatStaysBusyPausesTheThread(t *testing.T) {
	tx, reports := begin(schemas.KindGo), 0
	for ; tx.Active() && reports < 100; tx = tx.Begin(max(tx.Due(), tx.Now())) {
		for _, dispatch := range tx.InFlight() {
			_ = tx.Report(context.Background(), dispatch, &schemas.Result{Attempt: schemas.Attempt{Outcome: schemas.OutcomeBusy}})
			reports++
		}
		if _, err := tx.Advance(thread.Moderated(obedient{})); err != nil || tx.Due() > tx.Now()+60_000 {
			t.Fatalf("due at %d from %d: %v", tx.Due(), tx.Now(), err)
		}
	}
	if tx.Reason != schemas.ReasonQuota || reports != 12 {
		t.Errorf("after %d reports: %s", reports, showState(tx.State))
	}
}

func TestCallKeyIgnoresOnlyLabelAndPhase(t *testing.T) {
	key := func(prompt, schema, options string) string {
		call := agentCall(prompt)
		call.Schema, call.Options = schemas.Inline(schema), schemas.Inline(options)
		return thread.CallKey(&call)
	}
	want := key("a", "", `{"model":"m","effort":"low","label":"one"}`)
	if key("a", "", `{"phase":"p","effort":"low","label":"two","model":"m"}`) != want {
		t.Error("a label, a phase or the order of options changed the key")
	}
	for _, other := range []string{
		key("b", "", `{"model":"m","effort":"low"}`), key("a", "{}", `{"model":"m","effort":"low"}`), key("a", "", `{"model":"n","effort":"low"}`),
	} {
		if other == want {
			t.Error("two different calls have one key")
		}
	}
}

func TestNeedsListsWhatMustBeFetched(t *testing.T) {
	stored := schemas.Blob{SHA256: schemas.Inline("x").Hash(), Size: 1}
	tx := begin(schemas.KindGo)
	tx.Inherit(schemas.Call{Role: "coder"}, stored, stored)
	if needs := tx.Needs(); len(needs) != 1 || needs[0] != &tx.Last.Meta {
		t.Errorf("before a decision it needs %v, want only the meta", needs)
	}
	tx.Last.Meta.Text = "{}"
	tx.Open(schemas.Call{Role: "owner", Kind: schemas.RoleHuman, Prompt: stored, Schema: stored})
	needs := tx.Needs()
	if len(needs) != 1 {
		t.Fatalf("before an answer it needs %v, want only the schema", needs)
	}
	needs[0].Text = verdictSchema
	if err := tx.Answer(0, "", "{}"); err == nil || len(tx.Needs()) > 0 {
		t.Errorf("the fetched schema was not used: %v", err)
	}
}
