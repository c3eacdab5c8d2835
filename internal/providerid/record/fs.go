package record

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"nodegate/internal/hostfs"
)

// FS is each step that the store takes, so that tests can fail it or crash after it.
type FS interface {
	Lock(path string) (unlock func(), err error)
	ReadFile(path string) ([]byte, error)
	// Create and Link fail if the new name exists.
	Create(path string, content []byte) error
	Link(from, to string) error
	Rename(from, to string) error
	Remove(path string) error
	SyncFile(path string) error
	SyncDir(path string) error
}

// Writable says, without writing, why a record could not be written now. A directory that is missing will be made.
func (s Store) Writable() error {
	var space unix.Statfs_t
	err := errors.Join(unix.Statfs(s.Dir, &space), unix.Access(s.Dir, unix.W_OK))
	if err == nil && ((space.Blocks > 0 && space.Bfree == 0) || (space.Files > 0 && space.Ffree == 0)) {
		err = unix.ENOSPC
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("the providerID cannot be recorded in %s: %w", s.Dir, err)
}

// Disk returns the store in a real directory.
func Disk(dir string) Store { return Store{Dir: dir, FS: disk{}} }

type disk struct{}

func (disk) Lock(path string) (func(), error)     { return hostfs.Lock(path, 5*time.Second) }
func (disk) ReadFile(path string) ([]byte, error) { return hostfs.Read(path) }
func (disk) Link(from, to string) error           { return os.Link(from, to) }
func (disk) Rename(from, to string) error         { return os.Rename(from, to) }
func (disk) Remove(path string) error             { return os.Remove(path) }
func (disk) SyncFile(path string) error           { return hostfs.Sync(path) }
func (disk) SyncDir(path string) error            { return hostfs.Sync(path) }

func (disk) Create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
