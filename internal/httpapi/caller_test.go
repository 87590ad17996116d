package httpapi

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
)

func (s *site) addToken(name string, can client.Right) string {
	return must(s.client.AddToken(s.t.Context(), name, can))
}

func TestEachRouteNeedsItsRight(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.waiting("plans")
	reader, desk := s.addToken("wall", client.CanRead), s.addToken("the_desk", client.CanAnswer)
	path := strings.NewReplacer("{id}", id, "{n}", "1")
	for _, route := range new(server).routes() {
		if route.method != "GET" && route.needs == client.CanRead && route.path != "/api/markdown" {
			t.Errorf("%s %s is open to a token that may only read", route.method, route.path)
		}
		for secret, can := range map[string]client.Right{reader: client.CanRead, desk: client.CanAnswer} {
			if can.Includes(route.needs) {
				continue
			}
			if r := s.send(route.method, path.Replace(route.path), nil, "Authorization", "Bearer "+secret); r.status != 403 || !strings.Contains(r.body, "--can "+string(route.needs)) {
				t.Errorf("%s %s with a token that may %s: %d %s", route.method, route.path, can, r.status, r.body)
			}
		}
	}
	for secret, want := range map[string]string{token: `{"name":"web","can":"operate"}`, desk: `{"name":"the_desk","can":"answer"}`, desk + "X": "wrong"} {
		if r := s.send("GET", "/api/me", nil, "Authorization", "Bearer "+secret); !strings.Contains(r.body, want) {
			t.Errorf("got %s, want %s", r.body, want)
		}
	}
	err := s.bus.Scan(t.Context(), "RONDO_REGISTRY", ">", 0, func(msg bus.Stored) error {
		if strings.Contains(string(msg.Data), desk[len(desk)-20:]) {
			t.Errorf("the bus holds a token: %s", msg.Data)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestActsRecordWhoDidThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id, ctx := s.waiting("plans"), t.Context()
	ops, desk := "Bearer "+s.addToken("ops", client.CanOperate), "Bearer "+s.addToken("desk", client.CanAnswer)
	s.send("POST", "/api/threads/"+id+"/cancel", nil, "Authorization", ops)
	s.send("POST", "/api/threads/"+id+"/resume", nil)
	s.send("POST", "/api/threads/"+id+"/answer", `{"meta": {"approved": true}}`, "Authorization", desk)
	fork := must(s.client.Fork(client.As(ctx, "forker"), id, client.ForkOptions{}))
	for id, want := range map[string]string{id: "cancel ops, resume web, answer desk, ", fork: "fork forker, "} {
		thread, got := must(s.client.Get(ctx, id)), ""
		for _, act := range thread.Acts {
			got += act.Act + " " + act.By + ", "
		}
		if !strings.HasSuffix(got, want) || thread.By != thread.Acts[0].By || thread.Steps[0].By != "" || thread.Steps[1].By != "desk" {
			t.Errorf("the acts are %s and the steps %+v; want %s", got, thread.Steps, want)
		}
	}
}

func TestARemovedTokenEndsItsSignInsAndStreams(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	secret := s.addToken("wall", client.CanRead)
	page := s.send("GET", "/?token="+secret, nil, "Authorization", "")
	cookie := must(http.ParseSetCookie(page.header.Get("Set-Cookie")))
	key := regexp.MustCompile(`name="page-key" content="(\w+)"`).FindStringSubmatch(page.body)[1]
	me := func(value string) string {
		return s.send("GET", "/api/me?pageKey="+key, nil, "Authorization", "", "Cookie", cookie.Name+"="+value).body
	}
	if own, renamed := me(cookie.Value), me(strings.Replace(cookie.Value, "wall", "web", 1)); !strings.Contains(own, `"read"`) || !strings.Contains(renamed, "wrong") {
		t.Fatalf("signed in: %s; under another name: %s", own, renamed)
	}
	stream := s.open("GET", "/api/events", nil, "Authorization", "Bearer "+secret)
	defer stream.Body.Close()
	if err := s.client.RemoveToken(t.Context(), "wall"); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(stream.Body); err != nil || stream.StatusCode != 200 {
		t.Errorf("the stream did not end by itself: %d, %v", stream.StatusCode, err)
	}
	if s.addToken("wall", client.CanOperate); !strings.Contains(me(cookie.Value), "wrong") {
		t.Error("the old sign-in works with a new token of that name")
	}
}
