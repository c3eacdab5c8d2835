// Package hostfs reads and watches the host's files, which a container sees under a prefix.
package hostfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"
)

// MaxFile bounds every file that the agent reads.
const MaxFile = 1 << 20

// Root is where the host's / is: "/" on the host, a mount point in a container, a fixture tree in a test.
type Root string

// Path is where a host path is to be found. Absolute symlinks stay inside the root.
func (r Root) Path(name string) string {
	if r == "/" {
		return name
	}
	resolved, err := securejoin.SecureJoin(string(r), name)
	if err != nil {
		return filepath.Join(string(r), name) // opening this path reports the same fault
	}
	return resolved
}

// Entry is Path for a file that is to be created, moved or removed. If the file itself is a symlink, that is not followed.
func (r Root) Entry(name string) string {
	return filepath.Join(r.Path(filepath.Dir(name)), filepath.Base(name))
}

// Read reads a host file.
func (r Root) Read(name string) ([]byte, error) { return Read(r.Path(name)) }

// Line reads a host file that holds one value.
func (r Root) Line(name string) (string, error) {
	content, err := r.Read(name)
	return strings.TrimSpace(string(content)), err
}

// Stat follows symlinks.
func (r Root) Stat(name string) (fs.FileInfo, error) { return os.Stat(r.Path(name)) }

// Exists reports whether a host path leads to something.
func (r Root) Exists(name string) bool {
	_, err := r.Stat(name)
	return err == nil
}

// Read is os.ReadFile, but neither a huge file nor a FIFO without a writer can hold it up.
func Read(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := ReadAll(file)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, err
}

// ErrTooLarge is for input beyond MaxFile.
var ErrTooLarge = errors.New("larger than 1 MiB")

// ReadAll is io.ReadAll, up to MaxFile.
func ReadAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if len(content) > MaxFile {
		return nil, ErrTooLarge
	}
	return content, err
}

// Save is Replace for a file that has to outlast a loss of power.
func Save(path string, content []byte, mode fs.FileMode) error {
	dirs := []string{filepath.Dir(path)}
	for dir := dirs[0]; dir != filepath.Dir(dir) && !Root("/").Exists(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Dir(dir)) // a new directory's name is stored in its parent
	}
	if err := os.MkdirAll(dirs[0], 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, content, mode, renameio.WithTempDir(dirs[0])); err != nil {
		return err
	}
	return Sync(dirs...)
}

// Sync waits until files or directories are on the disk. A rename is durable only once its directory has been synced.
func Sync(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Replace writes a file so that readers see the old content or the new. It does not wait for the disk,
// because the scheduling hold has only milliseconds to beat kubelet, and a joining host's disk is often busy.
func Replace(path string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err == nil {
		defer func() { _ = file.Cleanup() }()
		if _, err = file.Write(content); err == nil {
			err = os.Rename(file.Name(), path)
		}
	}
	if cause := errors.Unwrap(err); cause != nil {
		return fmt.Errorf("writing %s: %w", path, cause) // the error itself names the temporary file
	}
	return err
}
