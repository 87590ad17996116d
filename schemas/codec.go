package schemas

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

var (
	// ErrMalformed is wrapped by the error for bytes that are no envelope. Such
	// a message will never be understood, and can be dropped.
	ErrMalformed = errors.New("malformed message")
	// ErrNewer is wrapped by the error for data of a later version. It must be
	// left alone, for a newer process.
	ErrNewer = errors.New("written by a newer version of Rondo; upgrade this one")
)

// An Envelope is a pointer to one of the types that travel on the bus.
type Envelope interface{ version() *int }

func (r *Record) version() *int   { return &r.V }
func (s *Signal) version() *int   { return &s.V }
func (r *Result) version() *int   { return &r.V }
func (r *Receipt) version() *int  { return &r.V }
func (h *Holder) version() *int   { return &h.V }
func (p *Presence) version() *int { return &p.V }

func currentVersion(e Envelope) int {
	if _, stored := e.(*Record); stored {
		return LogVersion
	}
	return ProtocolVersion
}

// Encode sets the envelope's version and returns it as MessagePack: a map with
// named fields, of which the empty ones are left out.
func Encode(e Envelope) ([]byte, error) {
	*e.version() = currentVersion(e)
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	if err := pack(enc, reflect.ValueOf(e)); err != nil {
		return nil, err
	}
	return bytes.Clone(buf.Bytes()), nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Decode reads MessagePack into e, in memory proportional to len(data) whatever
// data claims. Unknown fields are ignored. The error wraps ErrMalformed or
// ErrNewer.
func Decode(data []byte, e Envelope) error {
	data, err := vet(data)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	*e.version() = 0
	if err = unmarshal(data, e); err != nil {
		// A later version may have changed the type of a field.
		var head struct {
			V int `json:"v"`
		}
		_ = unmarshal(data, &head) // Without a version it is malformed, as below.
		*e.version() = head.V
	}
	switch v := *e.version(); {
	case v > currentVersion(e):
		return fmt.Errorf("format version %d: %w", v, ErrNewer)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	case v < 1:
		return fmt.Errorf(`%w: it has no format version "v"`, ErrMalformed)
	}
	return nil
}

// DecodeAnyVersion reads the part of a record that means the same in every version of the
// log: each event's type, dispatch and message. Workers read no more, so a new version
// of the log strands none of them. The error wraps ErrMalformed.
func DecodeAnyVersion(data []byte, rec *Record) error {
	var stable struct {
		V      int `json:"v"`
		Events []struct {
			Type     EventType `json:"type"`
			Dispatch int       `json:"dispatch"`
			Message  *Message  `json:"message"`
		} `json:"events"`
	}
	data, err := vet(data)
	if err != nil || unmarshal(data, &stable) != nil || stable.V < 1 {
		return ErrMalformed
	}
	*rec = Record{V: stable.V, Events: make([]Event, len(stable.Events))}
	for i, e := range stable.Events {
		rec.Events[i] = Event{Type: e.Type, Dispatch: e.Dispatch, Message: e.Message}
	}
	return nil
}

func unmarshal(data []byte, into any) error {
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data))
	dec.SetCustomStructTag("json")
	return dec.Decode(into)
}
