package decide

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rondo/rondo/schemas"
)

// A Bundle has the text of a workflow and of all that it names, with their secrets.
type Bundle struct {
	Source schemas.Source   `json:"source"`
	Pins   []schemas.Pinned `json:"pins,omitempty"`
	// Scripts are those that its scripts call, by reference.
	Scripts map[string]schemas.Source `json:"scripts,omitempty"`
}

// Bundle returns w in a form that can be stored, and started on any machine.
func (w Workflow) Bundle() Bundle {
	w = w.SeenFrom("")
	b := Bundle{Source: w.Pin().Source, Pins: w.Pins(), Scripts: w.calledScripts(nil)}
	b.Source.Text = schemas.Inline(w.whole())
	for i, pin := range b.Pins {
		b.Pins[i].Start.Source.Text = schemas.Inline(w.children[pin.Key].whole())
	}
	return b
}

// whole returns the text of w with its secrets.
func (w Workflow) whole() string {
	if w.File != nil {
		return w.File.Source
	}
	return w.Source
}

// Workflow checks the bundle's text. What it returns reads no file.
func (b Bundle) Workflow() (Workflow, error) {
	w, err := b.among(b.Pins)
	for _, pin := range b.Pins { // No text says which files its scripts were found to call.
		if _, known := w.children[pin.Key]; !known && err == nil {
			w.children[pin.Key], err = Bundle{Source: pin.Start.Source, Scripts: b.Scripts}.among(b.Pins)
		}
	}
	return w, err
}

// among returns the workflow of a bundle's Source, whose children are among pins.
func (b Bundle) among(pins []schemas.Pinned) (Workflow, error) {
	w, err := FromPins(b.Source, pins)
	w.bundle = &b
	return w, err
}

// calledScripts returns, by reference, the scripts that w and its descendants are seen to
// call in a thread with that start. Nil stands for one in this process's folder.
func (w Workflow) calledScripts(start *schemas.Start) map[string]schemas.Source {
	if w.bundle != nil {
		return w.bundle.Scripts
	}
	called := map[string]schemas.Source{}
	for _, caller := range append(w.Descendants(), w) {
		if caller.script == nil {
			continue
		} else if start == nil {
			start = &schemas.Start{SavedOnly: w.SavedOnly}
			start.Cwd, _ = os.Getwd() // A folder that is gone has no scripts.
		}
		maps.Copy(called, caller.script.Includes(start))
	}
	return called
}

// Version returns a hash of the text of w and of all that it names, wherever those files
// are. A Go workflow has none.
func (w Workflow) Version() string {
	if w.bundle != nil {
		return w.bundle.Source.Version
	} else if w.Kind() == schemas.KindGo {
		return ""
	}
	// Each text goes with its file's name, since two that swap their texts make another workflow.
	named := func(path, text string) string {
		return schemas.Inline(text).Hash() + path[strings.LastIndexAny(path, `/\`)+1:]
	}
	var others []string
	for _, child := range w.children {
		others = append(others, named(child.Path, child.whole()))
	}
	for _, called := range w.calledScripts(nil) {
		others = append(others, named(called.Path, called.Text.Text))
	}
	slices.Sort(others)
	return schemas.Inline(w.whole() + "\x00" + strings.Join(others, "\x00")).Hash()[:12]
}

// Description says what w is for, if its text does.
func (w Workflow) Description() string {
	if w.File != nil {
		return w.File.Description
	} else if w.script != nil {
		return w.script.Description
	}
	return ""
}
