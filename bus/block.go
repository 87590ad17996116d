package bus

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"time"

	"github.com/minio/highwayhash"
)

// The server keeps a stream in numbered block files, and exports no reader for them. A
// block is a row of these records, with little-endian numbers:
//
//	length(4) sequence(8) time(8) subjectLength(2) subject [headerLength(4) header] data checksum(8)
const (
	recordHead   = 22
	checksumSize = 8
	maxSubject   = 4096

	hasHeaderBit = 1 << 31 // of the length
	erasedBit    = 1 << 63 // of the sequence: the record only takes up its number
	deletionBit  = 1 << 62 // of the sequence: the record deletes the earlier one with that number
)

// A blockRecord is one record of a block file.
type blockRecord struct {
	seq, flags uint64
	subject    []byte
	raw        []byte
}

// newChecksum returns the server's checksum for the given key.
func newChecksum(key string) hash.Hash {
	sum := sha256.Sum256([]byte(key))
	h, _ := highwayhash.New64(sum[:]) // The key has the right length.
	return h
}

func blockChecksum(stream string, number int) hash.Hash {
	return newChecksum(fmt.Sprintf("%s-%d", stream, number))
}

// parseBlock returns the whole records of a block, the bad bytes between them, and the
// bad bytes after the last.
func parseBlock(checksum hash.Hash, data []byte) (records []blockRecord, bad, tail []byte) {
	end := 0
	for at := 0; at < len(data); {
		rec, whole := parseRecord(checksum, data[at:])
		if !whole {
			at++
			continue
		}
		records, bad = append(records, rec), append(bad, data[end:at]...)
		at += len(rec.raw)
		end = at
	}
	return records, bad, data[end:]
}

func parseRecord(checksum hash.Hash, data []byte) (rec blockRecord, whole bool) {
	if cutShort(data) {
		return rec, false
	}
	length := binary.LittleEndian.Uint32(data)
	end, subjectLength := int(length&^hasHeaderBit)-checksumSize, int(binary.LittleEndian.Uint16(data[20:]))
	if subjectLength > maxSubject || recordHead+subjectLength > end {
		return rec, false
	}
	subject, body := data[recordHead:][:subjectLength], data[recordHead+subjectLength:end]
	if length&hasHeaderBit != 0 { // The checksum leaves out the header's length.
		if len(body) < 4 {
			return rec, false
		}
		header := uint64(binary.LittleEndian.Uint32(body))
		if body = body[4:]; header != uint64(bytes.Index(body, []byte("\r\n\r\n"))+4) {
			return rec, false
		}
	}
	checksum.Reset()
	checksum.Write(data[4:20])
	checksum.Write(subject)
	checksum.Write(body)
	seq, raw := binary.LittleEndian.Uint64(data[4:]), data[:end+checksumSize]
	rec = blockRecord{seq: seq &^ (erasedBit | deletionBit), flags: seq & (erasedBit | deletionBit), subject: subject, raw: raw}
	return rec, bytes.Equal(checksum.Sum(nil), raw[end:])
}

// cutShort reports whether data ends before the record that it begins with.
func cutShort(data []byte) bool {
	return len(data) < recordHead || int(binary.LittleEndian.Uint32(data)&^hasHeaderBit) > len(data)
}

func appendRecord(block []byte, checksum hash.Hash, seq uint64, subject, data string) []byte {
	rec := binary.LittleEndian.AppendUint32(nil, uint32(recordHead+len(subject)+len(data)+checksumSize))
	rec = binary.LittleEndian.AppendUint64(rec, seq)
	rec = binary.LittleEndian.AppendUint64(rec, uint64(time.Now().UnixNano()))
	rec = append(binary.LittleEndian.AppendUint16(rec, uint16(len(subject))), subject+data...)
	checksum.Reset()
	checksum.Write(rec[4:20])
	checksum.Write(rec[recordHead:])
	return append(block, checksum.Sum(rec)...)
}
