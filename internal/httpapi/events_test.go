package httpapi

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/schemas"
)

// until folds events into a thread, as docs/http-api.md says to, until it is as wanted.
func (e *eventReader) until(thread *update, wanted func() bool) {
	e.t.Helper()
	for thread.ID == "" || !wanted() {
		var u update
		if name := e.next(&u); (name == "snapshot") != (thread.ID == "") || name != "snapshot" && name != "change" {
			e.t.Fatalf("the event %q came when the thread was %+v", name, thread.Summary)
		}
		steps := thread.Steps
		for _, st := range u.Steps {
			if st.Number > len(steps) {
				steps = append(steps, st)
			}
			steps[st.Number-1] = st
		}
		u.Steps, u.Messages = steps, append(thread.Messages, u.Messages...)
		u.Decisions, u.Logs = append(thread.Decisions, u.Decisions...), append(thread.Logs, u.Logs...)
		u.Acts = append(thread.Acts, u.Acts...)
		*thread = u
	}
}

func TestEarlyAndLateReadersComeToTheSameThread(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.post("", object{"file": review, "prompt": "slow"}).ID
	path := "/api/threads/" + id + "/events"
	var early, late update
	first := s.events(path)
	first.until(&early, func() bool { return len(early.Steps) == 1 && early.Steps[0].Output == "reading the code\n" })
	s.replies <- "one\n\nevent: end\ndata: {}\n\n"
	first.until(&early, func() bool { return early.Status == schemas.Waiting })

	// Not through the API, so nothing tells the stream but the log.
	if err := s.client.Answer(t.Context(), id, client.Answer{Meta: json.RawMessage("{\n\"approved\": false\n}")}); err != nil {
		t.Fatal(err)
	}
	first.until(&early, func() bool { return early.Round == 2 })
	second := s.events(path)
	s.replies <- "two"
	s.stopped(id, schemas.Waiting)
	s.post("/"+id+"/answer", object{"content": "good", "meta": object{"approved": true}})

	want := fetch[update](s, "GET", "/api/threads/"+s.stopped(id, schemas.Completed).ID+"?brief=true", nil)
	for reader, thread := range map[*eventReader]*update{first: &early, second: &late} {
		reader.until(thread, func() bool { return thread.Status == schemas.Completed })
		if thread.Logs = append([]string{}, thread.Logs...); !reflect.DeepEqual(*thread, want) || want.Result.Text != "good" {
			t.Errorf("the events gave\n%+v\nwant\n%+v", *thread, want)
		}
		if last, after := reader.next(new(client.Summary)), reader.next(nil); last != "end" || after != "" {
			t.Errorf("the stream ended with %q, %q", last, after)
		}
	}
}

func TestAChangeCarriesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	long := strings.Repeat("long ", 400_000)
	for _, start := range []object{{"script": fanOut, "args": 100}, {"file": review, "prompt": long}} {
		id := s.stopped(s.post("", start).ID, schemas.Waiting).ID
		var thread update
		events := s.events("/api/threads/" + id + "/events")
		events.until(&thread, func() bool { return true })
		snapshot := events.read
		s.post("/"+id+"/answer", object{"meta": object{"approved": true}})
		events.until(&thread, func() bool { return thread.Status == schemas.Completed })
		if snapshot > 100_000 || events.read-snapshot > 3000 {
			t.Errorf("%s: the snapshot took %d bytes, and the changes %d", thread.Workflow, snapshot, events.read-snapshot)
		}
		if m := thread.Messages[1]; start["prompt"] == long && m.Size < len(long) {
			t.Errorf("a message that was cut has the size %d", m.Size)
		}
	}
}

func TestTheWaysAStreamEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.waiting("")
	path := "/api/threads/" + id + "/events"
	names := func(e *eventReader) (all string) {
		for name := e.next(new(object)); name != ""; name = e.next(new(object)) {
			all += " " + name
		}
		return all
	}
	if got := names(s.events(path + "?until=stopped")); got != " snapshot end" {
		t.Errorf("until stopped:%s", got)
	}

	deleted := s.events(path)
	s.post("/"+id+"/cancel", nil)
	if err := s.client.Remove(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	if got := names(deleted); !strings.HasSuffix(got, " gone") {
		t.Errorf("when the thread is deleted:%s", got)
	}
}

func TestTheListIsLive(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	events := s.events("/api/events?status=waiting")
	holds := func(want int) (page listing) {
		if name := events.next(&page); name != "threads" || len(page.Threads) != want {
			t.Fatalf("%s: %+v, want %d threads", name, page, want)
		}
		return page
	}
	holds(0)
	id := s.waiting("")
	if got := holds(1).Threads[0].ID; got != id {
		t.Errorf("listed %s, want %s", got, id)
	}
	s.post("/"+id+"/cancel", nil)
	holds(0)
}
