package roles_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/client"
	"github.com/rondo/rondo/internal/roles"
	"github.com/rondo/rondo/internal/runner"
	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/roleworkers"
	"github.com/rondo/rondo/workflow"
)

// play runs one role in dir, with value as the input v.
func play(t *testing.T, role, dir, value string) (roleworkers.Response, error) {
	t.Helper()
	w, err := client.Parse("w.yaml", "name: w\ninputs: {v: string}\nroles:\n  a: "+role+"\nroutes: {START: a, a: END}")
	if err != nil {
		t.Fatal(err)
	}
	handlers, err := roles.Handlers(&runner.Setup{}, w)
	if err != nil {
		t.Fatal(err)
	}
	return handlers["a"].Handle(t.Context(), &roleworkers.Request{
		Step:     workflow.Step{Dir: dir, Inputs: json.RawMessage(`{"v":` + text.JSON(value) + "}"), Output: io.Discard},
		Messages: []workflow.Message{{}}, Schema: json.RawMessage(w.File.Roles[0].Schema),
	})
}

func TestAValueReachesACommandAsItIs(t *testing.T) {
	t.Setenv("OWN", "own")
	const role = `{check: [sh, -c, 'printf %s "$V"'], env: {V: "${env.OWN} {{ inputs.v }}"}}`
	const value = "$(echo no) ${env.OWN} {{ round }} '\"\n"
	if res, err := play(t, role, "", value); err != nil || res.Content != "own "+value {
		t.Errorf("got %q, %v", res.Content, err)
	}
	for value, want := range map[string]string{"\x00": "NUL", strings.Repeat("x", 128<<10): "limit of 128 KiB"} {
		if _, err := play(t, role, "", value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCwdStaysInTheRolesFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.Mkdir(in("sub"), 0o700), os.WriteFile(in("sub/here"), nil, 0o600), os.Symlink(outside, in("out")), os.Symlink("sub", in("near"))); err != nil {
		t.Fatal(err)
	}
	for cwd, want := range map[string]string{"sub": "here", "near/": "here", "..": "leads out", "sub/../..": "leads out", "out": "leads out", outside: "leads out", "gone": "is not there"} {
		res, err := play(t, `{check: [ls], cwd: "{{ inputs.v }}"}`, dir, cwd)
		if got := fmt.Sprint(res.Content, err); !strings.Contains(got, want) || (err == nil) != (want == "here") {
			t.Errorf("%s: got %q, want %s", cwd, got, want)
		}
	}
}

func TestAValueIsEscapedForItsPlaceInHTTP(t *testing.T) {
	t.Setenv("OWN", "own")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, text.JSON(map[string]string{"got": fmt.Sprintf("%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("X-V"), body)}))
	}))
	defer server.Close()
	role := func(more string) string {
		return `{meta: {got: string}, http: {url: "` + server.URL + `/a/{{ inputs.v }}?q={{ inputs.v }}", headers: {X-V: "${env.OWN} {{ inputs.v }}"}, ` + more + `}}`
	}
	const value, escaped = "a/b?c&d e#\"\r\nX: ${env.OWN}", "a%2Fb%3Fc%26d%20e%23%22%0D%0AX%3A%20%24%7Benv.OWN%7D"
	for _, c := range []struct{ more, value, want string }{
		{"method: put, body: {v: inputs.v}", value, "PUT /a/" + escaped + "?q=" + escaped + ` own a/b?c&d e#"%0D%0AX: ${env.OWN} {"v":` + text.JSON(value) + "}"},
		{"method: GET", "é", "GET /a/%C3%A9?q=%C3%A9 own é "},
	} {
		res, err := play(t, role(c.more), "", c.value)
		var meta struct{ Got string }
		if err = errors.Join(err, json.Unmarshal(res.Meta, &meta)); err != nil || meta.Got != c.want {
			t.Errorf("got %q, %v\nwant %q", meta.Got, err, c.want)
		}
	}
	for _, value := range []string{"..", ".", ""} {
		if _, err := play(t, role("method: DELETE"), "", value); err == nil || !strings.Contains(err.Error(), "another path") {
			t.Errorf("%q as a segment: %v", value, err)
		}
	}
}
