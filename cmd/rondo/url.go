package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/disk"
)

func (a *app) urlCommand() *cobra.Command {
	var ofPage bool
	cmd := &cobra.Command{
		Use:   "url",
		Short: "Print the running embedded bus's URL, with its token",
		Example: `  export RONDO_NATS="$(rondo url)"
  xdg-open "$(rondo url --web)"`,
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

// Files in the data folder. The page's URL counts only while the lock is held.
const (
	webURLFile   = "web"
	webLockFile  = "web.lock"
	webTokenFile = "web.token"
)

// publishPage notes in the data folder that this process serves the web page at
// address, until release is called. It returns the page's token.
func publishPage(data, address string) (token string, release func() error, err error) {
	dir, err := bus.DataDir(data)
	if err == nil {
		err = bus.MakeDataDir(dir)
	}
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, webLockFile))
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) // pageURL holds it for a moment.
	defer cancel()
	if _, err = lock.TryLockContext(ctx, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another rondo serve is using %s; stop it, or choose another folder with --data", dir)
	} else if err == nil {
		token, err = pageToken(filepath.Join(dir, webTokenFile))
	}
	if err != nil {
		return "", nil, err
	}
	address += "/?token=" + url.QueryEscape(token)
	return token, lock.Unlock, os.WriteFile(filepath.Join(dir, webURLFile), []byte(address), 0o600)
}

// pageToken returns $RONDO_WEB_TOKEN, or else the token at path, which it makes the
// first time. It is not the bus's, since every worker has that.
func pageToken(path string) (string, error) {
	if token := cmp.Or(os.Getenv("RONDO_WEB_TOKEN"), strings.TrimSpace(disk.Text(path))); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, disk.Replace(path, token+"\n", true)
}

func pageURL(data string) (string, error) {
	dir, err := bus.DataDir(data)
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, webLockFile))
	defer func() { _ = lock.Unlock() }()
	free, err := lock.TryRLock()
	if address, _ := os.ReadFile(filepath.Join(dir, webURLFile)); !free && err == nil && len(address) > 0 {
		return string(address), nil
	}
	return "", fmt.Errorf("no web page is being served from %s; start it with: rondo serve", dir)
}
