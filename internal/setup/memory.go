package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Memory is the folder in which this machine keeps each thread's Setup.
type Memory string

// MemoryIn returns the Memory of a data folder.
func MemoryIn(dataDir string) Memory { return Memory(filepath.Join(dataDir, "setups")) }

func (m Memory) path(thread string) string { return filepath.Join(string(m), thread+".json") }

// Save remembers a thread's setup.
func (m Memory) Save(thread string, s Setup) error {
	data, err := json.Marshal(s)
	if err == nil {
		err = os.MkdirAll(string(m), 0o700)
	}
	if err == nil {
		err = replace(m.path(thread), data)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the data folder: %w", err)
	}
	return nil
}

func replace(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Load returns the setup of the first of the threads that has one, or the zero Setup.
func (m Memory) Load(threads ...string) (Setup, error) {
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
func (m Memory) Forget(thread string) { _ = os.Remove(m.path(thread)) }
