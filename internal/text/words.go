package text

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Words splits a line into a program and its arguments, as program.Split describes.
func Words(line string) ([]string, error) { return split(line, runtime.GOOS == "windows") }

func split(line string, windows bool) ([]string, error) {
	posix := strings.TrimRight(line, "\r\n")
	if windows {
		posix = windowsToken.ReplaceAllStringFunc(posix, func(token string) string {
			if token[0] == '\'' {
				return token
			}
			return strings.NewReplacer(`\"`, `\"`, `\`, `\\`).Replace(token)
		})
	}
	words, err := shellquote.Split(posix)
	if err != nil {
		return nil, fmt.Errorf("a quote is not closed, or a backslash comes last, in: %s", line)
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("no program is named; write PROGRAM ARGS")
	}
	return words, nil
}

// windowsToken matches a quoted part, or a backslash outside any.
var windowsToken = regexp.MustCompile(`'[^']*'|"(?:\\"|[^"])*"|\\"?`)
