// Package text handles text that people wrote or will read.
package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// AsUTF8 reads from, and converts it from UTF-16 if a byte order mark says so.
func AsUTF8(from io.Reader) io.Reader {
	return transform.NewReader(from, unicode.BOMOverride(transform.Nop))
}

// Decode returns a file's bytes as UTF-8 with "\n" line ends and no byte order mark.
func Decode(path string, data []byte) (string, error) {
	data, _ = io.ReadAll(AsUTF8(bytes.NewReader(data))) // What is not UTF-16 becomes U+FFFD.
	s := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	number := 0
	for line := range strings.Lines(s) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("%s:%d: this line is not UTF-8; save the file as UTF-8", path, number)
		}
	}
	return s, nil
}
