package schemas_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rondo/rondo/schemas"
)

func TestCheckJSON(t *testing.T) {
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for text, want := range map[string]string{
		deep(200):                       "",
		`"\"` + deep(300) + `"`:         "",
		"[" + deep(199) + ",[[]]]":      "",
		deep(201):                       "the nesting of meta is over the limit of 200 levels",
		`["\\",` + deep(200) + `]`:      "the nesting of meta is over the limit of 200 levels",
		"":                              "meta is not JSON",
		"{} {}":                         "meta is not JSON",
		"{'single': 'quotes are not'} ": "meta is not JSON",
	} {
		err := schemas.CheckJSON("meta", []byte(text))
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", text, err, want)
		}
	}
}

func TestCheckSize(t *testing.T) {
	if err := schemas.CheckSize("the prompt", schemas.MaxContent); err != nil {
		t.Error(err)
	}
	if err := schemas.CheckSize("the prompt", schemas.MaxContent+1); !errors.Is(err, schemas.ErrLimit) || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v, want the limit named", err)
	}
}
