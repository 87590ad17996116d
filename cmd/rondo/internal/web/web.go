// Package web serves the web page and the JSON API under it.
package web

import (
	"log/slog"
	"net/http"

	"github.com/rondo/rondo/client"
)

// Options configure a Handler.
type Options struct {
	// Token is what every request must bring. With none, all are refused.
	Token string
	// Hosts are the names that a request's Host may have besides localhost and
	// IP addresses, such as that of a proxy in front.
	Hosts  []string
	Logger *slog.Logger
}

// Handler returns the page and the API, to be mounted at "/".
func Handler(_ *client.Client, _ Options) http.Handler { return http.NotFoundHandler() }
