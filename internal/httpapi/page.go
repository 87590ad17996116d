package httpapi

import (
	"crypto/rand"
	"embed"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed static
	static embed.FS
	//go:embed index.html
	indexPage string
	//go:embed signin.html
	signInPage string
)

// pageWithLinks names every style sheet and module, so that a browser asks for them all at once.
var pageWithLinks = sync.OnceValue(func() string {
	var links strings.Builder
	for _, kind := range [][2]string{{"stylesheet", "static/css/*.css"}, {"modulepreload", "static/*/*.js"}} {
		files, _ := fs.Glob(static, kind[1]) // Only a bad pattern fails.
		for _, file := range files {
			fmt.Fprintf(&links, `<link rel="%s" href="/%s">`, kind[0], file)
		}
	}
	return strings.Replace(indexPage, "STYLES_AND_MODULES", links.String(), 1)
})

func (s *server) page(w http.ResponseWriter, r *http.Request) {
	// Signing in is no redirect, since a client with no cookie jar could not follow it.
	key := s.guard.signIn(w, r)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprint(w, strings.Replace(pageWithLinks(), "PAGE_KEY", key, 1))
}

// refuse answers a request that the guard did not let in. A browser gets the
// sign-in page, which takes any token out of the address bar.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	if isAPI(r) || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		writeError(w, status, message)
		return
	}
	alert := ""
	if status != http.StatusUnauthorized {
		alert = "Sign-in failed: " + message
	} else if r.URL.Query().Has("token") {
		alert = "Sign-in failed: that token is wrong."
	}
	// Static files need the token too, so this page has its style and script inline.
	nonce := rand.Text()
	w.Header().Set("Content-Security-Policy", strings.ReplaceAll(policy, "-src 'self'", "-src 'nonce-"+nonce+"'"))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = strings.NewReplacer("NONCE", nonce, "ALERT", html.EscapeString(alert)).WriteString(w, signInPage)
}
