//go:build unix

package sdktest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
	"github.com/rondo/rondo/internal/testkit/testnats"
	"github.com/rondo/rondo/schemas"
)

const probe = "{name: conformance, roles: {Probe: {}}, routes: {START: Probe, Probe: END}}"

func existingSite(t *testing.T, url string) *site {
	s := &site{t: t, opts: testbus.Options(t), dir: t.TempDir()}
	s.opts.Data, s.opts.URL, s.opts.Prefix = "", url, "team-b"
	return s
}

func TestCredentialsAndMutualTLS(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		cert, key := testenv.Certificate(t)
		accounts, creds := operator(t)
		server := testnats.New(t, testnats.JetStream+accounts+
			fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true, timeout: 30 }\n", cert, key))
		s := existingSite(t, server.URL(""))
		s.opts.Creds, s.opts.TLSCA, s.opts.TLSCert, s.opts.TLSKey = creds, cert, cert, key
		env := []string{"RONDO_NATS=" + s.opts.URL, "RONDO_PREFIX=team-b", "RONDO_CREDS=" + creds, "RONDO_TLS_CERT=" + cert, "RONDO_TLS_KEY=" + key}

		distrustful := s.worker(k.roles, env...)
		s.worker(k.roles, append(env, "RONDO_TLS_CA="+cert)...) // Before there are streams.
		exits(t, distrustful, 1)
		contains(t, distrustful.Output(), "cannot trust the bus")
		s.open()
		s.ends(s.start("act", "", "typed"), schemas.Completed)
	})
}

func TestAPasswordInAURL(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		server := testnats.New(t, testnats.JetStream+`authorization { user: me, password: "p@ss/word", timeout: 30 }`)
		s := existingSite(t, server.URL("me:p%40ss%2Fword"))
		s.open()
		s.worker(k.roles, "RONDO_NATS="+s.opts.URL, "RONDO_PREFIX=team-b")
		refused := s.worker(k.roles, "RONDO_NATS="+server.URL("me:hunter2"))
		s.ends(s.start("act", "", "typed"), schemas.Completed)
		exits(t, refused, 1)
		contains(t, refused.Output(), "refused the credentials")
		equal(t, strings.Contains(refused.Output(), "hunter2"), false)
	})
}

func TestAServerThatLimitsPulls(t *testing.T) {
	eachSDK(t, func(t *testing.T, k sdk) {
		s := existingSite(t, testnats.New(t, "jetstream { store_dir: store, limits { max_request_batch: 2 } }").URL(""))
		s.open()
		ids := []string{s.startFile(probe, "a"), s.startFile(probe, "b"), s.startFile(probe, "c")}
		s.worker(k.probe, "RONDO_NATS="+s.opts.URL, "RONDO_PREFIX=team-b") // It has one role, and so asks for all 8 slots.
		for _, id := range ids {
			s.ends(id, schemas.Completed)
		}
	})
}

// operator returns a server's configuration for one account, and the credentials
// file of its user.
func operator(t *testing.T) (config, creds string) {
	op, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	config = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[2]s: %q, %s: %q }\n",
		must(jwt.NewOperatorClaims(must(op.PublicKey())).Encode(op)),
		must(system.PublicKey()), must(jwt.NewAccountClaims(must(system.PublicKey())).Encode(op)),
		claims.Subject, must(claims.Encode(op)))
	text := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	return config, write(t, filepath.Join(t.TempDir(), "user.creds"), string(text))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
