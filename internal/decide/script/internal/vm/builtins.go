package vm

import (
	"encoding/json"
	"strings"
	"sync"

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

// collators holds a pool for each set of options, since a Collator has buffers.
var collators [8]sync.Pool

// compare takes two strings, a sensitivity and whether digits are numbers, and
// orders them by the Unicode Collation Algorithm.
func compare(a arguments) int {
	var (
		kind    int
		options []collate.Option
	)
	for bit, option := range []struct {
		on bool
		collate.Option
	}{
		{a.text(2) == "base" || a.text(2) == "accent", collate.IgnoreCase},
		{a.text(2) == "base" || a.text(2) == "case", collate.IgnoreDiacritics},
		{a.number(3) != 0, collate.Numeric},
	} {
		if option.on {
			kind |= 1 << bit
			options = append(options, option.Option)
		}
	}
	c, _ := collators[kind].Get().(*collate.Collator)
	if c == nil {
		c = collate.New(language.English, options...)
	}
	defer collators[kind].Put(c)
	if a.text(2) == "base" {
		return c.CompareString(strings.ToLower(a.text(0)), strings.ToLower(a.text(1)))
	}
	return c.CompareString(a.text(0), a.text(1))
}
