package schemas_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/store"
)

type vector struct {
	Name, Type, Hex, Error string
	Value                  json.RawMessage
}

type digest struct {
	Size   int
	SHA256 string
}

type vectorFile struct {
	Version                       int
	Escape                        []struct{ Name, Token string }
	Envelopes, Tolerated, Refused []vector
	Content                       []struct {
		digest
		Name, Unit string
		Times      int
		Chunks     []digest
	}
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

func vectors(t *testing.T) (v vectorFile) {
	t.Helper()
	readJSON(t, "vectors.json", &v)
	if v.Version != schemas.ProtocolVersion || min(len(v.Escape), len(v.Envelopes), len(v.Tolerated), len(v.Refused), len(v.Content)) == 0 {
		t.Fatal("vectors.json is of another version, or lacks a section")
	}
	return v
}

func typeName(e schemas.Envelope) string { return strings.ToLower(reflect.TypeOf(e).Elem().Name()) }

func (v vector) empty(t *testing.T) schemas.Envelope {
	t.Helper()
	for _, e := range envelopes() {
		if typeName(e) == v.Type {
			return e
		}
	}
	t.Fatalf("%s: no envelope is called %q", v.Name, v.Type)
	return nil
}

func (v vector) value(t *testing.T) schemas.Envelope {
	t.Helper()
	e := v.empty(t)
	if err := json.Unmarshal(v.Value, e); err != nil {
		t.Fatalf("%s: %v", v.Name, err)
	}
	return e
}

func (v vector) decode(t *testing.T) (schemas.Envelope, error) {
	t.Helper()
	data, err := hex.DecodeString(v.Hex)
	if err != nil {
		t.Fatalf("%s: %v", v.Name, err)
	}
	e := v.empty(t)
	return e, schemas.Decode(data, e)
}

func TestVectorsOfEnvelopes(t *testing.T) {
	all := vectors(t)
	for _, v := range all.Envelopes {
		if data, err := schemas.Encode(v.value(t)); err != nil || hex.EncodeToString(data) != v.Hex {
			t.Errorf("%s: encoded as %x, %v; want %s", v.Name, data, err, v.Hex)
		}
	}
	for _, v := range append(all.Envelopes, all.Tolerated...) {
		if got, err := v.decode(t); err != nil || !reflect.DeepEqual(got, v.value(t)) {
			t.Errorf("%s: decoded as %+v, %v; want %s", v.Name, got, err, v.Value)
		}
	}
	for _, v := range all.Refused {
		want := map[string]error{"malformed": schemas.ErrMalformed, "newer": schemas.ErrNewer}[v.Error]
		if _, err := v.decode(t); err == nil || !errors.Is(err, want) {
			t.Errorf("%s: got %v, want it refused as %s", v.Name, err, v.Error)
		}
	}
}

func TestVectorsOfEscaping(t *testing.T) {
	for _, v := range vectors(t).Escape {
		if got := schemas.Escape(v.Name); got != v.Token {
			t.Errorf("%q: got %s, want %s", v.Name, got, v.Token)
		}
	}
}

func TestVectorsOfContent(t *testing.T) {
	b := testbus.New(t)
	for _, v := range vectors(t).Content {
		id, blob := store.NewID(), schemas.Inline(strings.Repeat(v.Unit, v.Times))
		if err := store.New(b).Put(t.Context(), id, &blob); err != nil {
			t.Fatal(err)
		}
		if got := (digest{max(blob.Size, len(blob.Text)), blob.Hash()}); got != v.digest || blob.Stored() != (len(v.Chunks) > 0) {
			t.Errorf("%s: got %+v, stored: %t", v.Name, got, blob.Stored())
		}
		for n, want := range append(v.Chunks, digest{}) { // No chunk follows the last.
			msg, err := b.Last(t.Context(), b.Prefix().ContentStream(), b.Prefix().Content(id, v.SHA256, n))
			var got digest
			if msg != nil {
				got = digest{len(msg.Data), schemas.Inline(string(msg.Data)).Hash()}
			}
			if err != nil || got != want {
				t.Errorf("%s: chunk %d is %+v, %v; want %+v", v.Name, n, got, err, want)
			}
		}
	}
}
