package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rondo/rondo/schemas"
	"github.com/rondo/rondo/workflow"
)

// ErrContent is wrapped by the error for stored content that is missing or does
// not match its hash.
var ErrContent = errors.New("stored content is missing or damaged")

// Put moves a Blob that is too long for an envelope into the thread's content,
// and leaves only the reference. Content is named by its hash, so putting it
// again stores nothing.
func (s *Store) Put(ctx context.Context, id string, blob *schemas.Blob) error {
	if !blob.Stored() && len(blob.Text) <= schemas.MaxInline {
		return nil
	}
	return s.PutApart(ctx, id, blob)
}

// PutApart is Put for a Blob of any length. Bytes that are not UTF-8 need it, since
// workers in other languages could not read a record that held them.
func (s *Store) PutApart(ctx context.Context, id string, blob *schemas.Blob) error {
	if !blob.Stored() && blob.Text != "" {
		hash := blob.Hash()
		for chunk, rest := 0, blob.Text; rest != ""; chunk++ {
			n := min(len(rest), schemas.ChunkSize)
			if err := s.bus.Put(ctx, s.prefix.Content(id, hash, chunk), []byte(rest[:n])); err != nil {
				return err
			}
			rest = rest[n:]
		}
		blob.SHA256, blob.Size = hash, len(blob.Text)
	}
	if blob.Stored() && blob.Text != "" {
		blob.Text = ""
	}
	return nil
}

// Fetch returns the text of one of the thread's Blobs.
func (s *Store) Fetch(ctx context.Context, id string, blob schemas.Blob) (string, error) {
	if !blob.Stored() || blob.Text != "" {
		return blob.Text, nil
	}
	if err := schemas.CheckSize("the content", blob.Size); err != nil {
		return "", err
	}
	var text strings.Builder
	text.Grow(blob.Size)
	for chunk := 0; chunk*schemas.ChunkSize < blob.Size; chunk++ {
		msg, err := s.lastExpected(ctx, s.prefix.ContentStream(), s.prefix.Content(id, blob.SHA256, chunk))
		if err != nil {
			return "", err
		}
		if msg == nil {
			return "", fmt.Errorf("thread %s: %w: part %d of the text of %d bytes with the SHA-256 %s is missing%s", id, ErrContent, chunk+1, blob.Size, blob.SHA256, seeDoctor)
		}
		text.Write(msg.Data)
	}
	if schemas.Inline(text.String()).Hash() != blob.SHA256 {
		return "", fmt.Errorf("thread %s: %w: the text with the SHA-256 %s has changed%s", id, ErrContent, blob.SHA256, seeDoctor)
	}
	return text.String(), nil
}

// Fill fetches the text of each Blob into it.
func (s *Store) Fill(ctx context.Context, id string, blobs ...*schemas.Blob) error {
	for _, blob := range blobs {
		if blob.Stored() {
			text, err := s.Fetch(ctx, id, *blob)
			if err != nil {
				return err
			}
			blob.Text = text
		}
	}
	return nil
}

func blobsOf(rec *schemas.Record) (blobs []*schemas.Blob) {
	for i := range rec.Events {
		blobs = append(blobs, rec.Events[i].Blobs()...)
	}
	return blobs
}

// Message returns a message of the thread as a role sees it.
func (s *Store) Message(ctx context.Context, id string, m *schemas.Message) (workflow.Message, error) {
	content, meta := m.Content, m.Meta
	err := s.Fill(ctx, id, &content, &meta)
	return workflow.Message{Role: m.Role, Content: content.Text, Meta: json.RawMessage(cmp.Or(meta.Text, "{}")), Timestamp: m.Timestamp, Failure: m.Failure}, err
}

// Claim binds a workflow's idempotency key to the thread id, unless it is bound
// already, and returns the thread that it is bound to.
func (s *Store) Claim(ctx context.Context, workflow, key, id string) (string, error) {
	subject := s.keySubject(workflow, key)
	for {
		msg, err := s.bus.Last(ctx, s.prefix.ContentStream(), subject)
		switch {
		case err != nil:
			return "", err
		case msg == nil:
			if err := s.bus.Put(ctx, subject, []byte(id)); err != nil {
				return "", err
			}
		case !ValidID(string(msg.Data)):
			return "", fmt.Errorf("the key %.60q was used before, but the record of its thread is lost%s", key, seeDoctor)
		case string(msg.Data) == id:
			return id, nil
		default: // The index notices if the log has lost that thread, which must not start again.
			return string(msg.Data), s.withIndex(ctx, func(*indexView) error { return nil })
		}
	}
}

func (s *Store) keySubject(workflow, key string) string {
	return s.prefix.Subject("key", schemas.Inline(schemas.Escape(workflow)+"."+key).Hash())
}
