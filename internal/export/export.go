// Package export reads and writes a thread as one self-contained JSON Lines file.
//
// The file is a header, then the records, each after the large content that it
// is first to name, then a trailer. The thread's descendants follow in the same
// form, each after its caller. Every line ends with a checksum of itself and
// of the line before, so a reader can name the first line that was altered, moved
// or lost. That guards against accidents; it is not a signature.
package export

import (
	"bufio"
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

const (
	formatName = "rondo-export"
	pieceSize  = 256 << 10
	sumOpening = `,"sum":"`
	sumClosing = `"}`
	sumLength  = 16
)

// A Log is a thread's records with a way to their stored content, whether they
// come from a bus or from a file.
type Log struct {
	ID      string
	Records []schemas.Record
	// Fetch returns the text of any Blob in the records.
	Fetch func(context.Context, schemas.Blob) (string, error)
	// Children are all its descendants, each after its caller, if they were asked for.
	Children []*Log
}

// Start returns what never changes about the thread.
func (l *Log) Start() *schemas.Start { return l.Records[0].Events[0].Start }

// Events yields the thread's events in order.
func (l *Log) Events(yield func(*schemas.Event) bool) {
	for i := range l.Records {
		for j := range l.Records[i].Events {
			if !yield(&l.Records[i].Events[j]) {
				return
			}
		}
	}
}

type header struct {
	Format string `json:"format"`
	V      int    `json:"v"`
	Thread string `json:"thread"`
}

// An entry is any line but the header. It has one of its fields.
type entry struct {
	Content *piece          `json:"content,omitempty"`
	Record  *schemas.Record `json:"record,omitempty"`
	End     *trailer        `json:"end,omitempty"`
}

// A piece is the next part of a stored Blob.
type piece struct {
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"` // of the whole
	Text   string `json:"text,omitempty"`
	// Base64 stands in for Text that is not UTF-8.
	Base64 []byte `json:"base64,omitempty"`
}

type trailer struct {
	Records int `json:"records"`
	// Children counts the threads that follow the first.
	Children int `json:"children,omitempty"`
}

// checksum covers a line up to its sumOpening.
func checksum(previous, body string) string {
	return schemas.Inline(previous + body).Hash()[:sumLength]
}

// Write writes a log as an export. It holds one stored Blob in memory at a time.
func Write(ctx context.Context, to io.Writer, log *Log) error {
	w := writer{out: bufio.NewWriter(to)}
	for _, one := range append([]*Log{log}, log.Children...) {
		if err := w.thread(ctx, one); err != nil {
			return err
		}
	}
	return w.out.Flush()
}

func (w *writer) thread(ctx context.Context, log *Log) error {
	w.line(header{Format: formatName, V: schemas.LogVersion, Thread: log.ID})
	written := map[string]bool{}
	for _, rec := range log.Records {
		for i := range rec.Events {
			for _, blob := range rec.Events[i].Blobs() {
				if !blob.Stored() || written[blob.SHA256] {
					continue
				}
				whole, err := log.Fetch(ctx, *blob)
				if err != nil {
					return err
				}
				w.content(*blob, whole)
				written[blob.SHA256] = true
			}
		}
		// The other fields say where and how the record was stored.
		w.line(entry{Record: &schemas.Record{V: schemas.LogVersion, Time: rec.Time, Events: rec.Events}})
	}
	w.line(entry{End: &trailer{Records: len(log.Records), Children: len(log.Children)}})
	return nil
}

type writer struct {
	out *bufio.Writer
	sum string
}

func (w *writer) content(blob schemas.Blob, rest string) {
	for rest != "" {
		n := min(len(rest), pieceSize)
		for n < len(rest) && n > pieceSize-utf8.UTFMax && !utf8.RuneStart(rest[n]) {
			n--
		}
		p := piece{SHA256: blob.SHA256, Size: blob.Size, Text: rest[:n]}
		if !utf8.ValidString(p.Text) {
			p.Text, p.Base64 = "", []byte(p.Text)
		}
		w.line(entry{Content: &p})
		rest = rest[n:]
	}
}

func (w *writer) line(value any) {
	// U+0085 is the one character left that some tools take for a line's end.
	body := strings.ReplaceAll(strings.TrimSuffix(text.JSON(value), "}"), "\u0085", `\u0085`)
	w.sum = checksum(w.sum, body)
	_, _ = w.out.WriteString(body + sumOpening + w.sum + sumClosing + "\n") // Flush reports an error.
}
