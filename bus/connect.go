package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// connect reaches an existing server.
func (b *Bus) connect() error {
	o := b.opts
	hosts, err := hostsOf(o.URL)
	if err != nil {
		return err
	}
	options := b.natsOptions(250 * time.Millisecond)
	if o.Creds != "" {
		options = append(options, nats.UserCredentials(o.Creds))
	}
	if o.TLSCA != "" {
		options = append(options, nats.RootCAs(o.TLSCA))
	}
	if o.TLSCert != "" {
		options = append(options, nats.ClientCert(o.TLSCert, o.TLSKey))
	}
	b.nc, err = nats.Connect(o.URL, append(options, o.NATS...)...)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fmt.Errorf("the bus at %s refused the credentials (%w); give its token as nats://TOKEN@HOST:PORT, "+
			"a user as nats://USER:PASSWORD@HOST:PORT, or a credentials file", hosts, err)
	case untrusted:
		return fmt.Errorf("cannot trust the bus at %s: %w; give the certificate of its authority as the TLS CA", hosts, err)
	case err != nil:
		return fmt.Errorf("cannot connect to the bus at %s: %w; check the URL, and that the server is running", hosts, err)
	}
	var major, minor int
	version := b.nc.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 12 {
		return fmt.Errorf("the bus at %s is nats-server %s; Rondo needs 2.12 or newer", hosts, version)
	}
	return nil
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
