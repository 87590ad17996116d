// Package text handles text that people wrote or will read.
package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/rondo/rondo/schemas"
)

// ReadFile returns a file as Decode does. It refuses one of more than limit
// bytes, a whole number of MiB, without reading the rest.
func ReadFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("%s: the file is %w of %d MiB", path, schemas.ErrLimit, limit>>20)
	}
	return Decode(path, data)
}

// Decode returns a file's bytes as UTF-8 with "\n" line ends, however an editor
// saved them: with a byte order mark, CRLF or CR, or as UTF-16.
func Decode(path string, data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		var err error
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", fmt.Errorf("%s: %w; save the file as UTF-8", path, err)
		}
	}
	s := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	if !utf8.ValidString(s) {
		for i, line := range strings.Split(s, "\n") {
			if !utf8.ValidString(line) {
				return "", fmt.Errorf("%s:%d: this line is not UTF-8; save the file as UTF-8", path, i+1)
			}
		}
	}
	return s, nil
}

// utf16Order recognises UTF-16 by its byte order mark, or else by the zero byte
// of the ASCII character that every format here begins with.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
}
