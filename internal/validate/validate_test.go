package validate_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/validate"
)

const verdict = `{"type":"object","required":["ok"],"properties":{
	"ok":{"type":"boolean"},"n":{"type":"integer","minimum":0,"maximum":9007199254740992},"files":{"items":{"type":"string"}}}}`

var cases = []struct{ schema, value, want string }{
	{verdict, `{"ok":true,"extra":1}`, ""},
	{verdict, `{"ok":true,"n":3.0}`, ""},
	{verdict, `{"ok":"no","\u006fk":true}`, `has the key "ok" twice`},
	{verdict, `{"ok":true,"more":[{"a":1,"a":1}]}`, `has the key "a" twice`},
	{verdict, `{"ok":true,"OK":1,"more":{"ok":1}}`, ""},
	{`{"type":"null","type":"string"}`, `""`, ""},
	{`{"properties":{"a":{"items":{"minimum":"low"}}}}`, `{}`, "not a valid JSON Schema"},
	{`{"$schema":"http://json-schema.org/draft-07/schema#","format":"date"}`, `"soon"`, "not valid date"},
	{`{"format":"date"}`, `"soon"`, ""},
	{verdict, `{}`, "missing property 'ok'"},
	{verdict, `null`, "got null, want object"},
	{verdict, `{"ok":true,"files":["a",2]}`, "at files.1: got number, want string"},
	{verdict, `{"ok":true,"n":9007199254740993}`, "at n: maximum"},
	{verdict, `{"ok":`, "the value is not JSON"},
	{`{}`, strings.Repeat("[", 201) + strings.Repeat("]", 201), "200 levels"},
	{`{"allOf":[` + strings.Repeat("true,", 20_000) + `{}]}`, `1`, "20000 subschemas"},
	{`{"minimum":0}`, `1.5e308`, ""},
	{`{"minimum":0}`, `"1e99999999"`, ""},
	{`{"minimum":0}`, `1e99999999`, "out of range"},
	{`{"items":{"multipleOf":3}}`, `[1E-99999999]`, "out of range"},
	{`{"minimum":0}`, strings.Repeat("9", 5000), "out of range"},
	{`{"multipleOf":1e99999999}`, `1`, "out of range"},
	{`{"type":"boolen"}`, `true`, "not a valid JSON Schema: at type"},
	{`{"pattern":"("}`, `""`, "not a valid JSON Schema"},
	{`{"$ref":"#/$defs/gone"}`, `1`, "not a valid JSON Schema"},
	{`{"$ref":"#"}`, `1`, "cycle"},
	{`{"items":{"$ref":"#"},"type":"array"}`, `[[[]]]`, ""},
	{`{"$schema":"http://json-schema.org/draft-07/schema#","type":"string"}`, `"a"`, ""},
}

func TestValidate(t *testing.T) {
	for _, c := range cases {
		t.Run("", func(t *testing.T) {
			err := validate.Validate(c.schema, c.value)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.40s against %.40s: got %v, want %q", c.value, c.schema, err, c.want)
			}
		})
	}
}

func TestErrorsStayShort(t *testing.T) {
	err := validate.Validate(`{"items":{"type":"string"}}`, "["+strings.Repeat("1,", 5000)+"1]")
	if err == nil || len(err.Error()) > 1000 {
		t.Errorf("got %.2000v", err)
	}
}

func TestASchemaStandsAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{server.URL, "file://" + filepath.ToSlash(file)} {
		if err := validate.Check(fmt.Sprintf(`{"$ref":%q}`, ref)); err == nil || !strings.Contains(err.Error(), "inside its own schema") {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

// FuzzValidate checks that nothing a script or a role writes can panic a
// moderator, and that a bad schema accepts no value.
func FuzzValidate(f *testing.F) {
	for _, c := range cases {
		f.Add(c.schema, c.value)
	}
	f.Fuzz(func(t *testing.T, schema, value string) {
		err := validate.Validate(schema, value)
		if err == nil && validate.Check(schema) != nil {
			t.Error("a schema that Check refuses accepted a value")
		}
		if err != nil && err.Error() == "" {
			t.Error("the error gives no reason")
		}
	})
}
