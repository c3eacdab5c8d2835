package hostfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process kept the lock for all of the wait.
var ErrLocked = errors.New("locked by another process")

// Lock takes an exclusive lock that ends with this process at the latest. unlock may be called after an error too.
// Only root can open the file, so nobody else can stall the gate by locking it.
func Lock(path string, wait time.Duration) (unlock func(), err error) {
	lock := flock.New(path, flock.SetPermissions(0o600))
	unlock = func() { _ = lock.Close() }
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return unlock, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	if _, err = lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s: %w", path, ErrLocked)
	}
	return unlock, err
}
