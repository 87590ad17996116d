package bus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// checked has each block and the manifest, by name in the folder, as they were when a
// host last found no fault. Until something is deleted those files only grow, so the next
// host compares one checksum for the head of each, and parses only the rest.
type checked map[string]head

// A head stands for the first bytes of a file.
type head struct {
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc"`
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errChanged = errors.New("the file has not merely grown")
)

func headOf(data []byte) (h head) {
	_, _ = h.Write(data)
	return h
}

// Write makes the head longer.
func (h *head) Write(data []byte) (int, error) {
	h.Size, h.CRC = h.Size+int64(len(data)), crc32.Update(h.CRC, castagnoli, data)
	return len(data), nil
}

// rest returns what follows h in a file, and the head that is all of the file.
func (h head) rest(path string) (rest []byte, all head, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, all, err
	}
	defer func() { _ = file.Close() }()
	if _, err := io.CopyN(&all, file, h.Size); err != nil || all != h {
		return nil, all, errChanged
	}
	var buf bytes.Buffer
	_, err = buf.ReadFrom(io.TeeReader(file, &all))
	return buf.Bytes(), all, err
}

func blockFile(stream string, number int) string {
	return fmt.Sprintf("%s/%s/msgs/%d.blk", streamsDir, stream, number)
}

func (c checked) write(f *folder) {
	data, _ := json.Marshal(c)                      // It holds only numbers.
	_ = writeFile(f.path(checkedFile), data, false) // An older one is still true.
}

// recheckFolder reports whether the folder is sound, if that can be told without a salvage: the
// log and the content have only grown since the last check, and by just what the manifest has.
func recheckFolder(f *folder) bool {
	var before checked
	data, _ := os.ReadFile(f.path(checkedFile))
	streams, err := storedStreams(f)
	if err != nil || json.Unmarshal(data, &before) != nil {
		return false
	}
	lines, all, err := before[manifestFile].rest(f.path(manifestFile))
	expected, deleted := parseManifest(lines)
	if err != nil || deleted || len(lines) > 0 && !bytes.HasSuffix(lines, []byte("\n")) {
		return false
	}
	r := &recheck{salvage: salvage{folder: f, found: manifest{}, checked: checked{manifestFile: all}}, before: before}
	var blocks errgroup.Group
	blocks.SetLimit(runtime.GOMAXPROCS(0))
	for _, stream := range streams {
		removeTornConsumers(r.path(stream)) // A power cut can also lose the file that tells of a crash.
		err = errors.Join(err, r.scanSettings(stream))
		for _, number := range blockNumbers(r.path(stream)) {
			blocks.Go(func() error { return r.block(stream, number) })
		}
	}
	if errors.Join(err, blocks.Wait()) != nil || len(r.bad) > 0 || !maps.Equal(r.found, expected) {
		return false
	}
	for name := range before {
		stream, _, _ := strings.Cut(strings.TrimPrefix(name, streamsDir+"/"), "/")
		if _, there := r.checked[name]; !there && inManifest(stream) {
			return false
		}
	}
	r.checked.write(f)
	return true
}

// A recheck finds only the records that are new.
type recheck struct {
	salvage
	before checked
	mu     sync.Mutex
}

func (r *recheck) block(stream string, number int) error {
	name := blockFile(stream, number)
	data, all, err := r.before[name].rest(r.folder.path(name))
	if errors.Is(err, errChanged) && !inManifest(stream) { // The server compacts such streams all the time.
		data, all, err = head{}.rest(r.folder.path(name))
	}
	if err != nil {
		return err
	}
	records, bad, tail := parseBlock(blockChecksum(stream, number), data)
	if len(bad)+len(tail) > 0 {
		return errChanged
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checked[name] = all
	for _, rec := range records {
		if rec.flags != 0 && inManifest(stream) {
			return errChanged
		} else if inManifest(stream) {
			r.found.add(groupOf(string(rec.subject)), extent{rec.seq, 1})
		}
	}
	return nil
}
