//go:build unix

package bus_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
)

// Every token and password of these tests holds this word, which must never be shown.
const hush = "hush"

// A transcript is a log that fails its test if it shows a secret.
type transcript struct {
	t    *testing.T
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Contains(line, []byte(hush)) {
		l.t.Errorf("the log shows a secret: %s", line)
	}
	return l.text.Write(line)
}

func (l *transcript) has(words string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), words)
}

func withTranscript(t *testing.T, opts bus.Options) (bus.Options, *transcript) {
	log := &transcript{t: t}
	opts.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return opts, log
}

// openServer opens an existing server, and shows that its log takes a record.
func openServer(t *testing.T, opts bus.Options) *bus.Bus {
	t.Helper()
	opts, _ = withTranscript(t, opts)
	b := testbus.Open(t, opts)
	appendAndRead(t, b)
	return b
}

func appendAndRead(t *testing.T, b *bus.Bus) (subject string) {
	t.Helper()
	stream, subject := b.Prefix().LogStream(), b.Prefix().Log(rand.Text())
	seq := got(b.Swap(t.Context(), stream, subject, 0, []byte("record")))(t)
	if last := got(b.Last(t.Context(), stream, subject))(t); last == nil || last.Seq != seq || string(last.Data) != "record" {
		t.Fatalf("wrote a record at %d, and read %+v", seq, last)
	}
	return subject
}

func wantRefusal(t *testing.T, opts bus.Options, words string) {
	t.Helper()
	opts, _ = withTranscript(t, opts)
	b, err := bus.Open(t.Context(), opts)
	if err == nil {
		b.Close()
	}
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), hush) {
		t.Errorf("got the error %v; want one that says %q and shows no secret", err, words)
	}
}

func TestServerWithToken(t *testing.T) {
	t.Parallel()
	s := testnats.New(t, testnats.JetStream+`authorization { token: "hush/@token" }`)
	wantRefusal(t, bus.Options{URL: s.URL("")}, "refused the credentials")
	wantRefusal(t, bus.Options{URL: s.URL("hush-wrong")}, "refused the credentials")
	wantRefusal(t, bus.Options{URL: s.URL("hush/@token")}, "percent-encoded")

	opts, log := withTranscript(t, bus.Options{URL: s.URL("hush%2F%40token")})
	b := testbus.Open(t, opts)
	s.Kill()
	s.Start()
	appendAndRead(t, b)
	testenv.Until(t, "the log to tell of the reconnect", func() bool { return log.has("reconnected") })
}

func TestServerWithUser(t *testing.T) {
	t.Parallel()
	s := testnats.New(t, testnats.JetStream+`authorization { users: [
		{user: all, password: hush-all},
		{user: reader, password: hush-reader, permissions: {publish: "$JS.API.STREAM.INFO.*"}},
	] }`)
	wantRefusal(t, bus.Options{URL: s.URL("all:hush-wrong")}, "refused the credentials")
	wantRefusal(t, bus.Options{URL: s.URL("reader:hush-reader")}, "STREAM.CREATE.RONDO_LOG")
	openServer(t, bus.Options{URL: s.URL("all:hush-all")})
}

func TestServerWithCredentialsFile(t *testing.T) {
	t.Parallel()
	public := func(pair nkeys.KeyPair) string { return got(pair.PublicKey())(t) }
	operator, system, account := got(nkeys.CreateOperator())(t), got(nkeys.CreateAccount())(t), got(nkeys.CreateAccount())(t)
	claims := jwt.NewAccountClaims(public(account))
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	s := testnats.New(t, testnats.JetStream+fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}\n",
		got(jwt.NewOperatorClaims(public(operator)).Encode(operator))(t),
		public(system), got(jwt.NewAccountClaims(public(system)).Encode(operator))(t),
		public(account), got(claims.Encode(operator))(t)))
	creds := func(issuer nkeys.KeyPair) string {
		user := got(nkeys.CreateUser())(t)
		token := got(jwt.NewUserClaims(public(user)).Encode(issuer))(t)
		return scratchFile(t, got(jwt.FormatUserConfig(token, got(user.Seed())(t)))(t))
	}
	openServer(t, bus.Options{URL: s.URL(""), Creds: creds(account)})
	wantRefusal(t, bus.Options{URL: s.URL("")}, "refused the credentials")
	wantRefusal(t, bus.Options{URL: s.URL(""), Creds: creds(got(nkeys.CreateAccount())(t))}, "refused the credentials")
	wantRefusal(t, bus.Options{URL: s.URL(""), Creds: creds(system)}, "JetStream is not enabled")
	wantRefusal(t, bus.Options{URL: s.URL(""), Creds: filepath.Join(t.TempDir(), "absent")}, "cannot use the credentials file")
	wantRefusal(t, bus.Options{URL: s.URL(""), Creds: scratchFile(t, []byte(hush))}, "cannot use the credentials file")
}

func scratchFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServerWithTLS(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := testenv.Certificate(t)
	cert, key := testenv.Certificate(t)
	s := testnats.New(t, testnats.JetStream+fmt.Sprintf("tls {cert_file: %q, key_file: %q, timeout: 30}", serverCert, serverKey))
	openServer(t, bus.Options{URL: s.URL(""), TLSCA: serverCert})
	wantRefusal(t, bus.Options{URL: s.URL("")}, "cannot trust the bus")
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: cert}, "cannot trust the bus")
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: key}, "cannot use the TLS CA")

	s = testnats.New(t, testnats.JetStream+fmt.Sprintf("tls {cert_file: %q, key_file: %q, timeout: 30, verify: true, ca_file: %q}", serverCert, serverKey, cert))
	openServer(t, bus.Options{URL: s.URL(""), TLSCA: serverCert, TLSCert: cert, TLSKey: key})
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: serverCert}, "client certificate")
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: serverCert, TLSCert: serverCert, TLSKey: serverKey}, "client certificate")
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: serverCert, TLSCert: cert, TLSKey: serverKey}, "cannot use the TLS certificate")
}

func TestServerThatCannotServe(t *testing.T) {
	t.Parallel()
	s := testnats.New(t, testnats.JetStream)
	wantRefusal(t, bus.Options{URL: s.URL(""), Replicas: 3}, "this is a single server")
	wantRefusal(t, bus.Options{URL: s.URL(""), TLSCA: func() string { cert, _ := testenv.Certificate(t); return cert }()}, "does not use TLS")
	wantRefusal(t, bus.Options{URL: "nats://hush@" + strings.TrimPrefix(s.Monitor, "http://")}, "cannot connect to the bus")
	wantRefusal(t, bus.Options{URL: "nats://user:hush@127.0.0.1:" + testnats.FreePort()}, "cannot connect to the bus")
	for _, url := range []string{"nats://hush@", "nats://user:hush", "nats://user:hush#@127.0.0.1:1", "nats://hush%@127.0.0.1:1", "nats://hush@127.0.0.1:port"} {
		wantRefusal(t, bus.Options{URL: url}, "must look like")
	}
	wantRefusal(t, bus.Options{URL: testnats.New(t, "").URL("")}, "JetStream is not enabled")
	wantRefusal(t, bus.Options{URL: testnats.New(t, testnats.JetStream+"max_payload: 64KB").URL("")}, "max_payload")
}

func wantRisks(t *testing.T, risks []string, words ...string) {
	t.Helper()
	if len(risks) != len(words) {
		t.Fatalf("got the risks %q; want %q", risks, words)
	}
	for i, risk := range risks {
		if !strings.Contains(risk, words[i]) || strings.Contains(risk, hush) {
			t.Errorf("got the risk %q; want %q and no secret", risk, words[i])
		}
	}
}

func TestRisksOfSyncSettings(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	safe := testnats.New(t, testnats.JetStream+`authorization { users: [{user: u, password: hush, permissions: {publish: {deny: "$SYS.>"}}}] }`)
	opts, log := withTranscript(t, bus.Options{URL: safe.URL("u:hush")})
	b := testbus.Open(t, opts)
	wantRisks(t, b.Risks(ctx), "cannot see")
	wantRisks(t, b.Risks(ctx, safe.Monitor))
	wantRisks(t, b.Risks(ctx, safe.Monitor+"/elsewhere", "http://u:hush@127.0.0.1:"+testnats.FreePort(), "http://u:hush%@"), "cannot read", "cannot read", "cannot read")
	if log.has("Violation") {
		t.Error("a question that may well be refused was logged as an error")
	}

	lazy := testnats.New(t, `jetstream { store_dir: store, sync_interval: 45s }
		system_account: SYS
		no_auth_user: u
		accounts {
			SYS { exports: [{service: "$SYS.REQ.SERVER.PING.JSZ", response_type: stream}] }
			APP { jetstream: true, users: [{user: u}], imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ"}}] }
		}`)
	b = openServer(t, bus.Options{URL: lazy.URL("")})
	wantRisks(t, b.Risks(ctx, lazy.Monitor), "syncs only every 45s")
	testenv.Until(t, "the server to report", func() bool { return strings.Contains(b.Risks(ctx)[0], "nats-1 syncs only every 45s") })

	for lazily, want := range map[bool][]string{false: nil, true: {"syncs lazily"}} {
		opts := testbus.Options(t)
		opts.LazySync = lazily
		wantRisks(t, testbus.Open(t, opts).Risks(ctx))
		wantRisks(t, openServer(t, bus.Options{URL: got(bus.EmbeddedURL(opts.Data))(t)}).Risks(ctx), want...)
	}
}
