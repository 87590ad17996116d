// Package secret keeps the secrets in a worker's environment out of what a thread
// records, by one rule for every kind of role: a value becomes ${env.NAME}.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// MinLength is that of the shortest value that is unlikely to turn up by chance.
	MinLength = 8
	// A value shorter than maxWord that has no digit may be a plain word, such as
	// "postgres" or "not-needed". Hiding that would garble results.
	maxWord = 16
	// Unnamed stands in for a secret that is in no variable.
	Unnamed = "[redacted]"
)

var (
	secretName = regexp.MustCompile(`(?i)(API_?KEY|_(ACCESS|ADMIN|PRIVATE|SECRET)_KEY|(^|_)(TOKEN|SECRET)|PASSWORD)$`)
	// The secret of an address is its password, or a token that stands alone before the @.
	addressName = regexp.MustCompile(`(?i)_(URL|URI|DSN|PROXY)$|^RONDO_NATS$`)
	inAddress   = regexp.MustCompile(`://(?:[^:/@]*:)?([^/@]+)@`)
	// An agent may have read its key from a file of its own, so that only the
	// key's look, or the words before it, give it away.
	keyLike  = regexp.MustCompile(`\b(sk-[\w*.-]{12,}[\w*]|AIza[\w-]{20,})`)
	afterKey = regexp.MustCompile(`(?i)(key provided:? |\bBearer )[\w*.~+/=-]{7,}[\w*=]`)
)

// Keys are the values to hide, in each spelling in which a server or a program
// may give them back. The longest comes first.
type Keys []spelling

type spelling struct {
	text, standIn string
	inResults     bool
}

// Known returns the secrets in the environment, and the given ones.
func Known(more ...string) (keys Keys) {
	add := func(value, standIn string) {
		if value = strings.TrimSpace(value); len(value) >= MinLength {
			keys.Add(value, standIn, len(value) >= maxWord || strings.ContainsAny(value, "0123456789"))
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) {
			add(value, "${env."+name+"}")
		} else if addressName.MatchString(name) {
			for _, match := range inAddress.FindAllStringSubmatch(value, -1) {
				add(match[1], "${env."+name+"}")
			}
		}
	}
	for _, value := range more {
		add(value, Unnamed)
	}
	return keys
}

// Add hides value in errors, logs and live output, and in results too if inResults
// is set. Of two names for one value, the first that was added is shown.
func (k *Keys) Add(value, standIn string, inResults bool) {
	inJSON, _ := json.Marshal(value) // Strings always encode.
	quoted := strconv.QuoteToASCII(value)
	quoted = quoted[1 : len(quoted)-1]
	unescaped, _ := url.QueryUnescape(value)
	for _, text := range []string{
		value, unescaped, url.QueryEscape(value), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath(),
		string(inJSON[1 : len(inJSON)-1]), quoted, strings.ReplaceAll(quoted, "/", `\/`),
	} {
		if next := (spelling{text, standIn, inResults}); text != "" && !slices.Contains(*k, next) {
			*k = append(*k, next)
		}
	}
	slices.SortStableFunc(*k, func(a, b spelling) int { return cmp.Compare(len(b.text), len(a.text)) })
}

// Message hides the keys, and whatever looks like one, in an error or a log.
func (k Keys) Message(s string) string {
	return afterKey.ReplaceAllString(keyLike.ReplaceAllString(k.Hide(s), Unnamed), "${1}"+Unnamed)
}

// Hide replaces each key in s.
func (k Keys) Hide(s string) string {
	var pairs []string
	for _, key := range k {
		if strings.Contains(s, key.text) {
			pairs = append(pairs, key.text, key.standIn)
		}
	}
	if pairs == nil {
		return s
	}
	return strings.NewReplacer(pairs...).Replace(s)
}

// Unfinished returns the length of the longest end of s that begins a key.
func (k Keys) Unfinished(s string) (n int) {
	for _, key := range k {
		for i := min(len(key.text), len(s)); i > n; i-- {
			if strings.HasSuffix(s, key.text[:i]) {
				n = i
			}
		}
	}
	return n
}
