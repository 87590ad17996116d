package vm

import (
	"encoding/json"
	"strings"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

var urlSetters = map[string]func(*whatwg.Url, string){
	"protocol": (*whatwg.Url).SetProtocol, "username": (*whatwg.Url).SetUsername, "password": (*whatwg.Url).SetPassword,
	"host": (*whatwg.Url).SetHost, "hostname": (*whatwg.Url).SetHostname, "port": (*whatwg.Url).SetPort,
	"pathname": (*whatwg.Url).SetPathname, "search": (*whatwg.Url).SetSearch, "hash": (*whatwg.Url).SetHash,
}

// parseURL takes a URL, its base, and a part to set with its value. It returns
// all the parts as JSON, or nil if that is no URL.
func parseURL(a arguments) (result any) {
	// The text often comes from an agent, and must not be able to end the helper.
	defer func() { _ = recover() }()
	u, err := whatwg.ParseRef(a.text(1), a.text(0))
	if err != nil {
		return nil
	}
	if set := urlSetters[a.text(2)]; set != nil {
		set(u, a.text(3))
	}
	origin := "null"
	if u.IsSpecialScheme() && u.Scheme() != "file" {
		origin = u.Protocol() + "//" + u.Host()
	}
	parts, _ := json.Marshal(map[string]string{ // Strings can always be JSON.
		"href": u.Href(false), "origin": origin, "protocol": u.Protocol(), "username": u.Username(), "password": u.Password(),
		"host": u.Host(), "hostname": u.Hostname(), "port": u.Port(), "pathname": u.Pathname(), "search": u.Search(), "hash": u.Hash(),
	})
	return string(parts)
}

// A collation is what localeCompare's options ask for.
type collation struct {
	sensitivity string
	numeric     bool
}

// compare orders two strings by the Unicode Collation Algorithm.
func (s *script) compare(a, b string, how collation) int {
	if s.collator == nil || s.collation != how {
		options := map[string][]collate.Option{
			"base": {collate.IgnoreCase, collate.IgnoreDiacritics}, "accent": {collate.IgnoreCase}, "case": {collate.IgnoreDiacritics},
		}[how.sensitivity]
		if how.numeric {
			options = append(options, collate.Numeric)
		}
		s.collator, s.collation = collate.New(language.English, options...), how
	}
	if how.sensitivity == "base" {
		a, b = strings.ToLower(a), strings.ToLower(b)
	}
	return s.collator.CompareString(a, b)
}
