package schemas_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rondo/rondo/schemas"
)

type object = map[string]any

// pack encodes as another language's worker might.
func pack(t testing.TB, v any) []byte {
	t.Helper()
	data, err := msgpack.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// withField returns a version 1 envelope with one more field, given as bytes.
func withField(name string, value ...[]byte) []byte {
	head := append([]byte{0x82, 0xa1, 'v', 1, 0xa0 | byte(len(name))}, name...)
	return append(head, slices.Concat(value...)...)
}

func arrayOf(n int, item ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0xdd}, uint32(n)), bytes.Repeat(item, n)...)
}

func envelopes() []schemas.Envelope {
	return []schemas.Envelope{
		&schemas.Record{}, &schemas.Signal{}, &schemas.Result{}, &schemas.Receipt{}, &schemas.Holder{}, &schemas.Presence{},
	}
}

// fill sets every field, so that one which is added later is tested too.
func fill(v reflect.Value, blob schemas.Blob) {
	switch {
	case v.Type() == reflect.TypeOf(blob):
		v.Set(reflect.ValueOf(blob))
	case v.Type() == reflect.TypeOf(&blob) && blob.IsZero(): // The library would leave that out, and Encode keeps it.
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), blob)
	case v.Kind() == reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, blob)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), value)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), blob)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("msgpack") != "-" {
				fill(value, blob)
			}
		}
	case v.CanInt():
		v.SetInt(1<<31 - 1)
	case v.CanUint():
		v.SetUint(math.MaxUint64)
	case v.CanFloat():
		v.SetFloat(2)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetString("ré")
	}
}

var (
	inline = schemas.Inline(`{"z":12345678901234567890,"a":"<é>"}`)
	stored = schemas.Blob{SHA256: inline.Hash(), Size: 70_000}
)

func TestEveryFieldSurvives(t *testing.T) {
	for _, blob := range []schemas.Blob{inline, stored} {
		for i, sent := range envelopes() {
			fill(reflect.ValueOf(sent).Elem(), blob)
			data, err := schemas.Encode(sent)
			if err != nil {
				t.Fatal(err)
			}
			got := envelopes()[i]
			if err := schemas.Decode(data, got); err != nil || !reflect.DeepEqual(got, sent) {
				t.Errorf("MessagePack: got %+v, %v; want %+v", got, err, sent)
			}
			if data, err = json.Marshal(sent); err != nil {
				t.Fatal(err)
			}
			got = envelopes()[i]
			if err := json.Unmarshal(data, got); err != nil || !reflect.DeepEqual(got, sent) {
				t.Errorf("JSON: got %+v, %v; want %+v", got, err, sent)
			}
		}
	}
}

func TestEncodeWritesWhatTheLibraryWould(t *testing.T) {
	for _, blob := range []schemas.Blob{{}, schemas.Inline("text"), stored} {
		filled := envelopes()
		for _, e := range filled {
			fill(reflect.ValueOf(e).Elem(), blob)
		}
		for _, e := range append(filled, envelopes()...) {
			got, err := schemas.Encode(e)
			var want bytes.Buffer
			enc := msgpack.NewEncoder(&want)
			enc.SetCustomStructTag("json")
			enc.UseCompactInts(true)
			if err = errors.Join(err, enc.Encode(e)); err != nil || !bytes.Equal(got, want.Bytes()) {
				t.Errorf("%T: got %q, want %q (%v)", e, got, want.Bytes(), err)
			}
		}
	}
}

func TestEncodeNamesFieldsAndLeavesOutEmptyOnes(t *testing.T) {
	data, err := schemas.Encode(&schemas.Result{Content: schemas.Inline("hi")})
	if want := "\x82\xa1v\x01\xa7content\xa2hi"; err != nil || string(data) != want {
		t.Errorf("got %q, %v; want %q", data, err, want)
	}
}

func TestBlobsListsEveryBlob(t *testing.T) {
	var e schemas.Event
	fill(reflect.ValueOf(&e).Elem(), inline)
	for _, b := range e.Blobs() {
		*b = schemas.Blob{}
	}
	if left, _ := json.Marshal(e); bytes.Contains(left, []byte("12345678901234567890")) {
		t.Errorf("a Blob is not listed: %s", left)
	}
}

func TestDecodeTakesWhatOtherLanguagesWrite(t *testing.T) {
	hi := schemas.Result{V: 1, Content: schemas.Inline("hi")}
	for name, c := range map[string]struct {
		sent object
		want schemas.Result
	}{
		"unknown fields": {object{"v": 1, "content": "hi", "later": object{"a": []any{1, nil}}}, hi},
		"bytes for text": {object{"v": 1, "content": []byte("hi")}, hi},
		"nil for fields": {object{"v": 1, "content": "hi", "meta": nil, "attempt": object{"error": nil, "usage": nil, "logs": nil, "endedAt": nil}}, hi},
		"floats for integers": {
			object{"v": 1.0, "attempt": object{"endedAt": 1798000000000.0, "usage": object{"inputTokens": 7.0}}},
			schemas.Result{V: 1, Attempt: schemas.Attempt{EndedAt: 1798000000000, Usage: schemas.Usage{InputTokens: 7}}},
		},
		"an integer for a float": {
			object{"v": 1, "attempt": object{"usage": object{"costUsd": 2}}},
			schemas.Result{V: 1, Attempt: schemas.Attempt{Usage: schemas.Usage{CostUSD: 2}}},
		},
	} {
		data := pack(t, c.sent)
		before := bytes.Clone(data)
		var got schemas.Result
		if err := schemas.Decode(data, &got); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
		if !bytes.Equal(data, before) {
			t.Errorf("%s: Decode changed its input", name)
		}
	}
}

func nested(depth int) []byte { return withField("x", bytes.Repeat([]byte{0x91}, depth-1), []byte{1}) }

func malformed(t testing.TB) map[string][]byte {
	return map[string][]byte{
		"nothing":            nil,
		"JSON":               []byte(`{"v":1}`),
		"an array":           {0xdd, 0xff, 0xff, 0xff, 0xff},
		"a huge array":       withField("events", []byte{0xdd, 0xff, 0xff, 0xff, 0xff}),
		"a huge map":         withField("x", []byte{0xdf, 0xff, 0xff, 0xff, 0xff}),
		"a huge string":      withField("x", []byte{0xdb, 0xff, 0xff, 0xff, 0xff}),
		"huge bytes":         withField("x", []byte{0xc6, 0xff, 0xff, 0xff, 0xff}),
		"an extension":       withField("x", []byte{0xc9, 0xff, 0xff, 0xff, 0xff, 1}),
		"half a float":       withField("x", []byte{0xcb, 0, 0}),
		"bytes at the end":   withField("x", []byte{1, 1}),
		"one level too deep": nested(schemas.MaxDepth + 1),
		"far too deep":       nested(1 << 20),
		"no version":         pack(t, object{"time": 1}),
		"a version as text":  pack(t, object{"v": "1"}),
		"a fraction":         pack(t, object{"v": 1, "time": 1.5}),
		"a wrong type":       pack(t, object{"v": 1, "events": "none"}),
		"a path for a hash":  pack(t, object{"v": 1, "events": []any{object{"message": object{"content": object{"sha256": "../x", "size": 1}}}}}),
		"a negative size":    pack(t, object{"v": 1, "events": []any{object{"message": object{"content": object{"sha256": stored.SHA256, "size": -1}}}}}),
	}
}

func TestDecodeRefusesMalformed(t *testing.T) {
	for name, data := range malformed(t) {
		// The version that the envelope already has must not stand in for one.
		if err := schemas.Decode(data, &schemas.Record{V: 1}); !errors.Is(err, schemas.ErrMalformed) {
			t.Errorf("%s: got %v, want ErrMalformed", name, err)
		}
	}
	if err := schemas.Decode(nested(schemas.MaxDepth), &schemas.Record{}); err != nil {
		t.Errorf("at the limit of depth: %v", err)
	}
	if err := schemas.Decode(nested(schemas.MaxDepth+1), &schemas.Record{}); !errors.Is(err, schemas.ErrLimit) || !strings.Contains(err.Error(), "200") {
		t.Errorf("got %v, want the limit named", err)
	}
}

func TestDecodeLeavesANewerVersionAlone(t *testing.T) {
	for _, data := range [][]byte{
		pack(t, object{"v": schemas.LogVersion + 1}),
		[]byte("\x82\xa6events\xa3new\xa1v\x7f"), // A field of a new type comes before the version.
	} {
		if err := schemas.Decode(data, &schemas.Record{}); !errors.Is(err, schemas.ErrNewer) || errors.Is(err, schemas.ErrMalformed) {
			t.Errorf("%q: got %v, want only ErrNewer", data, err)
		}
	}
}

func TestDecodeNeedsMemoryInProportion(t *testing.T) {
	const n = 200_000
	graph := []byte("\x91\x81\xa8decision\x81\xa5graph")
	// The decoder also takes a struct as an array of its fields.
	fields := reflect.TypeFor[schemas.Decision]().NumField()
	positional := append([]byte("\x91\x81\xa8decision"), 0x90|byte(fields))
	positional = append(positional, bytes.Repeat([]byte{0xc0}, fields-1)...)
	for name, data := range map[string][]byte{
		"empty events":       withField("events", arrayOf(n, 0x80)),
		"nil events":         withField("events", arrayOf(n, 0xc0)),
		"numbers for events": withField("events", arrayOf(n, 0)),
		"tiny events":        withField("events", arrayOf(n, 0x81, 0xa0, 0)),
		"empty edges":        withField("events", graph, arrayOf(n, 0x80)),
		"unnamed edges":      withField("events", positional, arrayOf(n, 0x80)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := schemas.Decode(data, &schemas.Record{})
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 30*uint64(len(data)) || !errors.Is(err, schemas.ErrMalformed) {
			t.Errorf("%s: %d bytes took %d, and gave %v", name, len(data), used, err)
		}
	}
}

func TestDecodeTakesLongListsOfSmallThings(t *testing.T) {
	const n = 50_000
	for _, sent := range []*schemas.Record{
		{Events: slices.Repeat([]schemas.Event{{Type: schemas.Logged}}, n)},
		{Events: []schemas.Event{{Stop: &schemas.Stop{Rewind: &schemas.Rewind{Steps: make([]int, n)}}}}},
		{Events: []schemas.Event{{Decision: &schemas.Decision{Graph: slices.Repeat([]schemas.Edge{{From: "a", To: "b"}}, n)}}}},
	} {
		data, err := schemas.Encode(sent)
		if err != nil {
			t.Fatal(err)
		}
		var got schemas.Record
		if err := schemas.Decode(data, &got); err != nil || !reflect.DeepEqual(&got, sent) {
			t.Errorf("a record of %d bytes did not come back: %v", len(data), err)
		}
	}
}

// FuzzDecode checks that any bytes are refused with a known error, or else give
// an envelope that encodes the same way every time.
func FuzzDecode(f *testing.F) {
	for _, data := range malformed(f) {
		f.Add(data[:min(len(data), 1000)])
	}
	for _, e := range envelopes() {
		fill(reflect.ValueOf(e).Elem(), stored)
		data, _ := schemas.Encode(e)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, e := range envelopes() {
			if err := schemas.Decode(data, e); err != nil {
				if errors.Is(err, schemas.ErrMalformed) == errors.Is(err, schemas.ErrNewer) {
					t.Fatalf("%T: the error is not exactly one of the two: %v", e, err)
				}
				continue
			}
			var last []byte
			for range 3 { // The first pass may still turn -0.0 into 0.
				next, err := schemas.Encode(e)
				if err != nil {
					t.Fatal(err)
				}
				if bytes.Equal(next, last) {
					last = nil
					break
				}
				last, e = next, envelopes()[i]
				if err := schemas.Decode(next, e); err != nil {
					t.Fatalf("%T cannot read what it wrote: %v", e, err)
				}
			}
			if last != nil {
				t.Fatalf("%T changes each time it is encoded", e)
			}
		}
	})
}
