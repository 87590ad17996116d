package httpapi

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestEverythingNeedsTheToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.waiting("secret plans")
	for _, path := range []string{
		"/", "/?token=wrong", "/?token=", "/workers", "/threads/" + id, "/static/app.js", "/nowhere",
		"/api/threads", "/api/threads?token=" + token, "/api/events", "/api/threads/" + id + "/export",
	} {
		for _, authorization := range []string{"", "Bearer ", "Bearer wrong", "Basic " + token} {
			for _, accept := range []string{"", "text/html"} {
				r := s.send("GET", path, nil, "Authorization", authorization, "Accept", accept)
				if r.status != 401 || !strings.Contains(r.body, "rondo url --web") || r.header.Get("Set-Cookie") != "" {
					t.Errorf("GET %s with %q: %d %.100s", path, authorization, r.status, r.body)
				}
			}
		}
	}
	if r := s.send("POST", "/api/threads/"+id+"/cancel", nil, "Authorization", ""); r.status != 401 {
		t.Errorf("a cancel without the token: %d", r.status)
	}
}

func TestAnEmptyTokenAdmitsNobody(t *testing.T) {
	w := httptest.NewRecorder()
	Handler(nil, Options{}).ServeHTTP(w, httptest.NewRequest("GET", "http://localhost/?token=", nil))
	if w.Code != 401 {
		t.Errorf("status %d", w.Code)
	}
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page := s.send("GET", "/?token="+token, nil, "Authorization", "")
	if page.status != 200 || !strings.HasPrefix(page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
		t.Fatalf("%d %v", page.status, page.header)
	}
	cookie := must(http.ParseSetCookie(page.header.Get("Set-Cookie")))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value+page.body, token) {
		t.Errorf("the cookie is %v", cookie)
	}
	if cookie.Name == newGuard(nil, Options{Token: "another"}).cookieName {
		t.Error("two servers on one host would overwrite each other's cookie")
	}
	key := regexp.MustCompile(`name="page-key" content="(\w+)"`).FindStringSubmatch(page.body)[1]

	// A server on another port is sent the cookie too, and must get nothing with it.
	jar := cookie.Name + "=" + cookie.Value
	for _, c := range []struct {
		path, cookie string
		want         int
	}{
		{"/workers", jar, 200},
		{"/?token=wrong", jar, 200},
		{"/static/app.js", jar, 200},
		{"/api/threads", jar, 401},
		{"/api/threads?pageKey=" + cookie.Value, jar, 401},
		{"/api/threads?pageKey=" + key, "", 401},
		{"/api/threads?pageKey=" + key, jar, 200},
		{"/api/threads?pageKey=" + key, cookie.Name + "=planted; " + jar, 200},
	} {
		r := s.send("GET", c.path, nil, "Authorization", "", "Cookie", c.cookie)
		if r.status != c.want || strings.Contains(r.body, key) {
			t.Errorf("GET %s with cookie %q: %d, want %d and no page key", c.path, c.cookie, r.status, c.want)
		}
	}
}

func TestForeignHostsAndOrigins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{"/", []string{"Host", "localhost:1"}, 200},
		{"/", []string{"Host", "[::1]:1"}, 200},
		{"/", []string{"Host", "RONDO.test"}, 200},
		{"/", []string{"Host", "other.test"}, 403},
		{"/", []string{"Host", "localhost.other.test"}, 403},
		{"/", []string{"Host", "192.0.2.1"}, 403},
		{"/?token=" + token, []string{"Host", "other.test", "Origin", "http://other.test"}, 403},
		{"/api/threads", []string{"Origin", s.URL}, 200},
		{"/api/threads", []string{"Origin", "http://other.test"}, 403},
		{"/api/threads", []string{"Origin", "http://127.0.0.1:1"}, 403},
		{"/api/threads", []string{"Origin", "null"}, 403},
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "https://rondo.test"}, 403},
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "ftp://rondo.test"}, 403},
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "https://rondo.test", "X-Forwarded-Proto", "https, http"}, 200},
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "http://rondo.test", "X-Forwarded-Proto", "https"}, 403},
		// Behind a proxy that does not say that it ends TLS.
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "https://rondo.test", "Sec-Fetch-Site", "same-origin"}, 200},
		{"/api/threads", []string{"Host", "rondo.test", "Origin", "http://rondo.test", "Sec-Fetch-Site", "cross-site"}, 403},
		{"/api/threads", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "navigate"}, 403},
		{"/static/app.js", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "no-cors"}, 403},
		{"/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}, 200},
	} {
		if r := s.send("GET", c.path, nil, c.headers...); r.status != c.want {
			t.Errorf("GET %s with %q: %d, want %d", c.path, c.headers, r.status, c.want)
		}
	}
}

func TestAListenerBehindNATGoesByAnyAddress(t *testing.T) {
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
	for host, want := range map[string]int{"192.0.2.2:80": 200, "other.test": 403} {
		w := httptest.NewRecorder()
		Handler(nil, Options{Token: token}).ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "http://"+host+"/?token="+token, nil))
		if w.Code != want {
			t.Errorf("Host %s: %d, want %d", host, w.Code, want)
		}
	}
}
