package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// minPayload is what a full record needs.
const minPayload = 1 << 20

// connect reaches an existing server.
func (b *Bus) connect() error {
	o := b.opts
	hosts, err := hostsOf(o.URL)
	if err != nil {
		return err
	}
	options, err := o.fileOptions()
	if err != nil {
		return err
	}
	b.nc, err = nats.Connect(o.URL, slices.Concat(b.natsOptions(250*time.Millisecond), options, o.NATS)...)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fmt.Errorf("the bus at %s refused the credentials (%w); give its token as nats://TOKEN@HOST:PORT, "+
			"a user as nats://USER:PASSWORD@HOST:PORT, or a credentials file", hosts, err)
	case untrusted:
		return fmt.Errorf("cannot trust the bus at %s: %w; give the certificate of its authority as the TLS CA", hosts, err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("the bus at %s does not use TLS; turn it on there, or leave out the TLS files and tls://", hosts)
	case err != nil && (errors.Is(err, nats.ErrTLS) || strings.Contains(err.Error(), "remote error: tls")):
		return fmt.Errorf("the bus at %s broke off TLS (%w); if it verifies clients, give a client certificate that it trusts, and its key", hosts, err)
	case err != nil:
		return fmt.Errorf("cannot connect to the bus at %s: %w; check the URL, and that the server is running", hosts, err)
	}
	var major, minor int
	version := b.nc.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 12 {
		return fmt.Errorf("the bus at %s is nats-server %s; Rondo needs 2.12 or newer", hosts, version)
	}
	// An account's own max_payload comes in a second INFO, after the connection is made.
	if err := b.nc.Flush(); err != nil {
		return fmt.Errorf("cannot connect to the bus at %s: %w", hosts, err)
	}
	if size := b.nc.MaxPayload(); size < minPayload {
		return fmt.Errorf("the bus at %s takes messages of at most %d bytes; raise the max_payload of the server, the account and the user to 1MB, which is the default", hosts, size)
	}
	return nil
}

// fileOptions tries each file first, since the client would blame the server for it.
// The client reads them again at each reconnect, so they can be renewed in place.
func (o Options) fileOptions() (options []nats.Option, err error) {
	for _, file := range []struct {
		what, path string
		option     nats.Option
	}{
		{"credentials file", o.Creds, nats.UserCredentials(o.Creds)},
		{"TLS CA", o.TLSCA, nats.RootCAs(o.TLSCA)},
		{"TLS certificate", o.TLSCert, nats.ClientCert(o.TLSCert, o.TLSKey)},
	} {
		if file.path == "" {
			continue
		}
		var trial nats.Options
		if err = file.option(&trial); err == nil && trial.SignatureCB != nil {
			_, err = trial.SignatureCB(nil)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: cannot use the %s %s: %w", ErrOptions, file.what, file.path, err)
		}
		options = append(options, file.option)
	}
	return options, nil
}

// hostsOf returns the part of a list of URLs that is safe to show. It comes
// before the client sees them, since a parser's error would quote the token.
func hostsOf(urls string) (string, error) {
	var hosts []string
	for raw := range strings.SplitSeq(urls, ",") {
		if raw = strings.TrimSpace(raw); !strings.Contains(raw, "://") {
			raw = "nats://" + raw
		}
		u, err := url.Parse(raw)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return "", fmt.Errorf("%w: the NATS URL must look like nats://TOKEN@HOST:PORT, "+
				"with any special character in a token or password percent-encoded", ErrOptions)
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ", "), nil
}

func isDenial(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }
