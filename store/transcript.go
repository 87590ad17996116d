package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rondo/rondo/bus"
	"github.com/rondo/rondo/schemas"
)

// PutTranscript stores whole lines of a transcript as one part.
func (s *Store) PutTranscript(ctx context.Context, id string, lines []byte) (schemas.Blob, error) {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(lines) // A Builder takes all.
	_ = w.Close()
	part := schemas.Inline(packed.String())
	err := s.PutApart(ctx, id, &part)
	return part, err
}

// ListTranscript notes that part is the nth of a running dispatch's transcript, counting
// from 0. So it can be found if the worker dies before a result names it.
func (s *Store) ListTranscript(ctx context.Context, id string, dispatch, n int, part schemas.Blob) error {
	data, err := json.Marshal(part)
	if err != nil {
		return err
	}
	return s.bus.Put(ctx, s.transcriptList(id, dispatch, strconv.Itoa(n)), data)
}

// ListedTranscript returns the parts that ListTranscript was given.
func (s *Store) ListedTranscript(ctx context.Context, id string, dispatch int) (parts []schemas.Blob, err error) {
	err = s.bus.Scan(ctx, s.prefix.ContentStream(), s.transcriptList(id, dispatch, "*"), 0, func(msg bus.Stored) error {
		var part schemas.Blob
		if json.Unmarshal(msg.Data, &part) == nil {
			parts = append(parts, part)
		}
		return nil
	})
	return parts, err
}

// HasTranscript reports whether ListTranscript was given a part of a dispatch's transcript.
func (s *Store) HasTranscript(ctx context.Context, id string, dispatch int) (bool, error) {
	msg, err := s.bus.Last(ctx, s.prefix.ContentStream(), s.transcriptList(id, dispatch, "0"))
	return msg != nil, err
}

func (s *Store) transcriptList(id string, dispatch int, n string) string {
	return s.prefix.Subject("content", id, "transcript-"+strconv.Itoa(dispatch), n)
}

// Transcript returns the entries in one part of a transcript.
func (s *Store) Transcript(ctx context.Context, id string, part schemas.Blob) ([]schemas.Entry, error) {
	data, err := s.Fetch(ctx, id, part)
	if err != nil {
		return nil, err
	}
	var lines io.Reader = bytes.NewBufferString(data)
	if part.Stored() {
		lines, err = gzip.NewReader(lines)
	}
	var entries []schemas.Entry
	for decoder := json.NewDecoder(io.LimitReader(lines, schemas.MaxTranscript)); err == nil && decoder.More(); {
		entries = append(entries, schemas.Entry{})
		err = decoder.Decode(&entries[len(entries)-1])
	}
	if err != nil {
		return nil, fmt.Errorf("thread %s: %w: a part of a transcript cannot be read: %w", id, ErrContent, err)
	}
	return entries, nil
}
