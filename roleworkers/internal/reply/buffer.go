package reply

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/rondo/rondo/schemas"
)

// slack is room for what surrounds a result of the full size.
const slack = 1 << 20

// A Buffer collects a reply, and fails as soon as that is past the limit of a
// result. A JSON escape counts as the bytes that it stands for: a cap on the
// raw size would have to be six times the limit, and a flood would fill it.
type Buffer struct {
	data []byte
	// Escapes in data[:scanned] are saved bytes longer than their meaning.
	scanned, saved int
}

func (b *Buffer) Write(p []byte) (int, error) {
	if need := len(b.data) + len(p); need > cap(b.data) {
		// Doubling leaves far less garbage than append's small steps.
		size := 2 * need
		if need <= schemas.MaxContent && size > schemas.MaxContent*3/4 {
			size = schemas.MaxContent + 2*slack
		}
		b.data = append(make([]byte, 0, size), b.data...)
	}
	b.data = append(b.data, p...)
	if len(b.data) > schemas.MaxContent {
		b.scan()
	}
	return len(p), schemas.CheckSize("the output", len(b.data)-b.saved-slack)
}

// Bytes returns what was written.
func (b *Buffer) Bytes() []byte { return b.data }

func (b *Buffer) scan() {
	const long = len(`\u0000`)
	for end := len(b.data) - long; b.scanned < end; {
		i := bytes.IndexByte(b.data[b.scanned:end], '\\')
		if i < 0 {
			b.scanned = end
			return
		}
		escape := b.data[b.scanned+i:]
		length, meaning := 2, 1
		if escape[1] == 'u' {
			code, _ := strconv.ParseUint(string(escape[2:long]), 16, 16)
			if length, meaning = long, utf8.RuneLen(rune(code)); meaning < 0 {
				meaning = 2 // Half of a surrogate pair.
			}
		}
		b.scanned += i + length
		b.saved += length - meaning
	}
}
