package hostfs

import (
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"

	"nodegate/internal/worker"
)

// Watcher says that one of some files or directories may have changed, though not which.
// The paths need not exist yet, and may be removed and made again.
// The zero value reports nothing, so its user sees a change only at the next periodic read.
type Watcher struct {
	notify  *fsnotify.Watcher
	paths   atomic.Pointer[[]string]
	changed worker.Signal
}

// NewWatcher fails when the host is out of inotify instances.
func NewWatcher() (*Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return &Watcher{}, err
	}
	w := &Watcher{notify: notify, changed: worker.NewSignal()}
	w.paths.Store(&[]string{})
	go w.forward()
	return w, nil
}

// Changed is signalled after a change. Signals merge.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Close ends the watch.
func (w *Watcher) Close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
}

// Watch sets the paths. Call it after each signal, since a directory may have appeared.
func (w *Watcher) Watch(paths []string) {
	if w.notify == nil {
		return
	}
	w.paths.Store(&paths)
	before := w.notify.WatchList()
	var wanted []string
	for _, path := range paths {
		// A file is watched through its directory, and a missing path through its nearest ancestor.
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if info, err := Root("/").Stat(path); err == nil && info.IsDir() {
				wanted = append(wanted, path)
				break
			}
		}
	}
	for _, dir := range before {
		if !slices.Contains(wanted, dir) {
			_ = w.notify.Remove(dir)
		}
	}
	for _, dir := range wanted {
		_ = w.notify.Add(dir) // if this fails, the caller's periodic read still sees the change
	}
	if slices.ContainsFunc(w.notify.WatchList(), func(dir string) bool { return !slices.Contains(before, dir) }) {
		w.changed.Send() // something may have happened there before the watch began
	}
}

func (w *Watcher) forward() {
	for {
		select {
		case event, open := <-w.notify.Events:
			if !open {
				return
			}
			if slices.ContainsFunc(*w.paths.Load(), func(path string) bool { return concerns(event.Name, path) }) {
				w.changed.Send()
			}
		case <-w.notify.Errors: // the queue overflowed
			w.changed.Send()
		}
	}
}

func concerns(changed, path string) bool {
	return filepath.Dir(changed) == path || strings.HasPrefix(path+"/", changed+"/")
}
