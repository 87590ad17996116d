package httprole

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rondo/rondo/internal/text"
)

const (
	// Hiding a value shorter than minSecret would only garble the message.
	minSecret = 4
	// minKey is the shortest key, and the shortest part of a value, that is
	// unlikely to turn up by chance.
	minKey = 8
)

var (
	reference  = regexp.MustCompile(`\$\{env\.([^}]*)\}`)
	keyLike    = regexp.MustCompile(`(?i)key|token|secret|passw|auth|credential|cookie`)
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func isControl(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }

// secrets holds what one call took from the environment, in each spelling in
// which a server or a library may give it back. The longest comes first.
type secrets struct{ spellings []spelling }

type spelling struct {
	text, standIn string
	// key is set if the name of the variable or header marks it as one.
	key bool
}

// expand replaces each ${env.NAME} in written, and remembers the values.
func (s *secrets) expand(where, written string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(written, func(ref string) string {
		name := reference.FindStringSubmatch(ref)[1]
		value, set := os.LookupEnv(name)
		if !set && err == nil {
			err = fmt.Errorf("%s needs the variable %s, which is not set; set it in this worker's environment", where, name)
		}
		// A value that was read from a file often ends in a newline.
		value = strings.TrimSpace(value)
		s.addValue(value, ref, keyLike.MatchString(where+" "+name))
		return value
	})
	return expanded, err
}

func (s *secrets) addValue(value, standIn string, key bool) {
	// A server that is called at a secret address repeats only its path, and
	// one that is sent "Bearer KEY" only the key.
	rest := value
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		rest, key = address.User.String()+" "+address.RequestURI(), false
	}
	s.add(value, standIn, key)
	for part := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune(" /?&=:;", r) }) {
		if len(part) >= minKey {
			s.add(part, standIn, false)
		}
	}
}

// addUser covers the header that net/http makes of a URL's user and password.
func (s *secrets) addUser(user *url.Userinfo) {
	if user != nil {
		password, _ := user.Password()
		s.add(base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)), "[hidden]", true)
	}
}

func (s *secrets) add(value, standIn string, key bool) {
	if len(value) < minSecret {
		return
	}
	inJSON, _ := json.Marshal(value)
	quoted := strconv.QuoteToASCII(value)
	quoted = quoted[1 : len(quoted)-1]
	unescaped, _ := url.QueryUnescape(value)
	for _, form := range []string{
		value, unescaped, url.QueryEscape(value), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath(),
		string(inJSON[1 : len(inJSON)-1]), quoted, strings.ReplaceAll(quoted, "/", `\/`),
	} {
		if next := (spelling{form, standIn, key && len(value) >= minKey}); form != "" && !slices.Contains(s.spellings, next) {
			s.spellings = append(s.spellings, next)
		}
	}
	slices.SortStableFunc(s.spellings, func(a, b spelling) int { return cmp.Compare(len(b.text), len(a.text)) })
}

// hide puts ${env.NAME} back in place of every value.
func (s *secrets) hide(in string) string {
	var pairs []string
	for _, secret := range s.spellings {
		pairs = append(pairs, secret.text, secret.standIn)
	}
	return text.Valid(strings.NewReplacer(pairs...).Replace(in))
}

// hideCut is hide for text that broke off, perhaps in the middle of a secret.
func (s *secrets) hideCut(in string) string {
	in = s.hide(in)
	end := len(in)
	for _, secret := range s.spellings {
		for n := min(len(secret.text), len(in)); n >= minSecret; n-- {
			if strings.HasSuffix(in, secret.text[:n]) {
				end = min(end, len(in)-n)
			}
		}
	}
	return in[:end] + "…"
}

// hideKeys is for a good result, which may rightly hold a value such as a host
// or a project's name, and so loses only the keys.
func (s *secrets) hideKeys(in []byte) []byte {
	for _, secret := range s.spellings {
		if secret.key && bytes.Contains(in, []byte(secret.text)) {
			in = bytes.ReplaceAll(in, []byte(secret.text), []byte(secret.standIn))
		}
	}
	return in
}
