package text_test

import (
	"testing"

	"github.com/rondo/rondo/internal/text"
)

func TestValidJSONReplacesOnlyLoneSurrogates(t *testing.T) {
	for given, want := range map[string]string{
		`{"\ud83c":"\uDF4A"}`:        `{"\ufffd":"\ufffd"}`,
		`"\ud83c\udf4a\uD83C\uDF4A"`: `"\ud83c\udf4a\uD83C\uDF4A"`,
		`"\ud83c\ud83c\udf4a\udf4a"`: `"\ufffd\ud83c\udf4a\ufffd"`,
		`"\\ud83c \\\ud83c \ud7ff"`:  `"\\ud83c \\\ufffd \ud7ff"`,
	} {
		if got := text.ValidJSON(given); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}
