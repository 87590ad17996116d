package httpapi

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

var (
	//go:embed static
	static embed.FS
	//go:embed index.html
	indexPage string
	//go:embed signin.html
	signInPage string
)

func (s *server) page(w http.ResponseWriter, r *http.Request) {
	// Signing in is no redirect, since a client with no cookie jar could not follow it.
	key := s.guard.signIn(w, r)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprint(w, strings.Replace(indexPage, "PAGE_KEY", key, 1))
}

// contentTypes are fixed here because package mime asks the system, and on
// Windows that may call a script plain text.
var contentTypes = map[string]string{
	".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

func assets() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("file")
		data, err := fs.ReadFile(static, "static/"+name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "private, no-cache")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	})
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
