package bus

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/nats-io/nats.go"

	"github.com/rondo/rondo/schemas"
)

// Options choose a bus. The zero value is the one that the rondo command uses:
// the server at $RONDO_NATS, or else the embedded bus in $RONDO_DATA or the
// user's state folder.
type Options struct {
	// Data is the embedded bus's folder.
	Data string
	// Listen, as HOST:PORT, makes this process the host of the embedded bus for
	// as long as it is open. Port 0 picks a free one. Without it the bus listens
	// on loopback, in whichever process needs it first.
	Listen string
	// ListenTLS makes the bus on Listen require TLS.
	ListenTLS *tls.Config
	// LazySync lets an embedded bus that this process hosts acknowledge a record
	// before it is on disk. A power cut can then lose the last seconds of work.
	LazySync bool

	// URL names an existing NATS server, or several of a cluster with commas
	// between them. It may hold a token, or a user and password.
	URL string
	// Creds is a NATS credentials file; the default is $RONDO_CREDS.
	Creds string
	// TLSCA, TLSCert and TLSKey are PEM files; the defaults are $RONDO_TLS_CA,
	// $RONDO_TLS_CERT and $RONDO_TLS_KEY.
	TLSCA, TLSCert, TLSKey string
	// NATS has any further options for the connection to an existing server.
	NATS []nats.Option
	// Replicas is the least number of copies of each stream. Streams that have
	// more keep them.
	Replicas int
	// MaxBytes is divided among the streams as their max_bytes, which some accounts
	// require. It applies to streams that are created, and raises a lower limit on others.
	MaxBytes int64

	// Prefix keeps installations on one NATS account apart; the default is
	// $RONDO_PREFIX, or "rondo".
	Prefix schemas.Prefix
	// Logger is for everything built on this bus. The default is slog.Default().
	Logger *slog.Logger
}

// ErrOptions is wrapped by the error for Options that cannot be right on any bus.
var ErrOptions = errors.New("bad bus options")

func (o Options) complete() (Options, error) {
	if o.URL == "" && o.Data == "" && o.Listen == "" {
		o.URL = os.Getenv("RONDO_NATS")
	}
	o.Creds = cmp.Or(o.Creds, os.Getenv("RONDO_CREDS"))
	o.TLSCA = cmp.Or(o.TLSCA, os.Getenv("RONDO_TLS_CA"))
	o.TLSCert = cmp.Or(o.TLSCert, os.Getenv("RONDO_TLS_CERT"))
	o.TLSKey = cmp.Or(o.TLSKey, os.Getenv("RONDO_TLS_KEY"))
	o.Prefix = cmp.Or(o.Prefix, schemas.Prefix(os.Getenv("RONDO_PREFIX")), schemas.DefaultPrefix)
	o.Logger = cmp.Or(o.Logger, slog.Default())

	err := o.Prefix.Validate()
	switch {
	case err != nil:
	case o.Replicas < 0 || o.Replicas > maxReplicas:
		err = fmt.Errorf("replicas must be from 1 to %d, not %d", maxReplicas, o.Replicas)
	case o.MaxBytes != 0 && o.MaxBytes < minMaxBytes:
		err = fmt.Errorf("the streams need at least 1MB in all, not %d bytes", o.MaxBytes)
	case o.URL != "" && o.Listen != "":
		err = errors.New("an address to listen on is for the embedded bus, not for an existing NATS server")
	case o.ListenTLS != nil && o.Listen == "":
		err = errors.New("TLS for the embedded bus needs an address to listen on")
	case o.URL == "" && o.Replicas > 1:
		err = fmt.Errorf("the embedded bus is one server; %d replicas need the URL of a NATS cluster", o.Replicas)
	case (o.TLSCert == "") != (o.TLSKey == ""):
		err = errors.New("a TLS certificate and its key go together; give both")
	case o.URL == "":
		o.Data, err = DataDir(o.Data)
	}
	if err != nil {
		return o, fmt.Errorf("%w: %w", ErrOptions, err)
	}
	return o, nil
}

// DataDir returns the absolute path of the embedded bus's folder: dir, or else
// $RONDO_DATA, or else "rondo" in the user's state folder.
func DataDir(dir string) (string, error) {
	if dir = cmp.Or(dir, os.Getenv("RONDO_DATA")); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := StateDir()
	if err != nil {
		return "", fmt.Errorf("%w, or RONDO_DATA to a folder for Rondo's data", err)
	}
	return dir, nil
}

// StateDir returns the absolute path of "rondo" in the user's state folder.
func StateDir() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if runtime.GOOS == "windows" {
		state = os.Getenv("LocalAppData")
	}
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set XDG_STATE_HOME to a folder for the state of programs", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "rondo"), nil
}
