package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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

// readFile is the zero value if the file is absent or cannot be used.
func readFile[T any](path string) T {
	content, _ := hostfs.Read(path)
	value, _ := decode[T](content)
	return value
}

func writeFile[T any](path string, value T) error {
	content, err := encode(value)
	if err != nil {
		return err
	}
	return hostfs.Replace(path, content, 0o644)
}

// document is a versioned JSON file that several processes share. While it cannot be written, the value in memory stands.
// A damaged file counts as empty, so the damage cannot cause a hold.
type document[T any] struct {
	path string
	// overflow is in the run directory. It exists only while path cannot be written, or holds a file of a later
	// format. While it exists, it has the value.
	overflow string

	value  T
	onDisk []byte
	// unsaved says that the value is not where a reboot would keep it, and overflowed that it is in the overflow file.
	unsaved, overflowed bool
	// seen is the content that path last had, and version is the format of that content.
	seen    []byte
	version int
}

func newDocument[T any](name, dir, runDir string) document[T] {
	return document[T]{path: filepath.Join(dir, name+".json"), overflow: filepath.Join(runDir, name+".json")}
}

// load reports whether another process has changed the value.
func (d *document[T]) load() (changed bool) {
	content, err := hostfs.Read(d.path)
	if !bytes.Equal(content, d.seen) {
		_, d.version = decode[T](content)
		d.seen = content
	}
	overflow, overflowErr := hostfs.Read(d.overflow)
	if d.overflowed = overflowErr == nil; d.overflowed {
		content, err, d.unsaved = overflow, nil, true
	}
	if unreadable(err) || bytes.Equal(content, d.onDisk) {
		return false
	}
	d.value, _ = decode[T](content)
	d.onDisk = content
	return true
}

func unreadable(err error) bool { return err != nil && !errors.Is(err, fs.ErrNotExist) }

// save has to follow a load under the same lock.
func (d *document[T]) save(value T) error {
	d.value = value
	content, err := encode(value)
	if err != nil || (bytes.Equal(content, d.onDisk) && !d.unsaved) {
		return err
	}
	if d.version <= formatVersion {
		if err = hostfs.Replace(d.path, content, 0o644); err == nil {
			_ = os.Remove(d.overflow) // it seldom exists
			d.onDisk, d.unsaved, d.overflowed = content, false, false
			return nil
		}
	}
	d.unsaved = true
	if d.overflowed && bytes.Equal(content, d.onDisk) {
		return err
	}
	overflowErr := hostfs.Replace(d.overflow, content, 0o644)
	if d.overflowed = overflowErr == nil; d.overflowed {
		d.onDisk = content
	}
	return cmp.Or(err, overflowErr)
}

// check says what is amiss with the file, after an update that ended with err.
func (d *document[T]) check(err error) check.Check {
	switch {
	case err != nil:
		return check.Warn(check.StateUnavailable, "%v", err)
	case d.version > formatVersion:
		return check.Warn(check.StateFormatNewer, "%s has format %d, from a later nodegate; it is kept, and %s is used in its place",
			d.path, d.version, d.overflow)
	}
	return check.Check{}
}
