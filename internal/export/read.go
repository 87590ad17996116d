package export

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/oklog/ulid/v2"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/internal/thread"
	"github.com/rondo/rondo/schemas"
)

const (
	// maxRecord is the most that a bus takes in one message.
	maxRecord = 1 << 20
	// maxLine has room for such a record even if JSON escapes every byte.
	maxLine = 8 << 20
)

var (
	errNoExport = errors.New("this is not a Rondo export; make one with: rondo export ID")
	errAltered  = errors.New("this line was altered or cut short, or lines before it were lost; export the thread again")
	errCutShort = errors.New("the export is cut short after this line; export the thread again")
)

// Read reads and checks a whole export. An error in it matches thread.ErrRefused
// and names the line, and also the file if from has a Name method.
func Read(from io.Reader) (*Log, error) {
	r := reader{content: map[string]string{}, seen: map[string]bool{}}
	lines := bufio.NewScanner(text.AsUTF8(from))
	lines.Buffer(nil, maxLine)
	refuse := func(line int, err error) (*Log, error) {
		where := thread.Refuse("line %d of the export", line)
		if file, ok := from.(interface{ Name() string }); ok {
			where = thread.Refuse("%s:%d", file.Name(), line)
		}
		return nil, fmt.Errorf("%w: %w", where, err)
	}
	last := 0 // the last line that is not blank
	for number := 1; lines.Scan(); number++ {
		if line := bytes.Trim(lines.Bytes(), " \t\ufeff"); len(line) > 0 {
			if err := r.take(line); err != nil && lines.Err() == nil { // A failed read leaves half a line.
				return refuse(number, err)
			}
			last = number
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return refuse(last+1, fmt.Errorf("the line is %w of %d MiB, so Rondo did not write it", schemas.ErrLimit, maxLine>>20))
	case err != nil:
		return nil, err
	case r.state == nil:
		return refuse(1, fmt.Errorf("it is empty, so %w", errNoExport))
	case !r.ended || len(r.logs) <= r.children:
		return refuse(last, errCutShort)
	}
	r.logs[0].Children = r.logs[1:]
	return r.logs[0], nil
}

type reader struct {
	state   *thread.State // nil until the header is read
	records []schemas.Record
	content map[string]string
	pieces  strings.Builder // of the content that is being read
	sum     string
	ended   bool

	logs     []*Log          // that have ended
	seen     map[string]bool // their IDs
	children int             // how many follow the first
}

func (r *reader) fetch(_ context.Context, blob schemas.Blob) (string, error) {
	if blob.Stored() {
		return r.content[blob.SHA256], nil
	}
	return blob.Text, nil
}

func (r *reader) take(line []byte) error {
	switch {
	case r.state == nil, r.ended && len(r.logs) <= r.children:
		return r.header(line)
	case r.ended:
		return errors.New("this line follows the end of the export; a file holds one thread, with its children")
	case !r.intact(line):
		return errAltered
	}
	var e entry
	switch err := json.Unmarshal(line, &e); {
	case err != nil:
		return err
	case e.Content != nil:
		return r.piece(e.Content)
	case r.pieces.Len() > 0:
		return errors.New("the content before this line is incomplete")
	case e.Record != nil:
		return r.record(e.Record)
	case e.End == nil:
		return errors.New("this line is not content, a record or the end")
	case e.End.Records != len(r.records) || len(r.records) == 0:
		return fmt.Errorf("the export ends after %d records, and says that it has %d", len(r.records), e.End.Records)
	}
	if call := r.state.Start.Caller; len(r.logs) == 0 {
		r.children = e.End.Children
	} else if call == nil || !r.seen[call.Thread] || r.seen[r.state.ID] || thread.ChildID(call.Thread, call.Step) != r.state.ID {
		return errors.New("the thread that ends here is no child of one before it")
	}
	r.ended, r.seen[r.state.ID], r.logs = true, true, append(r.logs, &Log{ID: r.state.ID, Records: r.records, Fetch: r.fetch})
	return nil
}

func (r *reader) intact(line []byte) bool {
	body := line[:max(0, len(line)-len(sumOpening)-sumLength-len(sumClosing))]
	r.sum = checksum(r.sum, string(body))
	return string(line[len(body):]) == sumOpening+r.sum+sumClosing
}

func (r *reader) header(line []byte) error {
	var h header
	_ = json.Unmarshal(line, &h) // The checks below say more than its error would.
	switch id, err := ulid.ParseStrict(h.Thread); {
	case !bytes.Contains(line, []byte(`"`+formatName+`"`)):
		return errNoExport
	case h.V > schemas.LogVersion: // A later version may have another checksum.
		return fmt.Errorf("format version %d: %w", h.V, schemas.ErrNewer)
	case !r.intact(line):
		return errAltered
	case err != nil || id.String() != h.Thread:
		return fmt.Errorf("%.60q is not a thread's ID", h.Thread)
	}
	r.state, r.records, r.ended = thread.New(h.Thread), nil, false
	return nil
}

func (r *reader) piece(p *piece) error {
	if err := schemas.CheckSize("the content", p.Size); err != nil {
		return err
	}
	r.pieces.WriteString(p.Text)
	r.pieces.Write(p.Base64)
	if r.pieces.Len() < p.Size {
		return nil
	}
	whole := r.pieces.String()
	if r.pieces.Reset(); len(whole) != p.Size || schemas.Inline(whole).Hash() != p.SHA256 {
		return errors.New("the content that ends here does not match its size and hash")
	}
	r.content[p.SHA256] = whole
	return nil
}

func (r *reader) record(rec *schemas.Record) error {
	if rec.V > schemas.LogVersion {
		return fmt.Errorf("format version %d: %w", rec.V, schemas.ErrNewer)
	}
	*rec = schemas.Record{Time: rec.Time, Events: rec.Events}
	if data, err := schemas.Encode(rec); err != nil || len(data) > maxRecord || len(rec.Events) == 0 {
		return errors.New("the record is empty, or too large for a bus")
	}
	rec.Seq = uint64(len(r.records) + 1)
	if err := r.state.Apply(rec); err != nil {
		return err
	}
	for i := range rec.Events {
		if err := r.vet(&rec.Events[i]); err != nil {
			return err
		}
	}
	r.records = append(r.records, *rec)
	return nil
}

// vet refuses what the state machine takes on trust from a log of its own.
func (r *reader) vet(e *schemas.Event) error {
	for _, blob := range e.Blobs() {
		if blob.Stored() && len(r.content[blob.SHA256]) != blob.Size {
			return fmt.Errorf("the record names content %s, which no line before it holds", blob.SHA256)
		}
	}
	switch s := e.Start; {
	case e.Type == schemas.ThreadDeleted:
		return errors.New("the record deletes the thread")
	case s != nil && (s.Workflow == "" || s.Kind == ""):
		return errors.New("the workflow has no name, or no kind")
	case e.Route != nil && (!isToken(e.Route.Queue) || !isToken(e.Route.Inbox)):
		return errors.New("the thread's queue and inbox must be subject tokens")
	case e.Grant != nil && !isToken(e.Grant.Inbox):
		return errors.New("the caller's inbox must be a subject token")
	case s != nil && s.Caller != nil && thread.ChildID(s.Caller.Thread, s.Caller.Step) != r.state.ID:
		return errors.New("the thread is not the child of the step that it names")
	}
	if m := cmp.Or(e.Message, e.Result); m != nil && !m.Meta.IsZero() {
		meta, _ := r.fetch(context.Background(), m.Meta)
		return schemas.CheckJSON("meta", []byte(meta))
	}
	return nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsAny(s, ".*>") && !strings.ContainsFunc(s, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) })
}
