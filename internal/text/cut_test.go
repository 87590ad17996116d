package text_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/text"
)

func TestCutsKeepCharactersWhole(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{text.Head("abc", 3), "abc"},
		{text.Head("aéb", 2), "a…"},
		{text.Head("a\xff\xfeb", 9), "a\ufffdb"},
		{text.End("abc", 3), "abc"},
		{text.End("aéb", 2), "…b"},
		{text.Ends("0123456789", 10), "0123456789"},
		{text.Ends("0123456789", 8), "01…456789"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add("héllo, wörld 🎵", uint8(5), uint8(3))
	f.Add("\x80\x80\x80\x80\x80\x80a\xffb", uint8(2), uint8(0))
	f.Add("abc", uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, s string, limit, piece uint8) {
		n := int(limit)
		head, end := text.Head(s, n), text.End(s, n)
		for _, cut := range []string{head, end, text.Ends(s, n)} {
			if !utf8.ValidString(cut) || utf8.ValidString(s) && len(cut) > n+len("…") {
				t.Errorf("%q cut to %d is %q", s, n, cut)
			}
		}
		if utf8.ValidString(s) && (!strings.HasPrefix(s, strings.TrimSuffix(head, "…")) || !strings.HasSuffix(s, strings.TrimPrefix(end, "…"))) {
			t.Errorf("%q and %q are not the ends of %q", head, end, s)
		}
		tail := text.Tail{Limit: n}
		for rest := s; rest != ""; {
			part := rest[:min(len(rest), int(piece)+1)]
			if written, err := tail.Write([]byte(part)); written != len(part) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", written, len(part), err)
			}
			rest = rest[len(part):]
		}
		if got := tail.String(); got != end {
			t.Errorf("a Tail kept %q, want %q", got, end)
		}
	})
}
