package file_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/decide/file"
)

// unattended is a file with one optional input, and these keys on line 5.
func unattended(keys string) string {
	return "name: w\ninputs: {n: {type: integer, default: 0}}\nroles: {a: {}}\nroutes: {START: a, a: END}\n" + keys
}

func TestWhatATriggerGivesItsThread(t *testing.T) {
	f, err := file.Parse("w.yaml", unattended(`triggers:
  - {cron: 0 7 * * *, timezone: Asia/Tokyo, template: "Report on {{ time }}"}
  - {webhook: github, secret: s, if: "event == 'issues' && body.action == 'opened'", template: "{{ body.title }}", with: {n: body.id}}`))
	if err != nil {
		t.Fatal(err)
	}
	if prompt, _, err := f.Triggers[0].AtTime(time.Date(2026, 5, 1, 22, 0, 0, 0, time.UTC)); prompt != "Report on 2026-05-02T07:00:00+09:00" {
		t.Errorf("the schedule gives %q, %v", prompt, err)
	}
	hook := f.Triggers[1]
	for body, want := range map[string]string{`{"action": "closed"}`: `"body.action":"closed"`, `{}`: "no such key", `[]`: "condition"} {
		if d, _ := file.NewDelivery("issues", []byte(body)); !strings.Contains(hook.Skips(d), want) {
			t.Errorf("%s is skipped as %q", body, hook.Skips(d))
		}
	}
	d, _ := file.NewDelivery("issues", []byte(`{"action": "opened", "id": 9007199254740993, "title": "{{ event }} ${env.HOME}"}`))
	if prompt, inputs, err := hook.OnDelivery(d); hook.Skips(d) != "" || prompt != "{{ event }} ${env.HOME}" || string(inputs) != `{"n":9007199254740993}` {
		t.Errorf("the delivery gives %q, %s, %v", prompt, inputs, err)
	}
}
