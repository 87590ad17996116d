package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/rondo/rondo/internal/disk"
)

// A Setup is how this machine runs a thread: from which file, in which folder, with
// which agent. None of it is read from the bus, since whoever can write there could
// then run commands here.
type Setup struct {
	// File and Dir are absolute. A script has no File.
	File  string `json:"file,omitempty"`
	Dir   string `json:"dir"`
	Agent string `json:"agent,omitempty"`
	// NoAgentCalls says that the script is not seen to call agent(), and so needs no Agent.
	NoAgentCalls bool `json:"noAgentCalls,omitempty"`
	// Calls has the absolute paths of the workflow files that a script calls.
	Calls []string `json:"calls,omitempty"`
	// Fallback has the agents that answer when Agent cannot.
	Fallback []string `json:"fallback,omitempty"`
	// Access is read, write or full, or empty if the user gave none.
	Access string            `json:"access,omitempty"`
	Models map[string]string `json:"models,omitempty"`
}

// over returns s, with what it lacks taken from base.
func (s Setup) over(base Setup) Setup {
	models := map[string]string{}
	maps.Copy(models, base.Models)
	maps.Copy(models, s.Models)
	if s.Agent != "" {
		base.Agent, base.Fallback = s.Agent, s.Fallback
	}
	base.Access, base.Models = cmp.Or(s.Access, base.Access), models
	return base
}

// Setups is the folder in which this machine keeps each thread's Setup.
type Setups string

// SetupsIn returns the Setups of a data folder.
func SetupsIn(dataDir string) Setups { return Setups(filepath.Join(dataDir, "setups")) }

func (m Setups) path(thread string) string { return filepath.Join(string(m), thread+".json") }

// Save remembers a thread's setup.
func (m Setups) Save(thread string, s Setup) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = os.MkdirAll(string(m), 0o700)
	}
	if err == nil {
		err = disk.Replace(m.path(thread), string(data), true)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the data folder: %w", err)
	}
	return nil
}

// Load returns the setup of the first of the threads that has one, or the zero Setup.
func (m Setups) Load(threads ...string) (Setup, error) {
	var s Setup
	for _, thread := range threads {
		data, err := os.ReadFile(m.path(thread))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = json.Unmarshal(data, &s)
		}
		if err != nil {
			return s, fmt.Errorf("cannot read %s: %w; remove it, and name the workflow with --with FILE", m.path(thread), err)
		}
		break
	}
	return s, nil
}

// Forget drops what is remembered of a thread.
func (m Setups) Forget(thread string) { _ = os.Remove(m.path(thread)) }
