package main

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/httpapi"
	"github.com/rondo/rondo/internal/unattended"
)

const (
	defaultWeb = "127.0.0.1:7420"
	anyPort    = "127.0.0.1:0"
)

// A pageService is a moderator that also serves the web page, the API and webhooks.
type pageService struct {
	moderatorService
	hosts             []string
	certFile, keyFile string
	options           unattended.Options
}

func (a *app) serveCommand() *cobra.Command {
	var s pageService
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the embedded bus, a moderator and the web page",
		Long: `Run the embedded bus, a moderator and the web page, until stopped. With --nats, run the
last two on an existing server. The bus and the page each need a token: "rondo url"
prints their addresses with them.

With the embedded bus, --tls-cert and --tls-key are the certificate that the bus and the page present.`,
		Example: `  rondo serve
  rondo serve --listen 0.0.0.0:4222 --http 0.0.0.0:7420 --tls-cert cert.pem --tls-key key.pem --retain 30d`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o := &a.options; o.URL == "" && (o.Data != "" || os.Getenv("RONDO_NATS") == "") {
				o.Listen = cmp.Or(o.Listen, anyPort)
			}
			if err := s.secure(a); err != nil {
				return err
			}
			s.address = cmp.Or(s.address, anyPort)
			err := s.listen()
			if err != nil && !cmd.Flags().Changed("http") {
				s.address = anyPort
				err = s.listen()
			}
			if err != nil {
				return err
			}
			return s.serve(cmd.Context(), a)
		},
	}
	f := cmd.Flags()
	f.StringVar(&a.options.Listen, "listen", "", "the bus's `HOST:PORT`; port 0 picks a free one (default 127.0.0.1:0)")
	f.BoolVar(&a.options.LazySync, "lazy-sync", false, "acknowledge records before they are on disk: faster, but a power cut can lose the last seconds of work")
	f.StringArrayVar(&s.hosts, "http-host", nil, "also answer to this host `name`, as behind a proxy; may be repeated")
	f.StringVar(&s.certFile, "http-cert", "", "serve the page over TLS, with the certificate in this PEM `file`")
	f.StringVar(&s.keyFile, "http-key", "", "PEM `file` of its key")
	f.Var(parsed(s.setPublicURL), "public-url", "the page's `URL` for others, such as https://rondo.example.com; notices link to it")
	f.Var(positive(&s.options.HookRate), "hook-rate", "take `N` signed deliveries a second for each workflow, and 20 times that at once (default 5)")
	s.flags(cmd, defaultWeb, "serve the web page, its API, webhooks, health and metrics on `HOST:PORT`; port 0 picks a free one")
	return cmd
}

func (s *pageService) setPublicURL(given string) error {
	u, err := url.Parse(strings.TrimSuffix(given, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return badInput("write https://HOST or https://HOST:PORT, with no path and no token")
	}
	s.options.PageURL = u.Scheme + "://" + u.Host
	return nil
}

// secure reads the certificates. On an existing server, --tls-cert is that of a client.
func (s *pageService) secure(a *app) (err error) {
	var names []string
	if o := &a.options; o.Listen != "" {
		if o.ListenTLS, names, err = serverTLS("--tls-cert", o.TLSCert, "--tls-key", o.TLSKey); err != nil {
			return err
		}
		s.tls = o.ListenTLS.Clone()
	}
	if s.certFile+s.keyFile != "" {
		s.tls, names, err = serverTLS("--http-cert", s.certFile, "--http-key", s.keyFile)
	}
	s.hosts = append(s.hosts, names...)
	return err
}

func (s *pageService) serve(ctx context.Context, a *app) error {
	signals, release := notify()
	defer release()
	host, _, _ := net.SplitHostPort(s.address) // It has been listened on.
	local := *s.listener.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	s.options.PageURL = cmp.Or(s.options.PageURL, s.scheme()+local.String())
	token, unpublish, err := publishPage(a.options.Data, s.options.PageURL)
	if err != nil {
		return err
	}
	defer func() { _ = unpublish() }() // Exiting frees the lock too.
	if err := s.open(ctx, a); err != nil {
		return err
	}
	attrs, pageFlags := []any{"sign_in", "rondo url --web"}, "--http-cert and --http-key"
	if a.bus.Embedded() {
		attrs, pageFlags = append(attrs, "bus", a.bus.Conn().ConnectedAddr()), "--tls-cert and --tls-key"
		if a.options.ListenTLS == nil {
			warnOfPlainText(s.log, "the bus", a.options.Listen, pageFlags)
		}
	}
	if s.tls == nil {
		warnOfPlainText(s.log, "the web page", s.address, pageFlags)
	}
	_, public, _ := strings.Cut(s.options.PageURL, "://")
	s.mux.Handle("/", httpapi.Handler(a.client, httpapi.Options{Token: token, Hosts: append(s.hosts, host, public), Logger: s.log}))
	triggers := unattended.New(a.bus, s.options)
	s.mux.HandleFunc(unattended.HookPattern, triggers.Hook)
	return s.moderate(ctx, a, signals, triggers, attrs...)
}
