package main

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

func TestARegisteredWorkflowNeedsNoFiles(t *testing.T) {
	s := newSandbox(t)
	s.serve()
	child := func(output string) {
		s.write("flows/child.yaml", "name: child\nroles: {}\nroutes: {START: END}\noutput: {n: "+output+"}\n")
	}
	s.write("flows/w.yaml", "name: parent\ninputs: {add: integer}\nroles: {a: {workflow: ./child.yaml}}\nroutes: {START: a, a: END}\noutput: {sum: last.a.n + inputs.add}\n")
	s.write("flows/inner.js", "export const meta = { name: 'inner', description: 'd' }\nreturn 'from inner'")
	s.write("flows/outer.js", "export const meta = { name: 'outer', description: 'd' }\nreturn await workflow('./inner.js')")
	var first, again, second client.Registration
	child("1")
	s.rondo(0, "register", "flows/w.yaml", "--json").decode(&first)
	s.in("flows").rondo(0, "register", "w.yaml", "--json").decode(&again)
	child("2")
	s.rondo(0, "register", "flows/w.yaml", "--max-rounds", "3", "--json").decode(&second)
	s.equal([]any{again.Version, len(second.Versions), second.Versions[1].Version}, []any{first.Version, 2, first.Version})
	s.contains(s.text("register", "flows/w.yaml", "--deadline", "1h"), "3 rounds", "within 1h")
	s.rondo(0, "register", "flows/outer.js", "--budget", "5")
	s.equal(strings.Contains(s.text("register", "flows/outer.js", "--reset-limits"), "tokens"), false)
	s.must(os.RemoveAll(s.path("flows")))

	elsewhere := s.in("elsewhere")
	old := s.thread(0, "watch", elsewhere.text("start", "parent@"+first.Version, "--input", "add=10"))
	current := s.thread(0, "watch", elsewhere.text("start", "parent", "--input", "add=10"))
	s.equal([]any{string(old.Output), old.Version, string(current.Output), current.MaxRounds}, []any{`{"sum":11}`, first.Version, `{"sum":12}`, 3})
	s.equal(s.text("watch", elsewhere.text("start", "outer")), "from inner")
	s.rondo(2, "start", "parent").says(`"add"`)
	s.rondo(2, "start", "parent@nope").says("no version")
	s.rondo(0, "unregister", "parent")
	s.rondo(2, "unregister", "parent").says("rondo workflows")
	s.equal(strings.Contains(s.text("workflows"), "parent"), false)
}

func TestServeWithTLS(t *testing.T) {
	s := newSandbox(t)
	cert, key := testenv.Certificate(t)
	s.rondo(2, "serve", "--tls-cert", cert).says("--tls-key")
	s.rondo(2, "serve", "--tls-cert", cert, "--tls-key", cert).says("PEM")
	_, busURL := s.serve("--tls-cert", cert, "--tls-key", key)
	s.contains(busURL, "tls://")
	secret := s.text("token", "add", "wall", "--can", "read") // By the folder, which needs no flag.
	s.contains(s.text("token", "ls", "--nats", busURL, "--tls-ca", cert), "wall")
	s.rondo(1, "ls", "--nats", strings.Replace(busURL, "tls", "nats", 1)).says("cannot trust the bus")

	page, _, _ := strings.Cut(s.text("url", "--web"), "/?")
	status := func(authority string) int {
		pem, err := os.ReadFile(authority)
		s.must(err)
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(pem)
		req, err := http.NewRequestWithContext(t.Context(), "GET", page+"/api/me", nil)
		s.must(err)
		req.Header.Set("Authorization", "Bearer "+secret)
		resp, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
		s.must(err)
		defer resp.Body.Close()
		return resp.StatusCode
	}
	s.equal([]any{page[:6], status(cert)}, []any{"https:", 200})
	renewedCert, renewedKey := testenv.Certificate(t)
	s.must(os.Rename(renewedCert, cert))
	s.must(os.Rename(renewedKey, key))
	s.equal(status(cert), 200)
}

func TestTheWarningOfPlainText(t *testing.T) {
	for address, want := range map[string]bool{":4222": true, "0.0.0.0:0": true, "[::]:1": true, "192.0.2.1:1": true, "127.0.0.1:0": false, "[::1]:1": false, "localhost:1": false} {
		var said strings.Builder
		warnOfPlainText(slog.New(slog.NewTextHandler(&said, nil)), "the bus", address, "--tls-cert")
		if strings.Contains(said.String(), "without TLS") != want {
			t.Errorf("for %s it says %q", address, &said)
		}
	}
}
