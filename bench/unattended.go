package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/client"
)

const hookedSource = `{name: hooked, roles: {}, routes: {START: END},
  triggers: [{webhook: github, secret: bench}], notify: [{when: completed, url: %q}]}`

// webhooks sends deliveries, 16 at once, to a workflow that ends at once and sends a notice.
func (b *bench) webhooks() error {
	const deliveries = 500
	for range b.runs {
		var notices atomic.Int64
		chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notices.Add(1) }))
		err := onSite(b.ctx, func(s *site) error {
			address, err := s.serveHooked(b, chat.URL)
			if err != nil {
				return err
			}
			began, senders := time.Now(), new(errgroup.Group)
			senders.SetLimit(16)
			for n := range deliveries {
				senders.Go(func() error { return s.deliver(address, n) })
			}
			if err := senders.Wait(); err != nil {
				return err
			}
			b.add("deliveries/s", "Rondo", deliveries/time.Since(began).Seconds())
			err = s.await("the last notice", func() error {
				if taken := notices.Load(); taken != deliveries {
					return fmt.Errorf("%d of %d notices have come", taken, deliveries)
				}
				return nil
			})
			b.add("notices/s, from the first delivery", "Rondo", deliveries/time.Since(began).Seconds())
			return err
		})
		if chat.Close(); err != nil {
			return err
		}
	}
	return nil
}

// serveHooked returns the address of a server on which the workflow is registered.
func (s *site) serveHooked(b *bench, chat string) (string, error) {
	ports, err := freePorts(1)
	if err != nil {
		return "", err
	}
	address := loopback + ":" + ports[0]
	url, err := s.serve(b, "--http", address, "--hook-rate", "100000")
	if err != nil {
		return "", err
	}
	return address, connect(s.ctx, url, func(on *bus.Bus) error {
		w, err := client.Parse("hooked.yaml", fmt.Sprintf(hookedSource, chat))
		if err == nil {
			_, err = client.New(on).Register(s.ctx, w, client.RegisterOptions{})
		}
		return err
	})
}

func (s *site) deliver(address string, n int) error {
	const body = "{}"
	mac := hmac.New(sha256.New, []byte("bench"))
	mac.Write([]byte(body))
	req, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://"+address+"/hooks/hooked", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-GitHub-Delivery", fmt.Sprint(n))
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("a delivery was answered %s", resp.Status)
	}
	return nil
}
