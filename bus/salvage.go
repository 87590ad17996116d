package bus

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// LostPrefix begins a message that stands in for what a thread or a key has lost. The
// rest of the message says what that was.
const LostPrefix = "lost: "

var groupPattern = regexp.MustCompile(`[a-z0-9][a-z0-9_-]*\.((log|content)\.[0-7][0-9A-Z]{25}|key\.[0-9a-f]{64})`)

// A salvage checks a data folder before the server starts on it. The server would cut a
// block off at its first bad record, and says nothing of a block that is short or gone.
type salvage struct {
	folder  *folder
	found   manifest
	checked checked
	streams map[string]*streamFiles
	bad     []badFile
}

type streamFiles struct {
	lastBlock int
	lastSeq   uint64
}

// A badFile is a block with bytes that are no record, or settings that fail their checksum.
type badFile struct {
	stream, name string
	whole, bad   []byte
	atEnd        bool // the bad bytes are the last of their stream
}

// salvageFolder leaves a folder with only whole records, and a message with LostPrefix
// on each subject that has lost any. The manifest then says what the folder holds.
func salvageFolder(f *folder, crashed bool) error {
	s := &salvage{folder: f, found: manifest{}, checked: checked{}, streams: map[string]*streamFiles{}}
	streams, err := storedStreams(f)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		if err := s.scan(stream); err != nil {
			return err
		}
	}
	expected, deleted := readManifest(f.path(manifestFile))
	lost := map[string]bool{}
	for group, e := range expected {
		if found := s.found[group]; found.last < e.last || found.count < e.count {
			lost[group] = true
			files := s.files(streamOf(group))
			files.lastSeq = max(files.lastSeq, e.last)
		}
	}
	// A write that a crash tore was never acknowledged, so it is no damage.
	damaged := slices.DeleteFunc(slices.Clone(s.bad), func(b badFile) bool {
		return crashed && unsynced(b.stream) || b.atEnd && len(lost) == 0 && (expected != nil || cutShort(b.bad) || !inManifest(b.stream))
	})
	for _, b := range damaged {
		for _, group := range groupPattern.FindAllString(string(b.bad), -1) {
			if inManifest(b.stream) && (expected == nil || s.found[group].count > 0 && !strings.Contains(group, ".key.")) {
				lost[group] = true
			}
		}
	}
	changed := len(lost)+len(s.bad) > 0
	if changed || crashed {
		removeSummaries(f)
	}
	if len(lost)+len(damaged) > 0 {
		err = s.record(damaged, slices.Sorted(maps.Keys(lost)))
	}
	for stream := range s.streams {
		// After a crash the index may list a thread that was deleted.
		if removeTornConsumers(s.path(stream)); strings.HasSuffix(stream, "_INDEX") && (changed || crashed && deleted) {
			err = errors.Join(err, os.RemoveAll(s.path(stream)))
		}
	}
	for _, b := range s.bad {
		if err == nil && !strings.HasSuffix(b.stream, "_INDEX") {
			err = s.replace(b)
		}
	}
	if err != nil {
		return err
	}
	if s.checked[manifestFile] = headOf(s.found.write(f.path(manifestFile))); !changed {
		s.checked.write(f)
	}
	return nil
}

func storedStreams(f *folder) (names []string, _ error) {
	entries, err := os.ReadDir(f.path(streamsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' { // The server renames what it is deleting.
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (s *salvage) path(stream string, names ...string) string {
	return filepath.Join(s.folder.path(streamsDir), stream, filepath.Join(names...))
}

func (s *salvage) files(stream string) *streamFiles {
	s.streams[stream] = cmp.Or(s.streams[stream], new(streamFiles))
	return s.streams[stream]
}

func blockName(number int) string { return filepath.Join("msgs", strconv.Itoa(number)+".blk") }

// blockNumbers returns the numbers of the blocks in a stream's folder, newest first.
func blockNumbers(dir string) (numbers []int) {
	entries, _ := os.ReadDir(filepath.Join(dir, "msgs")) // If it is gone, the manifest shows the loss.
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.SortFunc(numbers, func(a, b int) int { return b - a })
	return numbers
}

// scan reads a stream from its end, so that it meets each deletion before the record
// that is deleted.
func (s *salvage) scan(stream string) error {
	if err := s.scanSettings(stream); err != nil {
		return err
	}
	files, deleted, atEnd := s.files(stream), map[uint64]bool{}, true
	for _, number := range blockNumbers(s.path(stream)) {
		data, err := os.ReadFile(s.path(stream, blockName(number)))
		if err != nil {
			return err
		}
		files.lastBlock, s.checked[blockFile(stream, number)] = max(files.lastBlock, number), headOf(data)
		records, bad, tail := parseBlock(blockChecksum(stream, number), data)
		for _, rec := range slices.Backward(records) {
			files.lastSeq = max(files.lastSeq, rec.seq)
			if group := groupOf(string(rec.subject)); rec.flags != 0 {
				deleted[rec.seq] = true
			} else if group != "" && !deleted[rec.seq] {
				s.found.add(group, extent{rec.seq, 1})
			}
		}
		if len(bad)+len(tail) > 0 {
			b := badFile{stream: stream, name: blockName(number), bad: append(bad, tail...), atEnd: atEnd && len(bad) == 0}
			for _, rec := range records {
				b.whole = append(b.whole, rec.raw...)
			}
			s.bad = append(s.bad, b)
		}
		atEnd = atEnd && len(data) == 0
	}
	return nil
}

func (s *salvage) scanSettings(stream string) error {
	data, err := os.ReadFile(s.path(stream, settingsFile))
	if errors.Is(err, fs.ErrNotExist) { // Open creates the stream again, over its blocks.
		return nil
	} else if err != nil {
		return err
	}
	sum, _ := os.ReadFile(s.path(stream, "meta.sum"))
	checksum := newChecksum(stream)
	checksum.Write(data)
	var config jetstream.StreamConfig
	if hex.EncodeToString(checksum.Sum(nil)) != string(sum) {
		s.bad = append(s.bad, badFile{stream: stream, name: settingsFile})
	} else if json.Unmarshal(data, &config) == nil {
		return checkNotNewer(config)
	}
	return nil
}

// record keeps a copy of each damaged file, adds to the folder's report, and marks the
// subjects that have lost messages.
func (s *salvage) record(damaged []badFile, lost []string) error {
	report := readReport(s.folder)
	for _, b := range damaged {
		kept := filepath.Join(s.folder.path(damagedDir), time.Now().UTC().Format("20060102-150405.000"), b.stream, b.name)
		data, err := os.ReadFile(s.path(b.stream, b.name))
		if err == nil {
			err = writeFile(kept, data, true)
		}
		if err != nil {
			return fmt.Errorf("%s is damaged, and no copy of it can be kept: %w", s.path(b.stream, b.name), err)
		}
		report = append(report, fmt.Sprintf("a file of stream %s is damaged, and is kept as %s", b.stream, kept))
	}
	blocks := map[string][]byte{}
	for _, group := range lost {
		prefix, kind, name := splitGroup(group)
		subject, what := prefix.Log(name), map[string]string{"log": "records of its log", "content": "stored content"}[kind]
		if kind == "key" {
			subject, report = group, append(report, "a key is lost")
		} else {
			report = append(report, fmt.Sprintf("thread %s has lost %s", name, what))
		}
		stream := streamOf(subject)
		files := s.files(stream)
		files.lastSeq++
		blocks[stream] = appendRecord(blocks[stream], blockChecksum(stream, files.lastBlock+1), files.lastSeq, subject, LostPrefix+what)
		s.found.add(subject, extent{files.lastSeq, 1})
	}
	err := writeFile(s.folder.path(reportFile), []byte(strings.Join(slices.Compact(report), "\n")+"\n"), true)
	for stream, block := range blocks {
		err = errors.Join(err, writeFile(s.path(stream, blockName(s.streams[stream].lastBlock+1)), block, true))
	}
	return err
}

// replace leaves only what is whole of a file.
func (s *salvage) replace(b badFile) error {
	switch path := s.path(b.stream, b.name); {
	case len(b.whole) == 0:
		return os.Remove(path)
	case b.atEnd: // This needs no room.
		return os.Truncate(path, int64(len(b.whole)))
	default:
		return writeFile(path, b.whole, true)
	}
}

// removeSummaries makes the server read its blocks, and not its own summaries of them.
func removeSummaries(f *folder) {
	entries, _ := os.ReadDir(f.path(streamsDir))
	for _, entry := range entries {
		_ = os.Remove(filepath.Join(f.path(streamsDir), entry.Name(), "msgs", "index.db")) // It need not be there.
	}
}

// shrinkQueues gives back the room that delivered messages take in each queue's newest
// block, which the server never compacts. The server must be stopped.
func shrinkQueues(f *folder) {
	entries, _ := os.ReadDir(f.path(streamsDir))
	for _, entry := range entries {
		dir := filepath.Join(f.path(streamsDir), entry.Name())
		numbers := blockNumbers(dir)
		if !strings.HasSuffix(dir, "_QUEUE") || len(numbers) == 0 {
			continue
		}
		path, checksum := filepath.Join(dir, blockName(numbers[0])), blockChecksum(entry.Name(), numbers[0])
		data, err := os.ReadFile(path)
		records, bad, _ := parseBlock(checksum, data)
		deleted := map[uint64]bool{}
		for _, rec := range records {
			deleted[rec.seq] = rec.flags != 0
		}
		var block []byte
		for _, rec := range records {
			if rec.flags == 0 && deleted[rec.seq] {
				block = appendRecord(block, checksum, rec.seq|erasedBit, "", "")
			} else {
				block = append(block, rec.raw...)
			}
		}
		if err == nil && len(bad) == 0 {
			_ = writeFile(path, block, true) // If even that has no room, the block stays as it is.
		}
	}
}
