package thread

import (
	"strings"

	"github.com/rondo/rondo/internal/text"
	"github.com/rondo/rondo/schemas"
)

// Tell adds a person's note, which every later dispatch is given. One whose key the thread
// has seen does nothing.
func (tx *Tx) Tell(note, key string) error {
	note, key = text.Valid(note), text.Valid(key)
	size := len(note)
	for _, earlier := range tx.notes {
		size += len(earlier)
	}
	switch {
	case tx.Absent():
		return Refuse("thread %s no longer exists", tx.ID)
	case tx.noteKeys[key]:
		return nil
	case len(key) > maxLine:
		return Refuse("a note's key is limited to %d bytes", maxLine)
	case strings.TrimSpace(note) == "":
		return Refuse("the note is empty; give the text that later roles should get")
	case tx.Status == schemas.Completed:
		return Refuse("thread %s has completed, so no role would get the note; to go on from it: rondo fork %[1]s --at ROUND", tx.ID)
	case tx.Copied && tx.Status == schemas.Running: // Any record but a copied one would set it going.
		return Refuse("thread %s is a copy that has not run here; resume it first", tx.ID)
	case size > schemas.MaxNotes:
		return Refuse("the notes of thread %s would be over the limit of %d KiB in all; put long text in a file, and name that in the note", tx.ID, schemas.MaxNotes>>10)
	}
	tx.emit(schemas.Event{Type: schemas.NoteAdded, Text: note, Key: key})
	return nil
}

// InheritNotes gives a fork these notes of its parent.
func (tx *Tx) InheritNotes(notes []*schemas.Event) {
	for _, note := range notes {
		tx.emit(*note)
	}
}

// passNotes gives tx, a change to the child of a step, the notes that it lacks.
func (s *State) passNotes(number int, tx *Tx) {
	for !tx.Copied && tx.callerNotes < len(s.notes) {
		tx.emit(schemas.Event{Type: schemas.NoteAdded, Step: number, Text: s.notes[tx.callerNotes]})
	}
}

func (s *State) applyNote(e *schemas.Event) {
	if s.notes = append(s.notes, e.Text); e.Step != 0 {
		s.callerNotes++
	}
	if e.Key != "" {
		put(&s.noteKeys, e.Key, true)
	}
}
