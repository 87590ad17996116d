//go:build unix

package killtest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

// Each thread's prompt says what started it.
const triggered = `name: triggered
roles: {}
routes: {START: END}
triggers:
  - {cron: "@every 1s", overlap: true, template: "{{ time }}"}
  - {webhook: github, secret: the-secret, template: "{{ body.name }}"}
notify: [{when: completed, url: %q}]
`

// An outside is the world around an installation: who sends deliveries, and who takes notices.
type outside struct {
	mu sync.Mutex
	// promised has the thread of each delivery that was answered, and of each time that was shown as fired.
	promised map[string]string
	// taken counts the notices of each thread, by their ID.
	taken   map[string]map[string]int
	refused map[string]bool
	// onNotice is called, once, while a notice is under way.
	onNotice func()
}

func (o *outside) promise(t *testing.T, prompt, id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier := o.promised[prompt]; earlier != "" && earlier != id {
		t.Errorf("%s was given the threads %s and %s", prompt, earlier, id)
	}
	o.promised[prompt] = id
}

// ServeHTTP refuses the first try of about every fourth notice.
func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notice struct{ Thread string }
	if json.NewDecoder(r.Body).Decode(&notice) != nil { // Its sender died.
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	id := r.Header.Get("webhook-id")
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.onNotice != nil {
		o.onNotice()
		o.onNotice = nil
	}
	if sha256.Sum256([]byte(id))[0]%4 == 0 && !o.refused[id] {
		o.refused[id] = true
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	if o.taken[notice.Thread] == nil {
		o.taken[notice.Thread] = map[string]int{}
	}
	o.taken[notice.Thread][id]++
}

// deliver sends one delivery until it is answered, and returns its thread.
func deliver(ctx context.Context, address, name string) string {
	body := fmt.Sprintf(`{"name": %q}`, name)
	mac := hmac.New(sha256.New, []byte("the-secret"))
	mac.Write([]byte(body))
	var answer struct{ ID string }
	for ; answer.ID == "" && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		req, _ := http.NewRequestWithContext(ctx, "POST", "http://"+address+"/hooks/triggered", strings.NewReader(body))
		req.Header.Set("X-GitHub-Delivery", name)
		req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_ = json.NewDecoder(resp.Body).Decode(&answer) // Without an ID it is sent again.
			_ = resp.Body.Close()
		}
	}
	return answer.ID
}

func TestTriggersAndNoticesThroughFaults(t *testing.T) {
	t.Parallel()
	s, ctx, random := newSite(t), t.Context(), rand.New(rand.NewPCG(*seedFlag, 0))
	s.onServer()
	o := &outside{promised: map[string]string{}, taken: map[string]map[string]int{}, refused: map[string]bool{}}
	chat := httptest.NewServer(o)
	t.Cleanup(chat.Close)
	register := func(source string) {
		w, err := client.Parse("triggered.yaml", fmt.Sprintf(source, chat.URL))
		must(t, err)
		_, err = s.client.Register(ctx, w, client.RegisterOptions{})
		must(t, err)
	}
	register(triggered)
	moderators := []*service{s.startModerator("moderator")}
	addresses := []string{"127.0.0.1:" + testnats.FreePort(), "127.0.0.1:" + testnats.FreePort()}
	for i, address := range addresses {
		name := fmt.Sprint("serve", i)
		moderators = append(moderators, s.start(name, s.rondo, "serve", "--nats", s.url("moderator"), "--data", s.path(name), "--http", address))
	}

	// Each delivery goes to both servers at once, while any moderator is killed.
	sending, stopSending := context.WithTimeout(ctx, testenv.Patience+time.Duration(*faultsFlag)*10*time.Second)
	defer stopSending()
	for n := range *faultsFlag {
		var senders sync.WaitGroup
		for i := range 2 * len(addresses) {
			name := fmt.Sprint("delivery-", n, "-", i/len(addresses))
			senders.Go(func() { o.promise(t, name, deliver(sending, addresses[i%len(addresses)], name)) })
		}
		if n == *faultsFlag/4 {
			o.mu.Lock()
			o.onNotice = func() {
				for _, m := range moderators { // One of them is the sender.
					m.kill(0)
				}
			}
			o.mu.Unlock()
		}
		time.Sleep(between(random, 0, 30*time.Millisecond))
		moderators[random.IntN(len(moderators))].kill(between(random, 0, 500*time.Millisecond))
		senders.Wait()
		time.Sleep(between(random, 0, 500*time.Millisecond))
		shown, err := s.client.Workflow(ctx, "triggered")
		if must(t, err); shown.Triggers[0].Last != nil {
			last := shown.Triggers[0].Last
			o.promise(t, time.UnixMilli(last.At).UTC().Format(time.RFC3339), last.Thread)
		}
	}
	var threads []client.Summary
	settled := func() bool {
		shown, err := s.client.Workflow(ctx, "triggered")
		must(t, err)
		threads, err = s.client.List(ctx, client.Filter{})
		must(t, err)
		time.Sleep(100 * time.Millisecond)
		o.mu.Lock()
		defer o.mu.Unlock()
		done := o.onNotice == nil && shown.Notify[0].Pending == 0
		for _, thread := range threads {
			done = done && thread.Status == schemas.Completed && o.taken[thread.ID] != nil
		}
		return done
	}
	testenv.Until(t, "every thread that was promised", func() bool {
		for _, id := range o.promised {
			if _, err := s.client.Records(ctx, id); err != nil {
				return false
			}
		}
		return true
	})
	register(strings.Replace(triggered, "@every 1s", "@every 1000h", 1))
	testenv.Until(t, "every thread to complete, and its notice to be taken", settled)
	o.judge(s, threads)
}

func (o *outside) judge(s *site, threads []client.Summary) {
	o.mu.Lock()
	defer o.mu.Unlock()
	t, started, repeats := s.t, map[string]string{}, 0
	for _, summary := range threads {
		thread, err := s.client.Get(t.Context(), summary.ID)
		must(t, err)
		prompt := thread.Messages[0].Content
		if started[prompt] != "" {
			t.Errorf("%s started the threads %s and %s", prompt, started[prompt], thread.ID)
		}
		if started[prompt] = thread.ID; len(o.taken[thread.ID]) != 1 {
			t.Errorf("thread %s has the notices %v, and should have one", thread.ID, o.taken[thread.ID])
		}
		for _, times := range o.taken[thread.ID] {
			repeats += times - 1
		}
	}
	for prompt, id := range o.promised {
		if started[prompt] != id {
			t.Errorf("%s was promised the thread %q, and has %q", prompt, id, started[prompt])
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	times := len(threads) - 2**faultsFlag
	if times < 2 || repeats > len(s.faults)*8 { // A process has at most 8 tries under way.
		t.Errorf("%d times fired, and %d notices came again after %d kills", times, repeats, len(s.faults))
	}
	t.Logf("%d kills: %d times and %d deliveries started one thread each; %d notices came again, with their first ID", len(s.faults), times, 2**faultsFlag, repeats)
}
