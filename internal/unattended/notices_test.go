package unattended

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/schemas"
)

const standardSecret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0"

// A chat takes notices, unless it has a status to refuse them with.
type chat struct {
	*httptest.Server
	mu     sync.Mutex
	refuse int
	tries  []try
}

type try struct {
	id     string
	signed bool
	body   map[string]string
}

func newChat(t *testing.T) *chat {
	c := new(chat)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		data := must(io.ReadAll(r.Body))
		got := try{id: r.Header.Get("webhook-id"), signed: must(webhooks.NewWebhook(standardSecret)).VerifyIgnoringTimestamp(data, r.Header) == nil}
		_ = json.Unmarshal(data, &got.body) // The test looks at its fields.
		if c.tries = append(c.tries, got); c.refuse != 0 {
			w.Header().Set("Retry-After", "30")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.refuse)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

// notices has three new processes make a pass at once, and returns the tries that they made.
func (s *site) notices(c *chat, refuse int) []try {
	c.mu.Lock()
	c.refuse, c.tries = refuse, nil
	c.mu.Unlock()
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			service := s.service(Options{PageURL: "https://rondo.test"})
			must(service.notify(s.ctx, must(service.registry.All(s.ctx))))
			service.senders.Wait()
		})
	}
	all.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tries
}

func (s *site) startWaiting(w client.Workflow) string {
	id := must(s.client.Start(s.ctx, w, "", client.StartOptions{}))
	s.until(id, schemas.Waiting)
	return id
}

func TestANoticeIsTriedUntilItIsTaken(t *testing.T) {
	s, c := newSite(t), newChat(t)
	id := s.startWaiting(s.register(`notify: [{when: [waiting, cancelled], url: "${env.TEST_CHAT}", secret: ` + standardSecret + `}]`))
	s.must(s.client.Cancel(s.ctx, id))
	if tries, shown := s.notices(c, 0), s.shown().Notify[0]; len(tries) > 0 || shown.Pending != 2 || !strings.Contains(shown.Error, "TEST_CHAT is not set") {
		t.Fatalf("without the variable: %v, %+v", tries, shown)
	}
	t.Setenv("TEST_CHAT", c.URL+"/secret-path\n")
	first := s.notices(c, http.StatusTemporaryRedirect)
	if s.wait(29 * time.Second); len(first) != 1 || len(s.notices(c, 0)) > 0 || !strings.Contains(s.shown().Notify[0].Error, "307") {
		t.Fatalf("the first tries are %v, and the outbox %+v", first, s.shown().Notify)
	}
	s.must(s.client.Remove(s.ctx, id))
	s.wait(time.Second)
	taken := s.notices(c, 0)
	if len(taken) != 2 || taken[0].id != first[0].id || taken[1].id == first[0].id || !taken[0].signed || taken[1].body["status"] != "cancelled" {
		t.Fatalf("after %v came %v", first, taken)
	}
	page := "https://rondo.test/inbox/" + id
	want := "Thread " + id + " of `w` is waiting.\n```\nShip &lt;!channel&gt; &amp; '''*all*?\n```\n" + page
	if got := taken[0].body; got["text"] != want || got["url"] != page || got["thread"] != id || got["workflow"] != "w" || len(got) != 6 {
		t.Errorf("the notice is %q", got)
	}
	if s.wait(time.Hour); len(s.notices(c, 0)) > 0 || s.shown().Notify[0].Pending > 0 {
		t.Error("a notice came again after it was taken")
	}
}

func TestEachWaitIsToldOnce(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), newChat(t)
	w := must(client.Parse("w.yaml", `{name: w, roles: {ci: {event: built}, a: {human: true}, b: {human: true}, both: {all: [a, b]}},
  routes: {START: ci, ci: both, both: END}, notify: [{when: waiting, url: '`+c.URL+`'}]}`))
	must(s.client.Register(s.ctx, w, client.RegisterOptions{}))
	id := s.startWaiting(w)
	for _, act := range []func() error{
		func() error { return s.client.Send(s.ctx, id, client.Event{Name: "built"}) },
		func() error { return s.client.Answer(s.ctx, id, client.Answer{Step: 3}) }, // It then waits for b, as was told.
		func() error {
			return errors.Join(s.client.Cancel(s.ctx, id), s.client.Resume(s.ctx, id, client.ResumeOptions{}))
		},
	} {
		s.must(act())
		s.until(id, schemas.Waiting)
	}
	var got []string
	for _, try := range s.notices(c, 0) {
		got = append(got, strings.Split(try.body["text"], "\n")[2])
	}
	if want := []string{"rondo send " + id + " built", "a", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChildsQuestionIsToldWhileItsCallerRuns(t *testing.T) {
	t.Parallel()
	s, c, dir := newSite(t), newChat(t), t.TempDir()
	for name, source := range map[string]string{
		"child.yaml": "{name: child, roles: {boss: {human: true, prompt: Ship}}, routes: {START: boss, boss: END}}",
		"w.yaml": `{name: w, roles: {sub: {workflow: ./child.yaml}, work: {}, both: {all: [sub, work]}},
  routes: {START: both, both: END}, notify: [{when: waiting, url: '` + c.URL + `'}]}`,
	} {
		s.must(os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600))
	}
	w := must(client.Load(filepath.Join(dir, "w.yaml")))
	must(s.client.Register(s.ctx, w, client.RegisterOptions{}))
	id := must(s.client.Start(s.ctx, w, "", client.StartOptions{}))
	var tries []try
	testenv.Until(t, "a notice", func() bool { tries = s.notices(c, 0); return len(tries) > 0 })
	caller := must(s.client.Get(s.ctx, id))
	if got := tries[0].body; caller.Status != schemas.Running || got["thread"] != id || got["url"] != "https://rondo.test/inbox/"+caller.Steps[1].Child {
		t.Errorf("the caller is %s, and the notice is %q", caller.Status, got)
	}

	worker := roleworkers.New(s.bus, roleworkers.Options{})
	worker.Role("w", "work", roleworkers.HandlerFunc(func(context.Context, *roleworkers.Request) (roleworkers.Response, error) {
		return roleworkers.Response{}, nil
	}))
	testbus.Run(t, worker.Run)
	s.until(id, schemas.Waiting)
	if more := s.notices(c, 0); len(more) > 0 {
		t.Errorf("once the caller had stopped, there came also %v", more)
	}
}

func TestAnErrorDoesNotShowTheURL(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), newChat(t)
	c.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.startWaiting(s.register("notify: [{when: waiting, url: '" + c.URL + "/secret-path'}]"))
	if s.notices(c, 0); s.shown().Notify[0].Error == "" || strings.Contains(string(must(json.Marshal(s.shown()))), "secret-path") {
		t.Errorf("it shows %+v", s.shown().Notify)
	}
}

func TestOnlyARegisteredVersionSaysWhereItsNoticesGo(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), newChat(t)
	keys := func(when string) string { return "notify: [{when: " + when + ", url: '" + c.URL + "'}]" }
	s.startWaiting(asking(keys("waiting"))) // It stopped before it was registered.
	old := s.startWaiting(s.register(keys("waiting")))
	current := s.startWaiting(s.register(keys("cancelled")))
	unregistered := s.startWaiting(asking(keys("[waiting, cancelled]")))
	for _, id := range []string{old, current, unregistered} {
		s.must(s.client.Cancel(s.ctx, id))
	}
	var got []string
	for _, try := range s.notices(c, 0) {
		got = append(got, try.body["thread"]+" "+try.body["status"])
	}
	if slices.Sort(got); !slices.Equal(got, []string{old + " waiting", current + " cancelled"}) {
		t.Errorf("got %q; the old version's thread is %s, and the current one's %s", got, old, current)
	}
}

func TestAThreadWithStubsSendsNoNotice(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), newChat(t)
	w := s.register("notify: [{when: [waiting, completed], url: '" + c.URL + "'}]")
	s.until(must(s.client.Start(s.ctx, w, "", client.StartOptions{Stubs: map[string]json.RawMessage{"boss": []byte("{}")}})), schemas.Completed)
	waiting := s.startWaiting(w)
	if tries := s.notices(c, 0); len(tries) != 1 || tries[0].body["thread"] != waiting {
		t.Errorf("got %v, want one notice of %s", tries, waiting)
	}
}

func TestNoticesBeyondAFullOutboxWaitInTheLog(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), newChat(t)
	w := s.register("notify: [{when: cancelled, url: '" + c.URL + "'}]")
	for range maxPending + 10 {
		s.must(s.client.Cancel(s.ctx, must(s.client.Start(s.ctx, w, "", client.StartOptions{}))))
	}
	if s.notices(c, http.StatusInternalServerError); s.shown().Notify[0].Pending != maxPending {
		t.Fatalf("the outbox is %+v", s.shown().Notify)
	}
	s.wait(time.Hour)
	taken, ids := append(s.notices(c, 0), s.notices(c, 0)...), map[string]bool{}
	for _, try := range taken {
		ids[try.id] = true
	}
	if len(taken) != maxPending+10 || len(ids) != len(taken) {
		t.Errorf("%d notices came, with %d IDs", len(taken), len(ids))
	}
}
