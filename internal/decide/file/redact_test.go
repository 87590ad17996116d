package file

import (
	"strings"
	"testing"
)

func TestLiteralsAreRedactedHoweverTheyAreWritten(t *testing.T) {
	const head, standIn = "name: w\nroles: {}\nroutes: {START: END}\n", `"${env.RONDO_REDACTED}"`
	for name, c := range map[string]struct{ source, want string }{
		"plain":    {"triggers: [{webhook: github, secret: hush}] # é\n", "triggers: [{webhook: github, secret: @}] # é\n"},
		"number":   {"triggers: [{prompt: é✓, webhook: github, secret: 1234}]", "triggers: [{prompt: é✓, webhook: github, secret: @}]"},
		"quoted":   {`notify: [{when: failed, url: "http:\/\/h/\u0068ush", secret: 'it''s'}]`, "notify: [{when: failed, url: @, secret: @}]"},
		"block":    {"notify:\n- url: >-\n    http://h/hush?a=(1)\n  when: failed\n", "notify:\n- url: @\n\n  when: failed\n"},
		"folded":   {"triggers:\n- secret: hush\n    hush\n  webhook: github\n", "triggers:\n- secret: @\n\n  webhook: github\n"},
		"alias":    {"triggers: [{webhook: github, secret: &s !!str hush}, {webhook: standard, secret: *s}]", "triggers: [{webhook: github, secret: &s !!str @}, {webhook: standard, secret: *s}]"},
		"merge":    {"notify: [&n {when: failed, url: http://h/hush}, {<<: *n, when: paused}]", "notify: [&n {when: failed, url: @}, {<<: *n, when: paused}]"},
		"windows":  {"triggers:\r\n- webhook: github\r\n  secret: hush\r\n", "triggers:\n- webhook: github\n  secret: @\n"},
		"variable": {`notify: [{when: failed, url: "${env.URL}"}]`, `notify: [{when: failed, url: "${env.URL}"}]`},
	} {
		f, err := Parse("w.yaml", head+c.source)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if want := head + strings.ReplaceAll(c.want, "@", standIn); f.Redacted != want || f.RepeatsSecret {
			t.Errorf("%s: got %q (repeats: %v), want %q", name, f.Redacted, f.RepeatsSecret, want)
		}
		if again, err := Parse("w.yaml", f.Redacted); err != nil || again.Redacted != f.Redacted {
			t.Errorf("%s: the pinned text does not parse as itself: %v", name, err)
		}
	}
	if f, err := Parse("w.yaml", head+"triggers: [{webhook: github, secret: hush}] # It is hush."); err != nil || !f.RepeatsSecret {
		t.Errorf("a secret in a comment is not noticed: %v", err)
	}
	if _, err := Parse("w.yaml", head+"description: &s hush\ntriggers: [{webhook: github, secret: *s}]"); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("a secret that another key shares gives %v", err)
	}
}
