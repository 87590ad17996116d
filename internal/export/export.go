// Package export reads and writes a thread as one self-contained JSON Lines file.
//
// The file is a header, then the records, each after the large content that it
// is first to name, then a trailer. Every line ends with a checksum of itself and
// of the line before, so a reader can name the first line that was altered, moved
// or lost. That guards against accidents; it is not a signature.
package export

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"unicode/utf8"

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
}

// checksum covers a line up to its sumOpening.
func checksum(previous string, body []byte) string {
	hash := sha256.New()
	hash.Write([]byte(previous))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil))[:sumLength]
}

// Write writes a log as an export. It holds one stored Blob in memory at a time.
func Write(ctx context.Context, to io.Writer, log *Log) error {
	w := writer{out: bufio.NewWriter(to), written: map[string]bool{}}
	w.line(header{Format: formatName, V: schemas.LogVersion, Thread: log.ID})
	for _, rec := range log.Records {
		for i := range rec.Events {
			for _, blob := range rec.Events[i].Blobs() {
				w.content(ctx, log, *blob)
			}
		}
		// The other fields say where and how the record was stored.
		w.line(entry{Record: &schemas.Record{V: schemas.LogVersion, Time: rec.Time, Events: rec.Events}})
	}
	w.line(entry{End: &trailer{Records: len(log.Records)}})
	if w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

// A writer does nothing after its first error.
type writer struct {
	out     *bufio.Writer
	written map[string]bool
	sum     string
	err     error
}

func (w *writer) content(ctx context.Context, log *Log, blob schemas.Blob) {
	if w.err != nil || !blob.Stored() || w.written[blob.SHA256] {
		return
	}
	w.written[blob.SHA256] = true
	var rest string
	for rest, w.err = log.Fetch(ctx, blob); rest != "" && w.err == nil; {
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
	if w.err != nil {
		return
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if w.err = enc.Encode(value); w.err != nil {
		return
	}
	// U+0085 is the one character left that some tools take for a line's end.
	body := bytes.ReplaceAll(bytes.TrimSuffix(buf.Bytes(), []byte("}\n")), []byte("\u0085"), []byte(`\u0085`))
	w.sum = checksum(w.sum, body)
	_, w.err = w.out.Write(append(body, sumOpening+w.sum+sumClosing+"\n"...))
}
