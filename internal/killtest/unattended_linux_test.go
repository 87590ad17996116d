package killtest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/schemas"
)

// Each thread's prompt says what started it.
const triggered = `name: triggered
roles: {}
routes: {START: END}
triggers:
  - {cron: "@every 3s", overlap: true, template: "{{ time }}"}
  - {webhook: github, secret: the-secret, template: "{{ body.name }}"}
notify: [{when: completed, url: %q}]
`

// An outside is the world around an installation: who sends deliveries, and who takes notices.
type outside struct {
	site       *site
	chat       string
	sending    sync.WaitGroup
	deliveries int

	mu sync.Mutex
	// promised has the thread of each delivery that was answered, and of each time that was shown as fired.
	promised map[string]string
	// ids has the ID of each thread's notice, and taken how often it was accepted.
	ids   map[string]string
	taken map[string]int
	// onNotice is called, once, while a notice is under way.
	onNotice func()
}

func (o *outside) promise(t *testing.T, prompt, id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier := o.promised[prompt]; id == "" { // The test has ended.
		return
	} else if earlier != "" && earlier != id {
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
	first, again := o.ids[notice.Thread]
	if o.ids[notice.Thread] = id; again && first != id {
		o.site.t.Errorf("thread %s has the notices %s and %s, and should have one", notice.Thread, first, id)
	}
	if !again && sha256.Sum256([]byte(id))[0]%4 == 0 {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	o.taken[notice.Thread]++
}

// deliver sends one delivery until it is answered, and returns its thread.
func (o *outside) deliver(ctx context.Context, address, name string) string {
	body := fmt.Sprintf(`{"name": %q}`, name)
	mac := hmac.New(sha256.New, []byte("the-secret"))
	mac.Write([]byte(body))
	var answer struct{ ID, Error string }
	for ; answer.ID == "" && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		req, _ := http.NewRequestWithContext(ctx, "POST", "http://"+address+"/hooks/triggered", strings.NewReader(body))
		req.Header.Set("X-GitHub-Delivery", name)
		req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		resp, err := (&http.Client{Timeout: 30 * time.Second}).Do(req)
		if err == nil {
			_ = json.NewDecoder(resp.Body).Decode(&answer) // Without an ID it is sent again.
			_ = resp.Body.Close()
		}
		o.site.bus.Logger().Info("delivery", "name", name, "to", address, "answer", answer, "error", err)
	}
	return answer.ID
}

// newOutside registers the workflow, and takes its notices at chat.
func (s *site) newOutside(chat net.Listener) *outside {
	o := &outside{site: s, chat: "http://" + chat.Addr().String(), promised: map[string]string{}, ids: map[string]string{}, taken: map[string]int{}}
	go func() { _ = http.Serve(chat, o) }()
	s.t.Cleanup(func() {
		_ = chat.Close()
		o.sending.Wait()
	})
	o.register(triggered)
	return o
}

func (o *outside) register(source string) {
	w, err := client.Parse("triggered.yaml", fmt.Sprintf(source, o.chat))
	must(o.site.t, err)
	_, err = o.site.client.Register(o.site.t.Context(), w, client.RegisterOptions{})
	must(o.site.t, err)
}

// keepUp sends each delivery to all the addresses at once, and notes the times that are shown as fired.
func (o *outside) keepUp(addresses []string, stop <-chan struct{}) {
	t, ctx := o.site.t, o.site.t.Context()
	o.sending.Go(func() {
		for ticker := time.Tick(3 * time.Second); ; o.deliveries++ {
			var senders sync.WaitGroup
			for _, address := range addresses {
				name := fmt.Sprint("delivery-", o.deliveries)
				senders.Go(func() { o.promise(t, name, o.deliver(ctx, address, name)) })
			}
			senders.Wait()
			if shown, err := o.site.client.Workflow(ctx, triggeredName); err == nil && shown.Triggers[0].Last != nil {
				last := shown.Triggers[0].Last
				o.promise(t, time.UnixMilli(last.At).UTC().Format(time.RFC3339), last.Thread)
			}
			select {
			case <-ticker:
				continue
			case <-stop:
			case <-ctx.Done():
			}
			o.deliveries++
			return
		}
	})
}

// duringNextNotice has strike called while a notice is under way, unless another is still to be.
func (o *outside) duringNextNotice(strike func()) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.onNotice != nil {
		return false
	}
	o.onNotice = strike
	return true
}

// endSchedule waits for the threads that were promised, and lets no more times fire.
func (o *outside) endSchedule() {
	t, ended := o.site.t, make(chan struct{})
	go func() { o.sending.Wait(); close(ended) }()
	select {
	case <-ended:
	case <-time.After(3 * testenv.Patience):
		t.Fatal("a delivery is never answered")
	}
	for prompt, id := range o.promised {
		testenv.Until(t, "the thread of "+prompt, func() bool {
			_, err := o.site.client.Revision(t.Context(), id)
			return err == nil
		})
	}
	o.register(strings.Replace(triggered, "@every 3s", "@every 1000h", 1))
}

// judge waits for all notices, and returns how many times fired, how many deliveries there were, and how many notices came again.
func (o *outside) judge() (times, deliveries, repeats int) {
	t, c := o.site.t, o.site.client
	var threads []client.Summary
	testenv.Until(t, "every triggered thread to complete, and its notice to be taken", func() bool {
		time.Sleep(500 * time.Millisecond)
		shown, err := c.Workflow(t.Context(), triggeredName)
		must(t, err)
		threads, err = c.List(t.Context(), client.Filter{Workflow: triggeredName})
		must(t, err)
		o.mu.Lock()
		defer o.mu.Unlock()
		return shown.Notify[0].Pending == 0 && !slices.ContainsFunc(threads, func(s client.Summary) bool { return s.Status != schemas.Completed || o.taken[s.ID] == 0 })
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	started := map[string]string{}
	for _, summary := range threads {
		thread, err := c.Get(t.Context(), summary.ID)
		must(t, err)
		prompt := thread.Messages[0].Content
		if started[prompt] != "" {
			t.Errorf("%s started the threads %s and %s", prompt, started[prompt], thread.ID)
		}
		started[prompt] = thread.ID
		repeats += o.taken[thread.ID] - 1
	}
	for prompt, id := range o.promised {
		if started[prompt] != id {
			t.Errorf("%s was promised the thread %q, and has %q", prompt, id, started[prompt])
		}
	}
	if times = len(threads) - o.deliveries; times < 1 || repeats > len(threads) {
		t.Errorf("%d times fired, and %d notices came again", times, repeats)
	}
	return times, o.deliveries, repeats
}
