package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// Edit changes another party's file, if it exists and change has anything to change. The file keeps its owner, mode
// and time, a symlink stays a symlink, and a loss of power leaves the old content or the new.
func Edit(path string, change func(string) string) error {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, statErr := os.Stat(path)
	old, readErr := Read(path)
	content := change(string(old))
	if err := errors.Join(statErr, readErr); err != nil || content == string(old) {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	_, err = file.WriteString(content)
	if owner, ok := info.Sys().(*syscall.Stat_t); ok {
		err = errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid)))
	}
	if err := errors.Join(err, os.Chtimes(file.Name(), time.Time{}, info.ModTime())); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}
