// Package record keeps the providerID on disk: written once, whole or not at all.
package record

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"nodegate/internal/providerid/provider"
)

const formatVersion = 1

// Record is a providerID, and whose it is.
type Record struct {
	ProviderID string `json:"providerID"`
	// Source is a provider's name, "kubelet" for an ID that the operator gave it, or "node" for an existing Node's.
	Source   string           `json:"source"`
	NodeName string           `json:"nodeName"`
	Machine  provider.Machine `json:"machine"`
	// Join is the join that the ID was recorded for; empty if it was learnt afterwards.
	Join string `json:"join"`
}

type stored struct {
	Version int `json:"version"`
	Record
	Checksum string `json:"checksum"`
}

func (r Record) checksum() string {
	fields := fmt.Sprintf("%q", []string{r.ProviderID, r.Source, r.NodeName, r.Machine.ID, r.Machine.DMI, r.Join})
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(fields)))
}

// Store is the record of one host.
type Store struct {
	Dir string
	FS  FS
}

func (s Store) current() string  { return filepath.Join(s.Dir, "provider-id.json") }
func (s Store) previous() string { return filepath.Join(s.Dir, "provider-id.previous.json") }

// Load returns the zero Record if there is none.
func (s Store) Load() (Record, error) { return s.read(s.current()) }

// Previous is the record that was last retired, if it can be read.
func (s Store) Previous() Record {
	r, _ := s.read(s.previous())
	return r
}

func (s Store) read(path string) (Record, error) {
	content, err := s.FS.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, nil
	}
	if err != nil {
		return Record{}, err
	}
	var file stored
	err = json.Unmarshal(content, &file) // this fills in the version even where other fields have changed their type
	switch {
	case file.Version > formatVersion:
		return Record{}, fmt.Errorf("%s has format %d, from a later nodegate", path, file.Version)
	case err != nil || file.Version != formatVersion || file.Checksum != file.checksum():
		return Record{}, fmt.Errorf("%s is damaged", path)
	}
	return file.Record, nil
}

// Commit makes r durable, unless this host already has a record for this join. It returns the record that is stored.
// A record of another join, machine or name is retired.
func (s Store) Commit(r Record) (Record, error) {
	if err := provider.Plausible(r.ProviderID); err != nil {
		return Record{}, err
	}
	unlock, err := s.FS.Lock(filepath.Join(s.Dir, "provider-id.lock"))
	if err != nil {
		return Record{}, err
	}
	defer unlock()

	existing, err := s.Load()
	if err != nil {
		return Record{}, err
	}
	if !existing.For(r.NodeName, r.Machine) || existing.Join != r.Join {
		if err := s.replace(r); err != nil {
			return Record{}, err
		}
		existing = r
	}
	// Even an old record is synced: the process that linked it may have died before this step.
	// The parent is, too, in case the directory itself is new.
	if err := errors.Join(s.FS.SyncDir(s.Dir), s.FS.SyncDir(filepath.Dir(s.Dir))); err != nil {
		return Record{}, err
	}
	return existing, nil
}

func (s Store) replace(r Record) error {
	content, err := json.MarshalIndent(stored{Version: formatVersion, Record: r, Checksum: r.checksum()}, "", "  ")
	if err != nil {
		return err
	}
	// A crash can leave this name linked to the record, so it is removed, never truncated.
	temporary := s.current() + ".tmp"
	if err := ignoreMissing(s.FS.Remove(temporary)); err != nil {
		return err
	}
	defer func() { _ = s.FS.Remove(temporary) }()
	if err := s.FS.Create(temporary, append(content, '\n')); err != nil {
		return err
	}
	if err := s.FS.SyncFile(temporary); err != nil {
		return err
	}
	if err := s.Retire(); err != nil {
		return err
	}
	return s.FS.Link(temporary, s.current())
}

// Retire sets the record aside, as after a reset. It is kept so that a clone can recognise its original's ID.
func (s Store) Retire() error {
	// On a read-only disk a rename fails even when there is nothing to rename.
	if _, err := s.FS.ReadFile(s.current()); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return ignoreMissing(s.FS.Rename(s.current(), s.previous()))
}

// For reports whether the record exists, and was made for this host.
func (r Record) For(nodeName string, machine provider.Machine) bool {
	return r.ProviderID != "" && r.NodeName == nodeName && !r.Machine.Differs(machine)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
