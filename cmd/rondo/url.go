package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/bus"
)

func (a *app) urlCommand() *cobra.Command {
	var ofPage bool
	cmd := &cobra.Command{
		Use:   "url",
		Short: "Print the running embedded bus's URL, with its token",
		Example: `  export RONDO_NATS="$(rondo url)"
  xdg-open "$(rondo url --web)"`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			find := bus.EmbeddedURL
			if ofPage {
				find = pageURL
			}
			address, err := find(a.options.Data)
			if err != nil {
				return err
			}
			return a.print(map[string]string{"url": address}, func() { fmt.Println(address) })
		},
	}
	cmd.Flags().BoolVar(&ofPage, "web", false, "print the web page's URL")
	return cmd
}

// A page is the note in the data folder that says where serve's web page is. It
// counts only while its lock is held.
type page struct {
	path string
	lock *flock.Flock
}

const pagePoll = 20 * time.Millisecond

func pageIn(data string) (page, error) {
	dir, err := bus.DataDir(data)
	return page{path: filepath.Join(dir, "web"), lock: flock.New(filepath.Join(dir, "web.lock"))}, err
}

func claimPage(data string) (page, error) {
	p, err := pageIn(data)
	if err == nil {
		err = bus.MakeDataDir(filepath.Dir(p.path))
	}
	if err != nil {
		return p, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // pageURL holds it for a moment.
	defer cancel()
	if locked, err := p.lock.TryLockContext(ctx, pagePoll); !locked && ctx.Err() != nil {
		return p, fmt.Errorf("another rondo serve is using %s; stop it, or choose another folder with --data", filepath.Dir(p.path))
	} else if !locked {
		return p, err
	}
	_ = os.Remove(p.path) // That of a serve that crashed.
	return p, nil
}

// token returns $RONDO_WEB_TOKEN, or else the folder's own, which it makes the first
// time. It is not the bus's, since every worker has that.
func (p page) token() (string, error) {
	path := p.path + ".token"
	kept, _ := os.ReadFile(path) // One that cannot be read is replaced.
	if token := cmp.Or(os.Getenv("RONDO_WEB_TOKEN"), strings.TrimSpace(string(kept))); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

func (p page) publish(addr net.Addr, token string) error {
	bound, _ := addr.(*net.TCPAddr)
	host := bound.IP.String()
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port)), Path: "/", RawQuery: url.Values{"token": {token}}.Encode()}
	return os.WriteFile(p.path, []byte(u.String()+"\n"), 0o600)
}

func (p page) release() {
	_ = os.Remove(p.path)
	_ = p.lock.Unlock()
}

func pageURL(data string) (string, error) {
	p, err := pageIn(data)
	if err != nil {
		return "", err
	}
	for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(pagePoll) { // A serve may be starting.
		if free, err := p.lock.TryRLock(); free || err != nil {
			_ = p.lock.Unlock()
			break
		}
		data, _ := os.ReadFile(p.path)
		if address, whole := strings.CutSuffix(string(data), "\n"); whole {
			return address, nil
		}
	}
	return "", fmt.Errorf("no web page is being served from %s; start it with: rondo serve", filepath.Dir(p.path))
}
