package workflow

import (
	"encoding/json"
	"log/slog"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/validate"
)

type (
	base struct {
		ID     int `json:"id"`
		Shadow string
		Clash  int
	}
	Extra struct {
		Note  string
		Clash bool
	}
	Named struct{ N int }
	Level int
	tree  struct {
		Kids []tree `json:"kids"`
		Next *tree  `json:"next"`
	}
	pair [2]int
	nest map[string]nest

	everything struct {
		base
		*Extra
		Named `json:"named"`
		Level
		Shadow  bool
		Skipped chan int `json:"-"`
		Dash    int      `json:"-,"` //nolint:staticcheck // A field named "-" is the test.
		Maybe   string   `json:"maybe,omitempty"`
		Later   Named    `json:"later,omitzero"`
		List    []string
		Fixed   [2]uint8
		Bytes   []byte
		Map     map[string]int
		ByInt   map[int]bool
		ByAddr  map[netip.Addr]bool
		Pointer **float64
		Any     any
		When    time.Time
		Never   *time.Time
		Took    time.Duration
		Raw     json.RawMessage
		Number  json.Number
		Big     *big.Int
		Addr    netip.Addr
		Log     slog.Level
		Pair    pair
		Count   int64    `json:",string"`
		Flag    *bool    `json:",string"`
		Ratio   float64  `json:",string"`
		Word    string   `json:",string"`
		Ignored []string `json:",string"` //nolint:staticcheck // The option does nothing here, and that is the test.
		Tree    tree
		Nest    nest
		Empty   struct{}
	}
)

func (p *pair) MarshalJSON() ([]byte, error) { return json.Marshal(map[string]int{"sum": p[0] + p[1]}) }

func schemaOf(t *testing.T, v any) string {
	t.Helper()
	schema, err := metaSchema(reflect.TypeOf(v))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestWhateverGoWritesFitsItsSchema(t *testing.T) {
	deep := tree{Kids: []tree{{Next: &tree{}}}}
	full := everything{
		Extra: &Extra{}, Maybe: "m", Later: Named{1}, List: []string{"a"}, Bytes: []byte{1}, Map: map[string]int{"a": 1},
		ByInt: map[int]bool{-1: true}, ByAddr: map[netip.Addr]bool{netip.IPv6Loopback(): true}, Pointer: new(new(1.5)), Any: []int{1},
		When: time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", -3600)), Raw: json.RawMessage(`[1]`), Number: "1.5", Big: big.NewInt(7),
		Count: math.MinInt64, Flag: new(true), Ratio: 1e-30, Word: "a\n\"b", Tree: deep, Nest: nest{"a": nest{"b": nil}},
	}
	for _, v := range []any{everything{}, full, &full, deep, nest{"a": nil}, map[string]int{"a": 1}} {
		meta, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		if err := validate.Validate(schemaOf(t, v), string(meta)); err != nil {
			t.Errorf("%s: %v", meta, err)
		}
	}
}

// A zero value is written with exactly the fields that are never left out.
func TestRequiredFieldsAreThoseThatGoAlwaysWrites(t *testing.T) {
	var schema struct{ Required []string }
	var written map[string]any
	meta, _ := json.Marshal(everything{})
	if json.Unmarshal([]byte(schemaOf(t, everything{})), &schema) != nil || json.Unmarshal(meta, &written) != nil {
		t.Fatal("not JSON")
	}
	for _, name := range schema.Required {
		if _, ok := written[name]; !ok {
			t.Errorf("%s is required but not written", name)
		}
		delete(written, name)
	}
	if len(written) > 0 {
		t.Errorf("written but not required: %v", written)
	}
}

func TestMetaThatWouldBeMisreadIsRefused(t *testing.T) {
	type verdict struct {
		Approved bool      `json:"approved" jsonschema:"whether to merge"`
		Score    uint8     `json:"score,omitempty"`
		At       time.Time `json:"at,omitzero"`
		ID       int       `json:"id,omitempty,string"`
		Tree     *tree     `json:"tree,omitempty"`
	}
	schema := schemaOf(t, verdict{})
	for _, meta := range []string{
		`{}`, `null`, `{"aproved":true}`, `{"Approved":true}`, `{"approved":null}`, `{"approved":"true"}`,
		`{"approved":true,"score":256}`, `{"approved":true,"at":"noon"}`, `{"approved":true,"id":"x"}`,
		`{"approved":true,"tree":{"kids":[{}],"next":null}}`,
	} {
		if validate.Validate(schema, meta) == nil {
			t.Errorf("%s was accepted", meta)
		}
	}
	if err := validate.Validate(schema, `{"approved":true,"why":"more fields are kept"}`); err != nil {
		t.Error(err)
	}
	if !strings.Contains(schema, `"description":"whether to merge"`) {
		t.Errorf("no description in %s", schema)
	}
}

func TestTypesWithNoShapeHaveNoSchema(t *testing.T) {
	for _, v := range []any{struct{}{}, map[string]any{}, json.RawMessage{}, new(any), &pair{}} {
		if schema := schemaOf(t, v); schema != "" {
			t.Errorf("%T: got %s", v, schema)
		}
	}
}

func TestTypesThatCannotBeMetaAreRefused(t *testing.T) {
	for _, v := range []any{"", []int{}, time.Time{}, struct{ F func() }{}, struct{ C []chan int }{}, map[float64]int{}, map[string]complex64{}} {
		if schema, err := metaSchema(reflect.TypeOf(v)); err == nil {
			t.Errorf("%T: got %s", v, schema)
		}
	}
}

func TestWholeFloatsAreReadAsIntegers(t *testing.T) {
	type counts struct {
		A, B int
		C    []uint64
		F    float64
		S    string
	}
	got, err := decodeMeta[counts]("r", json.RawMessage(`{"A": 3.0 ,"B":-1e2,"C":[18446744073709551615.0],"F":0.5,"S":"1.0","x":1e-999999999}`))
	if want := (counts{3, -100, []uint64{math.MaxUint64}, 0.5, "1.0"}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := decodeMeta[counts]("r", json.RawMessage(`{"A":3.5}`)); err == nil {
		t.Error("3.5 was read as an integer")
	}
}
