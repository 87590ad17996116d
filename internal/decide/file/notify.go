package file

import (
	"net/url"
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// A Setting is a literal, or one whole ${env.NAME}.
type Setting string

// Variable returns the NAME, or "" for a literal.
func (s Setting) Variable() string {
	if s == "" || envMark.FindString(string(s)) != string(s) {
		return ""
	}
	return string(s[len("${env.") : len(s)-len("}")])
}

// setting quotes no literal in a mistake, since that may be a secret.
func (r *reader) setting(p pair) Setting {
	s := Setting(strings.TrimSpace(r.filled(p)))
	if s.Variable() == "" && strings.Contains(string(s), "${") {
		r.refuse(p.value.at, "%s must be a literal, or one whole ${env.NAME} with nothing around it; put all of the value in the variable", p.key)
		return ""
	} else if s != "" && s.Variable() == "" {
		r.literals = append(r.literals, p.value)
	}
	return s
}

// A Notify is one entry under notify.
type Notify struct {
	When []schemas.Status
	Target
}

// A Target is where notices go, as the file has it.
type Target struct {
	URL    Setting `json:"url"`
	Secret Setting `json:"secret,omitempty"`
}

// ID is the same for equal targets.
func (t Target) ID() string { return shortHash(string(t.URL), string(t.Secret)) }

// Shown names the target without the path of its URL, which may be a secret.
func (t Target) Shown() string {
	if u, err := url.Parse(string(t.URL)); err == nil && u.Host != "" {
		return u.Host
	}
	return string(t.URL)
}

// IsURL reports whether a notice can be posted to s.
func IsURL(s string) bool { return !strings.Contains(s, "${") && plausibleURL(s) }

var noticeStatuses = []string{"waiting", "paused", "failed", "completed", "cancelled"}

func (r *reader) notify(section pair) {
	for _, n := range r.mappings(section, `{when: [waiting, failed], url: "${env.CHAT_URL}"}`) {
		var entry Notify
		keys := r.keys(n, "notify", "when", "url", "secret")
		if p, ok := keys.found["when"]; ok {
			entry.When = r.statuses(p.value)
		} else if keys.lacks("when") {
			r.refuse(n.at, `notify has no "when"; add one, such as when: [waiting, failed]`)
		}
		if p, ok := keys.found["url"]; ok {
			if entry.URL = r.setting(p); entry.URL != "" && entry.URL.Variable() == "" && !IsURL(string(entry.URL)) {
				r.refuse(p.value.at, "url must begin with http:// or https:// and a host, or be ${env.NAME}")
			}
		} else if keys.lacks("url") {
			r.refuse(n.at, `notify has no "url"; add one, such as url: "${env.CHAT_URL}"`)
		}
		if p, ok := keys.found["secret"]; ok {
			entry.Secret = r.setting(p)
		}
		r.file.Notify = append(r.file.Notify, entry)
	}
}

func (r *reader) statuses(n *node) (when []schemas.Status) {
	items := n.items
	if n.scalar() {
		items = []*node{n}
	} else if len(items) == 0 {
		r.refuse(n.at, "when must list some of %s", strings.Join(noticeStatuses, ", "))
	}
	for _, item := range items {
		status, ok := r.text(item, "each entry of when")
		if ok && !slices.Contains(noticeStatuses, status) {
			r.refuse(item.at, "no notice is sent for %s%s", quote(status), r.hint(status, noticeStatuses))
		}
		when = append(when, schemas.Status(status))
	}
	return when
}
