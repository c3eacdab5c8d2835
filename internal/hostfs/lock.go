package hostfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process kept the lock for all of the wait.
var ErrLocked = errors.New("locked by another process")

// Lock takes an exclusive lock that ends with this process at the latest.
// Only root can open the file, so nobody else can stall the gate by locking it.
func Lock(path string, wait time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			if time.Now().Before(deadline) {
				continue
			}
			err = ErrLocked
		}
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
}
