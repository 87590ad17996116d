package schemas

import (
	"fmt"
	"net/url"
	"strings"
)

// Tokens that Escape never returns.
const (
	// ScriptQueue takes the agent() calls of every started script.
	ScriptQueue = "~scripts"
	// SharedInbox takes the results of every started file and script.
	SharedInbox = "~shared"

	privateMark = "~run-"
)

const maxToken = 96

// Escape turns a workflow's, role's or worker's name into a token that is safe
// in a subject, a consumer's name, and a file name on a file system that
// ignores case. Each UTF-8 byte outside a-z, 0-9, "-" and "_" becomes "~" and
// two upper-case hex digits. If that is empty or longer than 96 bytes, the
// token is "~h" and the name's SHA-256 in hex.
func Escape(name string) string {
	plain := func(c rune) bool { return c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_' }
	token := name
	if strings.TrimLeftFunc(name, plain) != "" {
		var out []byte
		for _, c := range []byte(name) {
			if plain(rune(c)) {
				out = append(out, c)
			} else {
				out = fmt.Appendf(out, "~%02X", c)
			}
		}
		token = string(out)
	}
	if token == "" || len(token) > maxToken {
		return "~h" + Inline(name).Hash()
	}
	return token
}

// Unescape returns the name that Escape made a token of, or the token itself if
// it holds no name.
func Unescape(token string) string {
	if name, err := url.PathUnescape(strings.ReplaceAll(token, "~", "%")); err == nil {
		return name
	}
	return token
}

// SharedRoute is the route of a thread that is left to the services.
func SharedRoute(kind Kind, workflow string) Route {
	switch kind {
	case KindScript:
		return Route{Queue: ScriptQueue, Inbox: SharedInbox}
	case KindGo: // Only a program that has the code can moderate it.
		return Route{Queue: Escape(workflow), Inbox: Escape(workflow)}
	default:
		return Route{Queue: Escape(workflow), Inbox: SharedInbox}
	}
}

// PrivateRoute is the route of the threads that one process, with this unique
// ID, both moderates and works on.
func PrivateRoute(id string) Route {
	return Route{Queue: privateMark + id, Inbox: privateMark + id}
}

// Private reports whether the route belongs to one process.
func (r Route) Private() bool { return strings.HasPrefix(r.Queue, privateMark) }

// RoleConsumer names the consumer that all workers of a role share.
func RoleConsumer(queue, role string) string { return role + "@" + queue }

// ParseRoleConsumer takes apart a name made by RoleConsumer.
func ParseRoleConsumer(name string) (role, queue string, ok bool) {
	role, queue, ok = strings.Cut(name, "@")
	return role, queue, ok && name != InboxConsumer(queue)
}

// InboxConsumer names the consumer that all moderators of an inbox share.
func InboxConsumer(inbox string) string { return "~results@" + inbox }
