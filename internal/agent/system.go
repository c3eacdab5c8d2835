package agent

import (
	"path/filepath"

	"go.uber.org/zap"

	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
)

// System is the real world, all but the platform and its paths.
func System(log *zap.Logger) (Options, error) {
	now, err := clock.System()
	newWatcher := func() Watcher {
		watcher, err := hostfs.NewWatcher()
		if err != nil {
			log.Warn("files cannot be watched, so changes are seen late", zap.Error(err))
			return Unwatched{}
		}
		return watcher
	}
	return Options{Root: "/", Clock: now, Network: health.System(), AskRuntime: cni.AskCRI, NewWatcher: newWatcher, Log: log}, err
}

// Unwatched is a Watcher that sees nothing. The loop's periodic reading is then all there is.
type Unwatched struct{}

// Watch implements Watcher.
func (Unwatched) Watch([]string) {}

// Changed implements Watcher.
func (Unwatched) Changed() <-chan struct{} { return nil }

// Close implements Watcher.
func (Unwatched) Close() {}

// Claim makes this process the only daemon.
func Claim(o Options) (unlock func(), err error) {
	return hostfs.Lock(filepath.Join(o.RunDir, "daemon.lock"), lockWait)
}

// Needed reports whether a hold is waiting on the daemon.
func Needed(o Options) bool {
	f := filesIn(o)
	f.state.load()
	s := f.state.value
	return s.Marked || s.Scheduling.Active || s.Registration.Active
}
