package bus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rondo/rondo/schemas"
)

// storedSubject begins the subjects on which the embedded server tells its host of each
// message that the log or the content stream has stored.
const storedSubject = "$RONDO.stored."

// A manifest says how much the log and the content stream hold of each group: a thread's
// log, a thread's content, or a key. The host keeps it in a file, and the next host
// compares that with the blocks. The file is never synced. A line is written only after
// its message, so a lost line can hide a loss, and shows a false one only if it told of a deletion.
type manifest map[string]extent

type extent struct{ last, count uint64 }

// groupOf returns the group of a subject or a filter, or "" if it has none or several.
func groupOf(subject string) string {
	tokens := strings.SplitN(subject, ".", 4)
	if len(tokens) < 3 || tokens[1] != "log" && tokens[1] != "content" && tokens[1] != "key" {
		return ""
	}
	if group := strings.Join(tokens[:3], "."); !strings.ContainsAny(group, "*>") {
		return group
	}
	return ""
}

func splitGroup(group string) (prefix schemas.Prefix, kind, name string) {
	tokens := append(strings.Split(group, "."), "", "")
	return schemas.Prefix(tokens[0]), tokens[1], tokens[2]
}

func streamOf(group string) string {
	prefix, kind, _ := splitGroup(group)
	if kind == "log" {
		return prefix.LogStream()
	}
	return prefix.ContentStream()
}

// inManifest reports whether a stream is one that cannot be rebuilt.
func inManifest(stream string) bool {
	return strings.HasSuffix(stream, "_LOG") || strings.HasSuffix(stream, "_CONTENT")
}

func (m manifest) add(group string, e extent) {
	m[group] = extent{max(m[group].last, e.last), m[group].count + e.count}
}

// appendLine adds to the extent of a group. An empty extent forgets the group, or all
// groups of the stream with that name.
func appendLine(file []byte, name string, e extent) []byte {
	line := fmt.Appendf(nil, "%s %d %d", name, e.last, e.count)
	return fmt.Appendf(file, "%d %s\n", crc32.ChecksumIEEE(line), line)
}

// readManifest returns nil if there is no such file. Deleted says whether anything was
// deleted since the file was written whole.
func readManifest(path string) (m manifest, deleted bool) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, false
	}
	return parseManifest(data)
}

func parseManifest(data []byte) (m manifest, deleted bool) {
	m = manifest{}
	for line := range strings.Lines(string(data[:bytes.LastIndexByte(data, '\n')+1])) {
		sum, line, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		fields := strings.Split(line, " ")
		if len(fields) != 3 || sum != strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(line))), 10) {
			clear(m) // The line may have forgotten any of them.
			continue
		}
		last, _ := strconv.ParseUint(fields[1], 10, 64)
		count, _ := strconv.ParseUint(fields[2], 10, 64)
		switch name := fields[0]; {
		case count > 0:
			m.add(name, extent{last, count})
		case strings.Contains(name, "."):
			delete(m, name)
		default:
			maps.DeleteFunc(m, func(group string, _ extent) bool { return streamOf(group) == name })
		}
		deleted = deleted || count == 0
	}
	return m, deleted
}

// write replaces the file, and returns its bytes. With no room for them, there is
// no manifest, since one that is out of date would take deletions for losses.
func (m manifest) write(path string) (data []byte) {
	for group, e := range m {
		data = appendLine(data, group, e)
	}
	if writeFile(path, data, false) != nil {
		_ = os.Remove(path)
	}
	return data
}

func openManifest(path string) *os.File {
	file, _ := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // A nil file refuses writes.
	return file
}

// manifestSubjects carry what changes the manifest, whichever client does it.
var manifestSubjects = []string{
	storedSubject + ">", "$JS.API.STREAM.PURGE.*", "$JS.API.STREAM.DELETE.*", "$JS.API.STREAM.MSG.DELETE.*",
}

// keepManifest adds each change to the manifest's file until the channel is closed.
// The server tells of an atomic batch before it writes it, so this asks onDisk about the
// last message of each.
func keepManifest(path string, changes <-chan *nats.Msg, onDisk func(stream string, seq uint64) bool) {
	const compactAfter = 1 << 20
	file, written := openManifest(path), 0
	defer func() { _ = file.Close() }()
	batches := map[string][]byte{}
	for msg := range changes {
		var lines []byte
		if subject, stored := strings.CutPrefix(msg.Subject, storedSubject); stored {
			seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
			stream, place := msg.Header.Get(jetstream.StreamHeader), msg.Header.Get(server.JSBatchSeq)
			if place == "" || place == "1" {
				batches[stream] = nil
			}
			batches[stream] = appendLine(batches[stream], groupOf(subject), extent{seq, 1})
			if place == "" || msg.Header.Get(server.JSBatchCommit) != "" && onDisk(stream, seq) {
				lines = batches[stream]
			}
		} else if name := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]; inManifest(name) {
			var purge jetstream.StreamPurgeRequest
			delete(batches, name)
			if json.Unmarshal(msg.Data, &purge) == nil && groupOf(purge.Subject) != "" {
				name = groupOf(purge.Subject)
			}
			lines = appendLine(nil, name, extent{})
		}
		if len(lines) == 0 {
			continue
		}
		if _, err := file.Write(lines); err != nil {
			_ = file.Truncate(0) // See write.
		}
		if written++; written%compactAfter == 0 {
			_ = file.Close()
			m, _ := readManifest(path)
			m.write(path)
			file = openManifest(path)
		}
	}
}
