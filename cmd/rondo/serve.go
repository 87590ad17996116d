package main

import (
	"cmp"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/rondo/rondo/internal/httpapi"
)

const (
	defaultWeb = "127.0.0.1:7420"
	anyPort    = "127.0.0.1:0"
)

func (a *app) serveCommand() *cobra.Command {
	var s moderatorService
	var hosts []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the embedded bus, a moderator and the web page",
		Long: `Run the embedded bus, a moderator and the web page, until stopped. With --nats, run the
last two on an existing server. The bus and the page each need a token: "rondo url"
prints their addresses with them.`,
		Example: `  rondo serve
  rondo serve --listen 0.0.0.0:4222 --http 0.0.0.0:7420 --retain 30d`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signals, release := notify()
			defer release()
			if o := &a.options; o.URL == "" && (o.Data != "" || os.Getenv("RONDO_NATS") == "") {
				o.Listen = cmp.Or(o.Listen, anyPort)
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
			token, unpublish, err := publishPage(a.options.Data, s.listener.Addr().(*net.TCPAddr))
			if err != nil {
				return err
			}
			defer func() { _ = unpublish() }() // Exiting frees the lock too.
			if err := s.open(cmd.Context(), a); err != nil {
				return err
			}
			attrs := []any{"sign_in", "rondo url --web"}
			if a.bus.Embedded() {
				attrs = append(attrs, "bus", a.bus.Conn().ConnectedAddr())
			}
			host, _, _ := net.SplitHostPort(s.address) // It has been listened on.
			s.mux.Handle("/", httpapi.Handler(a.client, httpapi.Options{Token: token, Hosts: append(hosts, cmp.Or(host, "localhost")), Logger: s.log}))
			return s.moderate(cmd.Context(), a, signals, attrs...)
		},
	}
	cmd.Flags().StringVar(&a.options.Listen, "listen", "", "the bus's `HOST:PORT`; port 0 picks a free one (default 127.0.0.1:0)")
	cmd.Flags().BoolVar(&a.options.LazySync, "lazy-sync", false, "acknowledge records before they are on disk: faster, but a power cut can lose the last seconds of work")
	cmd.Flags().StringArrayVar(&hosts, "http-host", nil, "also answer to this host `name`, as behind a proxy; may be repeated")
	s.flags(cmd, defaultWeb, "serve the web page, its API, health and metrics on `HOST:PORT`; port 0 picks a free one")
	return cmd
}
