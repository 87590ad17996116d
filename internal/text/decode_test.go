package text_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/text"
)

func wide(order binary.AppendByteOrder, s string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

// FuzzDecode checks that a text reads the same however an editor saved it.
func FuzzDecode(f *testing.F) {
	f.Add("ame: é 🎵\nroles:\n\n")
	f.Add("\xff\xfe\x00")
	f.Fuzz(func(t *testing.T, s string) {
		if got, err := text.Decode("f", []byte(s)); err == nil && (!utf8.ValidString(got) || strings.Contains(got, "\r")) {
			t.Errorf("%q reads as %q", s, got)
		}
		want := "n" + strings.NewReplacer("\r", "", "\x00", "").Replace(text.Valid(s))
		crlf := strings.ReplaceAll(want, "\n", "\r\n")
		for how, data := range map[string][]byte{
			"plain":         []byte(want),
			"CR":            []byte(strings.ReplaceAll(want, "\n", "\r")),
			"mark and CRLF": []byte("\ufeff" + crlf),
			"UTF-16LE":      wide(binary.LittleEndian, "\ufeff"+crlf),
			"UTF-16BE":      wide(binary.BigEndian, "\ufeff"+want),
		} {
			if got, err := text.Decode("f", data); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", how, got, err, want)
			}
		}
	})
}

func TestDecodeSaysWhichLineIsNotUTF8(t *testing.T) {
	_, err := text.Decode("flow.yaml", []byte("a\r\nb\r\ncaf\xe9\r\n"))
	if err == nil || !strings.HasPrefix(err.Error(), "flow.yaml:3: ") {
		t.Errorf("got %v", err)
	}
}
