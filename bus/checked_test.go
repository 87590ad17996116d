package bus_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/internal/testkit/testbus"
	"github.com/rondo/rondo/internal/testkit/testenv"
)

// The record of thread A was there at the last check, and that of B is newer.
func TestDamageIsFoundBeforeAndAfterTheLastCheck(t *testing.T) {
	t.Parallel()
	flip := func(word string) func([]byte, int) []byte {
		return func(block []byte, _ int) []byte {
			return bytes.Replace(block, []byte(word), []byte(strings.ToUpper(word)), 1)
		}
	}
	for name, c := range map[string]struct {
		harm func(block []byte, checked int) []byte
		lost string
	}{
		"none":                    {func(block []byte, _ int) []byte { return block }, ""},
		"an old record changed":   {flip("older"), "A"},
		"a new record changed":    {flip("newer"), "B"},
		"the new record is gone":  {func(block []byte, checked int) []byte { return block[:checked] }, "B"},
		"the old record is gone":  {func(block []byte, checked int) []byte { return block[checked:] }, "A"},
		"a checked block is gone": {nil, "A"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			opts := testbus.Options(t)
			opts.Logger = slog.New(slog.DiscardHandler)
			path, manifest := filepath.Join(opts.Data, "bus/jetstream/$G/streams/RONDO_LOG/msgs/1.blk"), filepath.Join(opts.Data, "bus/manifest")
			store := func(id, data string) []byte {
				b := testbus.Open(t, opts)
				must(b.Put(t.Context(), b.Prefix().Log(id), []byte(data)))
				testenv.Until(t, "the record to be in the manifest", func() bool {
					lines, _ := os.ReadFile(manifest)
					return bytes.Contains(lines, []byte(b.Prefix().Log(id)))
				})
				b.Close()
				block, err := os.ReadFile(path)
				must(err)
				return block
			}
			checked := len(store("A", "older"))
			if c.harm == nil {
				testbus.Open(t, opts).Close()
				must(os.Remove(path))
			} else {
				must(os.WriteFile(path, c.harm(store("B", "newer"), checked), 0o600))
			}

			before, err := os.Stat(manifest)
			must(err)
			report, err := testbus.Open(t, opts).CheckFolder(t.Context())
			must(err)
			after, err := os.Stat(manifest)
			must(err)
			var want []string
			if c.lost != "" {
				want = []string{"thread " + c.lost + " has lost records of its log"}
			} else if !os.SameFile(before, after) {
				t.Error("a sound folder was parsed whole, and its manifest written again")
			}
			if got := slices.DeleteFunc(report, func(line string) bool { return strings.HasPrefix(line, "a file") }); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestACrashIsRememberedAcrossAStartThatFails(t *testing.T) {
	t.Parallel()
	opts := testbus.Options(t)
	opts.Logger = slog.New(slog.DiscardHandler)
	testbus.Open(t, opts).Close()
	streams := filepath.Join(opts.Data, "bus/jetstream/$G/streams")
	unreadable := filepath.Join(streams, "RONDO_LOG/msgs/9.blk")
	// A power cut leaves the URL, and tears the settings of a stream that is not synced.
	if err := errors.Join(os.WriteFile(filepath.Join(opts.Data, "url"), nil, 0o600),
		os.Truncate(filepath.Join(streams, "RONDO_QUEUE/meta.inf"), 0), os.Mkdir(unreadable, 0o700)); err != nil {
		t.Fatal(err)
	}
	if b, err := bus.Open(t.Context(), opts); err == nil {
		b.Close()
		t.Fatal("the bus started on a block that cannot be read")
	}
	if err := os.Remove(unreadable); err != nil {
		t.Fatal(err)
	}
	if report, err := testbus.Open(t, opts).CheckFolder(t.Context()); len(report) > 0 || err != nil {
		t.Errorf("got the damage %q, and the error %v", report, err)
	}
}
