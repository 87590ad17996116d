package httprole

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/rondo/rondo/roleworkers/internal/secret"
)

// Hiding a value shorter than minSecret would only garble the message.
const minSecret = 4

var (
	reference  = regexp.MustCompile(`\$\{env\.([^}]*)\}`)
	keyLike    = regexp.MustCompile(`(?i)key|token|secret|passw|auth|credential|cookie`)
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	control    = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

// expand replaces each ${env.NAME} in written, and adds the values to keys.
func expand(keys *secret.Keys, where, written string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(written, func(ref string) string {
		name := reference.FindStringSubmatch(ref)[1]
		value, set := os.LookupEnv(name)
		if !set && err == nil {
			err = fmt.Errorf("%s needs the variable %s, which is not set; set it in this worker's environment", where, name)
		}
		// A value that was read from a file often ends in a newline.
		if value = strings.TrimSpace(value); len(value) >= minSecret {
			addValue(keys, value, ref, len(value) >= secret.MinLength && keyLike.MatchString(where+" "+name))
		}
		return value
	})
	return expanded, err
}

func addValue(keys *secret.Keys, value, standIn string, isKey bool) {
	// A server that is called at a secret address repeats only its path, and
	// one that is sent "Bearer KEY" only the key.
	rest := value
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		rest, isKey = address.User.String()+" "+address.RequestURI(), false
	}
	keys.Add(value, standIn, isKey)
	for part := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune(" /?&=:;", r) }) {
		if len(part) >= secret.MinLength {
			keys.Add(part, standIn, false)
		}
	}
}
