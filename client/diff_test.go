package client_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/rondo/rondo/client"
)

func (l *lab) diff(a, b *client.Thread) (places []string, partings []client.Parting) {
	l.tb.Helper()
	partings, err := l.log(a).Diff(l.ctx, l.log(b))
	l.check(err)
	for _, p := range partings {
		places = append(places, fmt.Sprint(p.Unit, " ", p.At, " ", p.In))
	}
	return places, partings
}

func TestDiffOfModeratedThreads(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	a := l.run(l.file(), "a flag", client.StartOptions{})
	for _, c := range []struct {
		fork client.ForkOptions
		want []string
	}{
		{client.ForkOptions{Meta: json.RawMessage(`{ "approved" : true }`), Limits: client.Limits{MaxRounds: 9}}, nil},
		{client.ForkOptions{At: new(2), With: l.file("meta.approved", "round >= 2")}, []string{"round 2 decision"}},
		{client.ForkOptions{At: new(1), Limits: client.Limits{MaxRounds: 2}}, []string{"round 2 outcome"}},
		{client.ForkOptions{At: new(0), Content: new("a test")}, []string{"round 0 content"}},
		{client.ForkOptions{At: new(1), Content: new("other"), With: l.file("meta.approved", "round > 4")}, []string{"round 1 content", "round 4 decision"}},
	} {
		places, _ := l.diff(a, l.fork(a, c.fork))
		l.wantSame("the partings", places, c.want)
	}
	_, partings := l.diff(a, l.fork(a, client.ForkOptions{At: new(2), Meta: json.RawMessage(`{"approved":true}`)}))
	l.wantSame("another verdict", partings, []client.Parting{{
		At: 2, Unit: "round", In: "meta",
		A: &client.Side{Role: "reviewer", Content: "read", Meta: json.RawMessage(`{"approved":false}`), Decision: "coder",
			Why: `route 2: meta.approved is false, given {"meta.approved":false}`},
		B: &client.Side{Role: "reviewer", Content: "read", Meta: json.RawMessage(`{"approved":true}`), Decision: "__end__",
			Why: `route 1: meta.approved is true, given {"meta.approved":true}`, Outcome: "completed"},
	}})
}

func TestDiffOfScripts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	a := l.run(l.script("return await parallel([() => agent('a'), () => agent('b')])"), "", client.StartOptions{})
	for body, want := range map[string][]string{
		"return [await agent('a'), await agent('b')]":    nil,
		"return [await agent('a'), await agent('c')]":    {"step 2 prompt"},
		"return [await agent('a'), await agent('b')][0]": {"step 3 content"},
		"return await agent('a')":                        {"step 2 role"},
	} {
		places, _ := l.diff(a, l.fork(a, client.ForkOptions{With: l.script(body)}))
		l.wantSame(body, places, want)
	}
	_, err := l.log(a).Diff(l.ctx, l.log(l.run(l.file(), "", client.StartOptions{})))
	l.wantRefused(err, "only one")
}
