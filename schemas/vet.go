package schemas

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

var errTruncated = errors.New("a length reaches past the end of the message")

// The decoder makes room for a whole list of events or edges before it reads
// one, at some 150 bytes each. A real one takes at least leastStruct bytes of
// the message, so a message that claims more than it could hold is refused.
const (
	leastStruct  = 12
	spareStructs = 256
)

// vet walks MessagePack without building anything, because the decoder trusts
// its input: five bytes can make it ask for 64 GB, and deep nesting overflows
// its stack even in a field that it skips.
//
// JavaScript encoders send large integers as floats, which the decoder refuses
// for an integer field. So vet returns data with each whole float64 turned into
// the int64 of the same length, which suits a field of either type.
func vet(data []byte) ([]byte, error) {
	if len(data) == 0 || !msgpcode.IsFixedMap(data[0]) && data[0] != msgpcode.Map16 && data[0] != msgpcode.Map32 {
		return nil, errors.New("it is not a MessagePack map")
	}
	var (
		room    [16]uint64
		open    = append(room[:0], 1) // How many values each open container still holds.
		cloned  bool
		at      int
		structs uint64
		arrays  [MaxDepth + 1]bool // Which of the open containers are arrays.
	)
	for len(open) > 0 {
		top := len(open) - 1
		if open[top] == 0 {
			open = open[:top]
			continue
		}
		open[top]--
		size, children, err := measure(data[at:])
		if err != nil {
			return nil, err
		}
		if data[at] == msgpcode.Double {
			f := math.Float64frombits(binary.BigEndian.Uint64(data[at+1:]))
			if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
				if !cloned {
					data, cloned = bytes.Clone(data), true
				}
				data[at] = msgpcode.Int64
				binary.BigEndian.PutUint64(data[at+1:], uint64(int64(f)))
			}
		}
		if isArray(data[at]) && children > 0 {
			// A struct may also be sent as an array of its fields, which have
			// no names. Any array inside an array is taken for the worst.
			if arrays[top] || bytes.HasSuffix(data[:at], []byte("events")) || bytes.HasSuffix(data[:at], []byte("graph")) {
				structs += children
			}
			if structs > uint64(len(data)/leastStruct+spareStructs) {
				return nil, errors.New("it lists more events or edges than it could hold")
			}
		}
		if children > 0 {
			if len(open) > MaxDepth {
				return nil, fmt.Errorf("its nesting is %w of %d levels", ErrLimit, MaxDepth)
			}
			arrays[len(open)] = isArray(data[at])
			open = append(open, children)
		}
		at += size
	}
	if at != len(data) {
		return nil, errors.New("bytes follow the end of the message")
	}
	return data, nil
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

// measure returns the length of the value at the head of data without its
// children, and how many of those follow.
func measure(data []byte) (size int, children uint64, err error) {
	if len(data) == 0 {
		return 0, 0, errTruncated
	}
	var (
		code    = data[0]
		width   int    // of the length that follows the code
		payload uint64 // bytes after that length
		each    uint64 // children per unit of that length; 0 if it counts bytes
	)
	switch {
	case msgpcode.IsFixedNum(code), code == msgpcode.Nil, code == msgpcode.False, code == msgpcode.True:
	case msgpcode.IsFixedMap(code):
		children = 2 * uint64(code&msgpcode.FixedMapMask)
	case msgpcode.IsFixedArray(code):
		children = uint64(code & msgpcode.FixedArrayMask)
	case msgpcode.IsFixedString(code):
		payload = uint64(code & msgpcode.FixedStrMask)
	case code >= msgpcode.Bin8 && code <= msgpcode.Bin32:
		width = 1 << (code - msgpcode.Bin8)
	case code >= msgpcode.Str8 && code <= msgpcode.Str32:
		width = 1 << (code - msgpcode.Str8)
	case code == msgpcode.Float, code == msgpcode.Double:
		payload = 4 << (code - msgpcode.Float)
	case code >= msgpcode.Uint8 && code <= msgpcode.Int64:
		payload = 1 << ((code - msgpcode.Uint8) % 4)
	case code == msgpcode.Array16, code == msgpcode.Array32:
		width, each = 2<<(code-msgpcode.Array16), 1
	case code == msgpcode.Map16, code == msgpcode.Map32:
		width, each = 2<<(code-msgpcode.Map16), 2
	default:
		return 0, 0, fmt.Errorf("MessagePack type 0x%02x is not used by Rondo", code)
	}
	if len(data) < 1+width {
		return 0, 0, errTruncated
	}
	var length uint64
	for _, b := range data[1 : 1+width] {
		length = length<<8 | uint64(b)
	}
	if each > 0 {
		children = each * length
	} else {
		payload += length
	}
	if payload+children > uint64(len(data)-1-width) {
		return 0, 0, errTruncated
	}
	return 1 + width + int(payload), children, nil
}
