package program

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

// Split splits a line into a program and its arguments. White space divides
// words, and quotes and backslashes work as in a POSIX shell. Nothing else is
// special: $HOME, *, #, ; and | are plain text. On Windows a backslash is plain
// text too, unless a double quote follows it.
func Split(line string) ([]string, error) { return split(line, runtime.GOOS == "windows") }

// The libraries for this drop text without a word: google/shlex after a #, and
// mattn/go-shellwords after a ; or |. Both mangle Windows paths.
func split(line string, windows bool) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && escapes(line[i+1], quote, windows):
			i++
			word, inWord = append(word, line[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, string(word))
			}
			word, inWord = word[:0], false
		default:
			word, inWord = append(word, c), true
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c quote is not closed in: %s", quote, line)
	}
	if inWord {
		words = append(words, string(word))
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("no program is named; write PROGRAM ARGS")
	}
	return words, nil
}

// escapes reports whether a backslash makes the next byte plain.
func escapes(next, quote byte, windows bool) bool {
	switch {
	case quote == '\'':
		return false
	case windows:
		return next == '"'
	case quote == '"':
		return strings.IndexByte("\"\\$`", next) >= 0
	}
	return true
}
