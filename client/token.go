package client

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

// A Right is what a token of the web page and the HTTP API may do.
type Right string

// The rights. Each includes those before it.
const (
	CanRead    Right = "read"
	CanAnswer  Right = "answer"  // questions and events that a thread waits for
	CanOperate Right = "operate" // start, cancel, resume, fork and every other act
)

var rights = []Right{CanRead, CanAnswer, CanOperate}

// Includes reports whether a token with r may do what needs other.
func (r Right) Includes(other Right) bool {
	needed := slices.Index(rights, other)
	return needed >= 0 && slices.Index(rights, r) >= needed
}

// The names under which acts are recorded that no person and no named token did.
const (
	ByWeb      = "web" // the token that rondo url --web prints
	BySchedule = "schedule"
	ByWebhook  = "webhook"
)

// A Token is all that is shown of a named token.
type Token struct {
	Name      string `json:"name"`
	Can       Right  `json:"can"`
	CreatedAt int64  `json:"createdAt"`
	By        string `json:"by"`
}

type storedToken struct {
	Token
	// SHA256 needs no salt and no slow hash, since a secret has 130 random bits.
	SHA256 string `json:"sha256"`
}

// A secret is secretPrefix, the token's name, "_" and random letters and digits.
const secretPrefix = "rondo_"

// A name has no "@", so that no token passes for a person at a terminal.
var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func (c *Client) tokens() store.Table[storedToken] {
	return store.NewTable[storedToken](c.store, "token")
}

// AddToken makes a named token and returns its secret, of which only a hash is kept.
func (c *Client) AddToken(ctx context.Context, name string, can Right) (secret string, err error) {
	switch {
	case !tokenName.MatchString(name):
		return "", thread.Refuse(`%.80q cannot name a token; use 1 to 64 of A-Z, a-z, 0-9, ".", "-" and "_", beginning with a letter or a digit`, name)
	case slices.Contains([]string{ByWeb, BySchedule, ByWebhook}, strings.ToLower(name)):
		return "", thread.Refuse("Rondo itself records acts as %q; choose another name for the token", name)
	case !slices.Contains(rights, can):
		return "", thread.Refuse("there is no right %.40q; choose read, answer or operate", can)
	}
	secret = secretPrefix + name + "_" + rand.Text()
	made := storedToken{Token{name, can, c.now(), actor(ctx)}, schemas.Inline(secret).Hash()}
	err = c.tokens().Update(ctx, name, func(old *storedToken) (*storedToken, error) {
		if old != nil && *old != made {
			return nil, thread.Refuse("there is a token named %q already; to replace it, first: rondo token rm %[1]s", name)
		}
		return &made, nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RemoveToken makes a token stop working.
func (c *Client) RemoveToken(ctx context.Context, name string) error {
	found, err := c.tokens().Delete(ctx, name)
	if err == nil && !found {
		return thread.Refuse("there is no token named %.80q; list them with: rondo token ls", name)
	}
	return err
}

// Tokens returns the named tokens, in the order of their names.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	all, err := c.tokens().All(ctx)
	tokens := []Token{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		tokens = append(tokens, all[name].Token)
	}
	return tokens, err
}

// Token returns the token of that name, or nil.
func (c *Client) Token(ctx context.Context, name string) (*Token, error) {
	stored, err := c.tokens().Get(ctx, name)
	if stored == nil {
		return nil, err
	}
	return &stored.Token, nil
}

// Authenticate returns the token whose secret this is, or nil.
func (c *Client) Authenticate(ctx context.Context, secret string) (*Token, error) {
	rest, ok := strings.CutPrefix(secret, secretPrefix)
	name := rest[:max(strings.LastIndexByte(rest, '_'), 0)]
	if !ok || !tokenName.MatchString(name) {
		return nil, nil
	}
	stored, err := c.tokens().Get(ctx, name)
	if stored == nil || subtle.ConstantTimeCompare([]byte(stored.SHA256), []byte(schemas.Inline(secret).Hash())) != 1 {
		return nil, err
	}
	return &stored.Token, nil
}
