package schemas

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// The library's own walk over a struct allocates for every field that it asks
// whether to leave out, and most fields of an Event are empty. This one writes the
// same bytes without that.

type packedField struct {
	index    int
	name     string
	optional bool
}

var packedFields sync.Map // of []packedField, by reflect.Type

func fieldsOf(t reflect.Type) []packedField {
	if fields, ok := packedFields.Load(t); ok {
		return fields.([]packedField)
	}
	var fields []packedField
	for f := range t.Fields() {
		if tag := strings.Split(f.Tag.Get("json"), ","); f.Tag.Get("msgpack") != "-" {
			fields = append(fields, packedField{f.Index[0], tag[0], slices.Contains(tag[1:], "omitempty")})
		}
	}
	packedFields.Store(t, fields)
	return fields
}

// pack writes an addressable value.
func pack(enc *msgpack.Encoder, v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return enc.EncodeString(v.String())
	case v.CanInt():
		return enc.EncodeInt(v.Int())
	case kind == reflect.Pointer && !v.IsNil():
		return pack(enc, v.Elem())
	case kind == reflect.Slice && !v.IsNil():
		err := enc.EncodeArrayLen(v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			err = pack(enc, v.Index(i))
		}
		return err
	case kind != reflect.Struct:
		return enc.EncodeValue(v)
	case v.Type() == reflect.TypeFor[Blob]():
		return v.Addr().Interface().(*Blob).EncodeMsgpack(enc)
	}
	var room [32]*packedField
	fields, present := fieldsOf(v.Type()), room[:0]
	for i := range fields {
		if f := &fields[i]; !f.optional || !empty(v.Field(f.index)) {
			present = append(present, f)
		}
	}
	err := enc.EncodeMapLen(len(present))
	for i := 0; i < len(present) && err == nil; i++ {
		if err = enc.EncodeString(present[i].name); err == nil {
			err = pack(enc, v.Field(present[i].index))
		}
	}
	return err
}

func empty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Struct:
		for i := range v.NumField() {
			if !empty(v.Field(i)) {
				return false
			}
		}
		return true
	default:
		return v.IsZero()
	}
}
