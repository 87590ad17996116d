package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rondo/rondo/client"
)

// policy lets the page load nothing but its own files, and write HTML only through
// the one Trusted Types policy that takes the server's Markdown.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types markdown"

// A guard lets in only requests that are meant for this server and bring a token.
//
// A browser sends a cookie to every port of a host, and so to any server that an
// agent starts there. So a browser that signs in gets two secrets, neither of which
// is the token: a cookie, which opens only the page's own files, and a page key,
// which it keeps where no other port can read it. The API asks for both.
type guard struct {
	client            *client.Client
	token, cookieName string
	hosts             []string
}

func newGuard(c *client.Client, opts Options) *guard {
	g := &guard{client: c, token: opts.Token, hosts: []string{"localhost"}}
	g.cookieName = "rondo-" + g.derive("cookie name", owner)[:12] // Two servers on one host must not sign each other out.
	for _, host := range opts.Hosts {
		if host != "" {
			g.hosts = append(g.hosts, hostName(host))
		}
	}
	return g
}

func (g *guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case !g.knowsHost(r):
			refuse(w, r, http.StatusForbidden, fmt.Sprintf("this server does not accept the host name %.200q; "+
				`use the address that "rondo url --web" prints, or start it with --http-host NAME`, r.Host))
		case foreign(r):
			refuse(w, r, http.StatusForbidden, "a page of another origin may not call this server")
		default:
			g.admit(next, w, r)
		}
	})
}

func (g *guard) admit(next http.Handler, w http.ResponseWriter, r *http.Request) {
	switch token, signingIn, err := g.identify(r); {
	case err != nil:
		refuse(w, r, http.StatusServiceUnavailable, "the token cannot be checked, since the bus does not answer; try again")
	case token == nil:
		w.Header().Set("WWW-Authenticate", `Bearer realm="rondo"`)
		refuse(w, r, http.StatusUnauthorized, `the token is missing or wrong; open the address that "rondo url --web" prints, `+
			`or send a token as "Authorization: Bearer TOKEN"`)
	default:
		g.serveAs(caller{*token, signingIn}, next, w, r)
	}
}

func hostName(hostport string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
}

// knowsHost refuses a name that somebody else's DNS could point here. An address
// cannot be so pointed, and behind NAT it differs from the listener's.
func (g *guard) knowsHost(r *http.Request) bool {
	name := hostName(r.Host)
	if slices.Contains(g.hosts, name) {
		return true
	}
	ip, err := netip.ParseAddr(name)
	if err != nil {
		return false
	}
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || ip.IsUnspecified() || ok && !local.IP.IsLoopback()
}

// foreign reports whether a page of another origin, which may be another port of
// this host, made the request. Such a page may only link to ours.
func foreign(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	if site == "cross-site" || site == "same-site" {
		return isAPI(r) || r.Header.Get("Sec-Fetch-Mode") != "navigate" || r.Header.Get("Origin") != ""
	}
	origin := r.Header.Get("Origin")
	return origin != "" && !strings.EqualFold(origin, scheme(r)+"://"+r.Host)
}

// scheme returns the scheme by which the caller reached this server. A proxy that
// ends TLS may not tell, but a browser does: it marks a request "same-origin" only
// if the page's scheme is that of the request.
func scheme(r *http.Request) string {
	forwarded, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",")
	fromSecurePage := r.Header.Get("Sec-Fetch-Site") == "same-origin" && strings.HasPrefix(r.Header.Get("Origin"), "https:")
	if r.TLS != nil || strings.EqualFold(strings.TrimSpace(forwarded), "https") || fromSecurePage {
		return "https"
	}
	return "http"
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }
