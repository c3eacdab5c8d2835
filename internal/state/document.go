package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"nodegate/internal/check"
	"nodegate/internal/hostfs"
)

const formatVersion = 1

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// decode returns the zero value for a file that is damaged, or of another format. The version is 0 if it cannot be told.
func decode[T any](content []byte) (value T, version int) {
	var file envelope[T]
	// Unmarshal fills in the version even where other fields have changed their type.
	if err := json.Unmarshal(content, &file); err != nil || file.Version != formatVersion {
		return value, file.Version
	}
	return file.Data, file.Version
}

func encode[T any](value T) ([]byte, error) {
	return json.Marshal(envelope[T]{Version: formatVersion, Data: value})
}

// document is a versioned JSON file that several processes share. While it cannot be written, the value in memory stands.
//
// A damaged file counts as empty, which holds nothing that would not be held anyway. A file that a later
// version has written is left as it is, and the fallback file is used in its place. If the later version's
// file is then deleted, the fallback's value carries on.
type document[T any] struct {
	path, fallback string
	value          T
	onDisk         []byte
	// unsaved says that the last save failed.
	unsaved bool
	// version is that of the file at path.
	version int
}

// load reports whether another process has changed the file.
func (d *document[T]) load() (changed bool) {
	content, err := hostfs.Read(d.path)
	if unreadable(err) || (err == nil && d.version <= formatVersion && bytes.Equal(content, d.onDisk)) {
		return false
	}
	var value T
	value, d.version = decode[T](content)
	if d.version > formatVersion || err != nil {
		content, err = hostfs.Read(d.fallback)
		if unreadable(err) || bytes.Equal(content, d.onDisk) {
			return false
		}
		value, _ = decode[T](content)
	}
	d.value, d.onDisk = value, content
	return true
}

func unreadable(err error) bool { return err != nil && !errors.Is(err, fs.ErrNotExist) }

// save has to follow a load under the same lock.
func (d *document[T]) save(value T) error {
	d.value, d.unsaved = value, false
	content, err := encode(value)
	if err != nil || bytes.Equal(content, d.onDisk) {
		return err
	}
	path := d.path
	if d.version > formatVersion {
		path = d.fallback
	}
	if err := hostfs.Replace(path, content, 0o644); err != nil {
		d.unsaved = true
		return err
	}
	if path == d.path {
		_ = os.Remove(d.fallback) // there is hardly ever one
	}
	d.onDisk = content
	return nil
}

// check says what is amiss with the file, after an update that ended with err.
func (d *document[T]) check(err error) check.Check {
	switch {
	case err != nil:
		return check.Warn(check.StateUnavailable, "%v", err)
	case d.version > formatVersion:
		return check.Warn(check.StateFormatNewer, "%s has format %d, from a later nodegate; it is kept, and %s is used in its place",
			d.path, d.version, d.fallback)
	}
	return check.Check{}
}
