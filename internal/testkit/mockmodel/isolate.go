package mockmodel

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testenv"
)

const insideVar = "RONDO_TEST_ISOLATED"

// Inside reports whether this process is the one that [Isolate] started.
func Inside() bool { return os.Getenv(insideVar) != "" }

// Isolate makes it safe to run a real coding agent, which would otherwise call
// its maker and use whatever login it finds. It runs the calling test again, in
// a network namespace with only loopback, with an empty environment but for env
// and a PATH that begins with what .ci/install-agents installed. It returns true
// in that process, and false in the first one, once the other has passed. Call
// t.Parallel only when not [Inside], because [Server.Configure] sets variables.
//
//	if !mockmodel.Isolate(t, "pi") {
//		return
//	}
//	mockmodel.Start(t, answer).Configure(t, "pi")
func Isolate(t *testing.T, agent string, env ...string) bool {
	t.Helper()
	if Inside() {
		mustBeAlone(t)
		return true
	}
	if runtime.GOOS != "linux" {
		t.Skip("skipped: this test needs Linux's network namespaces")
	}
	agents, node := filepath.Join(Tools(t), "agents", "bin"), filepath.Join(Tools(t), "node", "bin")
	if _, err := os.Stat(filepath.Join(agents, agent)); err != nil {
		testenv.Missing(t, agent+" from .ci/install-agents")
	}
	unshare, args := testenv.Need(t, "unshare"), []string{"-n"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	if out, err := exec.Command(unshare, append(args, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("leave to make a network namespace (%s)", bytes.TrimSpace(out)))
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), unshare, append(args, self, "-test.v", "-test.timeout=8m", "-test.run="+only)...)
	cmd.Env = append([]string{
		insideVar + "=1", "HOME=" + t.TempDir(), "PATH=" + agents + ":" + node + ":/usr/bin:/bin", "GORACE=atexit_sleep_ms=0",
		"NODE_COMPILE_CACHE=" + filepath.Join(Tools(t), "agents", "compiled"), // Gemini would compile itself at each start.
	}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("in the namespace: %v\n%s", err, out)
	}
	t.Logf("in the namespace:\n%s", out)
	return false
}

// mustBeAlone brings loopback up, after checking that nothing else is.
func mustBeAlone(t testing.TB) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 && i.Flags&net.FlagUp != 0 {
			t.Fatalf("refusing to run an agent where %s is up", i.Name)
		}
	}
	if err := raiseLoopback(); err != nil {
		t.Fatalf("bringing up loopback: %v", err)
	}
}

// Tools returns the repository's .tools folder.
func Tools(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, ".tools")
		}
	}
	t.Fatal("the test does not run inside the repository")
	return ""
}

// Configure gives the test a new HOME, and an environment in which agent talks
// to s with a dummy key. Pi's only model is "mock/model", at a dollar for a
// thousand tokens. It works only after [Isolate].
func (s *Server) Configure(t *testing.T, agent string) {
	t.Helper()
	if !Inside() {
		t.Fatal("call Isolate before running a real agent")
	}
	// Codex will not set up its sandbox from a home in the system's temporary folder.
	home := filepath.Join(Tools(t), "homes", rand.Text())
	if err := os.MkdirAll(home, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	t.Setenv("HOME", home)
	write := func(path, content string) {
		path = filepath.Join(home, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.NewReplacer("$URL", s.URL, "$KEY", Key).Replace(content)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// The agents' own retries are off, since they would take minutes.
	switch agent {
	case "pi":
		t.Setenv("PI_OFFLINE", "1")
		write(".pi/agent/settings.json", `{"defaultProvider": "mock", "defaultModel": "model", "retry": {"enabled": false}}`)
		write(".pi/agent/models.json", `{"providers": {"mock": {"baseUrl": "$URL/v1", "api": "openai-completions", "apiKey": "$KEY",
			"models": [{"id": "model", "reasoning": true, "cost": {"input": 1000, "output": 1000, "cacheRead": 0, "cacheWrite": 0}}]}}}`)
	case "claude":
		t.Setenv("ANTHROPIC_BASE_URL", s.URL)
		t.Setenv("ANTHROPIC_API_KEY", Key)
		t.Setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
		t.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
	case "codex":
		t.Setenv("MOCK_API_KEY", Key)
		write(".codex/config.toml", `model_provider = "mock"
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "$URL/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
request_max_retries = 0
stream_max_retries = 0
`)
	case "gemini":
		t.Setenv("GOOGLE_GEMINI_BASE_URL", s.URL)
		t.Setenv("GEMINI_API_KEY", Key)
		write(".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}},
			"general": {"maxAttempts": 1}, "privacy": {"usageStatisticsEnabled": false}}`)
	default:
		t.Fatalf("no configuration for the agent %q", agent)
	}
}
