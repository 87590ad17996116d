package httpapi

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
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
		w.Header().Set("ETag", `"`+digest(data)+`"`)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	})
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func unauthorized(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="rondo"`)
	if isAPI(r) || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		writeError(w, http.StatusUnauthorized, `the token is missing or wrong; open the address that "rondo url --web" prints, `+
			`or send its token as "Authorization: Bearer TOKEN"`)
		return
	}
	// The style sheets need the token too, so this page carries its own. A browser
	// hashes it with "\n" line ends, whatever a checkout made of them.
	_, style, _ := strings.Cut(strings.ReplaceAll(signInPage, "\r", ""), "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	w.Header().Set("Content-Security-Policy", strings.Replace(policy, "style-src 'self'", "style-src 'sha256-"+digest([]byte(style))+"'", 1))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = fmt.Fprint(w, signInPage)
}
