package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/runner"
)

// An app is what all commands share: the global flags, and the bus once it is open.
type app struct {
	options bus.Options
	json    bool
	parsed  bool // the command line was understood

	warnings *warnings
	bus      *bus.Bus
	client   *client.Client
}

func newApp() *app {
	a := &app{warnings: &warnings{out: os.Stderr}}
	a.options.Logger = slog.New(a.warnings)
	return a
}

func (a *app) globalFlags(root *cobra.Command) {
	f, o := root.PersistentFlags(), &a.options
	f.BoolVar(&a.json, "json", false, "print one JSON value on standard output")
	f.StringVar(&o.Data, "data", "", "the embedded bus's `folder` (default $RONDO_DATA, or the user's state folder)")
	f.StringVar(&o.URL, "nats", "", "use the existing NATS server or cluster at this `URL` (default $RONDO_NATS)")
	f.StringVar(&o.Creds, "creds", "", "NATS credentials `file` (default $RONDO_CREDS)")
	f.StringVar(&o.TLSCA, "tls-ca", "", "PEM `file` of the authority to trust (default $RONDO_TLS_CA)")
	f.StringVar(&o.TLSCert, "tls-cert", "", "PEM `file` of the client certificate (default $RONDO_TLS_CERT), or of the one that serve presents with the embedded bus")
	f.StringVar(&o.TLSKey, "tls-key", "", "PEM `file` of its key (default $RONDO_TLS_KEY)")
	f.IntVar(&o.Replicas, "replicas", 0, "keep at least `N` copies of each stream on a cluster")
	f.Var(parsed(func(s string) error {
		size, err := humanize.ParseBytes(s)
		if o.MaxBytes = int64(size); err != nil || o.MaxBytes <= 0 {
			return errors.New("write a size, such as 500MB or 10GiB")
		}
		return nil
	}), "max-bytes", "the `size` that all streams together may take, for a NATS account that requires one")
	f.StringVar((*string)(&o.Prefix), "prefix", "", "`name` that keeps installations on one NATS account apart (default $RONDO_PREFIX, or rondo)")
	_ = root.MarkPersistentFlagDirname("data") // The flag is there.
}

// open connects to the bus, once.
func (a *app) open(ctx context.Context) error {
	if a.client != nil {
		return nil
	}
	// A command may change its folder, and these are read again at each reconnect.
	for _, path := range []*string{&a.options.Data, &a.options.Creds, &a.options.TLSCA, &a.options.TLSCert, &a.options.TLSKey} {
		if abs, err := filepath.Abs(*path); err == nil && *path != "" {
			*path = abs
		}
	}
	b, err := bus.Open(ctx, a.options)
	if err == nil {
		a.bus, a.client = b, client.New(b)
	}
	return err
}

// A runFunc is the body of a command.
type runFunc = func(cmd *cobra.Command, args []string) error

// onBus returns a command's body that connects, and then calls run.
func (a *app) onBus(run func(ctx context.Context, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.open(cmd.Context()); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

// onThread returns a command's body that calls run with the thread that the first
// argument means.
func (a *app) onThread(run func(cmd *cobra.Command, id string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		id, err := a.resolve(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd, id)
	}
}

// resolve connects, and returns the ID of the thread that ref means.
func (a *app) resolve(ctx context.Context, ref string) (string, error) {
	if err := a.open(ctx); err != nil {
		return "", err
	}
	return a.client.Resolve(ctx, ref)
}

// getThread connects, and returns the thread that ref means.
func (a *app) getThread(ctx context.Context, ref string) (*client.Thread, error) {
	id, err := a.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return a.client.Get(ctx, id)
}

func (a *app) close() {
	if a.bus != nil {
		a.bus.Close()
	}
}

// setups returns where this machine remembers how its threads were run.
func (a *app) setups() (runner.Setups, error) {
	dir, err := bus.DataDir(a.options.Data)
	return runner.SetupsIn(dir), err
}

// print writes value as JSON if that was asked for, and otherwise calls plain.
func (a *app) print(value any, plain func()) error {
	if !a.json {
		plain()
		return nil
	}
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	if isTerminal(os.Stdout) {
		enc.SetIndent("", "  ")
	}
	return enc.Encode(value)
}

// printer returns what takes the outcome of a call, and prints it as JSON or by plain.
func printer[T any](a *app, plain func(io.Writer, T)) func(T, error) error {
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		return a.print(value, func() { plain(os.Stdout, value) })
	}
}

// printID ends a command that leaves a thread to another process.
func (a *app) printID(ctx context.Context, id string) error {
	return a.printThread(ctx, id, func(t *client.Thread) {
		if isTerminal(os.Stdout) { // A program that takes the ID may be starting the services too.
			for _, hint := range t.Hints {
				a.options.Logger.Warn(hint)
			}
		}
		fmt.Println(id)
	})
}

// printThread ends a command that has acted on a thread.
func (a *app) printThread(ctx context.Context, id string, plain func(*client.Thread)) error {
	t, err := a.client.Get(ctx, id)
	if err != nil {
		return fmt.Errorf("thread %s: %w", id, err)
	}
	return a.print(t, func() { plain(t) })
}

// printIDs prints the threads that a command has changed, in JSON under key.
func (a *app) printIDs(key string, ids []string) error {
	return a.print(map[string][]string{key: append([]string{}, ids...)}, func() {
		for _, id := range ids {
			fmt.Println(id)
		}
	})
}

// note tells the user something that is not a result.
func note(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
