package httpapi

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rondo/rondo/client"
)

const (
	signInLasts = 30 * 24 * time.Hour
	// recheckEvery is how long a request may outlive its token.
	recheckEvery = 2 * time.Second
	// maxCookies bounds the reads of the bus that one request can cause.
	maxCookies = 8
)

// owner stands for the server's own token.
var owner = client.Token{Name: client.ByWeb, Can: client.CanOperate}

// A caller is whose token a request brought.
type caller struct {
	client.Token
	// signingIn says that the token was in the URL of a page.
	signingIn bool
}

type callerKey struct{}

func callerOf(r *http.Request) caller { return r.Context().Value(callerKey{}).(caller) }

type identity struct {
	Name string       `json:"name"`
	Can  client.Right `json:"can"`
}

// me tells the page what to offer.
func me(r *request) (identity, error) {
	who := callerOf(r.Request)
	return identity{who.Name, who.Can}, nil
}

// derive makes a secret from the server's token. One for a named token stops working when
// that is removed, even if its name is used again.
func (g *guard) derive(purpose string, t client.Token) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	fmt.Fprintf(mac, "%s %s %d", purpose, t.Name, t.CreatedAt)
	return hex.EncodeToString(mac.Sum(nil))
}

func (g *guard) cookie(t client.Token) string { return t.Name + ":" + g.derive("cookie", t) }

// identify returns nil if the request brings no token that works.
func (g *guard) identify(r *http.Request) (_ *client.Token, signingIn bool, _ error) {
	if g.token == "" {
		return nil, false, nil
	}
	if kind, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(kind, "Bearer") {
		t, err := g.authenticate(r.Context(), secret)
		return t, false, err
	}
	if !isAPI(r) {
		if t, err := g.authenticate(r.Context(), r.URL.Query().Get("token")); t != nil || err != nil {
			return t, true, err
		}
	}
	cookies := r.CookiesNamed(g.cookieName)
	for _, c := range cookies[:min(len(cookies), maxCookies)] {
		name, _, _ := strings.Cut(c.Value, ":")
		t, err := g.named(r.Context(), name)
		if err != nil || t != nil && same(c.Value, g.cookie(*t)) && (!isAPI(r) || same(r.URL.Query().Get("pageKey"), g.derive("page key", *t))) {
			return t, false, err
		}
	}
	return nil, false, nil
}

func (g *guard) authenticate(ctx context.Context, secret string) (*client.Token, error) {
	if secret = strings.TrimSpace(secret); same(secret, g.token) {
		return &owner, nil
	}
	return g.client.Authenticate(ctx, secret)
}

func (g *guard) named(ctx context.Context, name string) (*client.Token, error) {
	if name == owner.Name {
		return &owner, nil
	}
	return g.client.Token(ctx, name)
}

// serveAs passes a request on, and ends it if its token is removed meanwhile.
func (g *guard) serveAs(who caller, next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(client.As(context.WithValue(r.Context(), callerKey{}, who), who.Name))
	defer cancel()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheckEvery):
			}
			if t, err := g.named(ctx, who.Name); err == nil && (t == nil || *t != who.Token) {
				cancel()
			}
		}
	}()
	next.ServeHTTP(w, r.WithContext(ctx))
}

// signIn sets the cookie and returns the page key if the URL has a token.
func (g *guard) signIn(w http.ResponseWriter, r *http.Request) (pageKey string) {
	who := callerOf(r)
	if !who.signingIn {
		return ""
	}
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName, Value: g.cookie(who.Token), Path: "/", MaxAge: int(signInLasts.Seconds()),
		HttpOnly: true, Secure: scheme(r) == "https",
		SameSite: http.SameSiteLaxMode, // A link in a notice must open the page. The API asks for more.
	})
	return g.derive("page key", who.Token)
}

// same compares hashes, so that the time it takes does not even tell the secret's length.
func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}
