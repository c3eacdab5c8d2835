package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/telemetry"
)

const formatVersion = 1

// document is a versioned JSON file that several processes share. While it cannot be written, the value in memory stands.
type document[T any] struct {
	path   string
	value  T
	onDisk []byte
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// load reports whether another process has changed the file. One that is damaged counts as empty,
// which holds nothing that would not be held anyway.
func (d *document[T]) load() bool {
	content, err := hostfs.Read(d.path)
	if (err != nil && !errors.Is(err, fs.ErrNotExist)) || bytes.Equal(content, d.onDisk) {
		return false
	}
	var file envelope[T]
	if json.Unmarshal(content, &file) != nil || file.Version != formatVersion {
		file = envelope[T]{}
	}
	d.value, d.onDisk = file.Data, content
	return true
}

func (d *document[T]) save(value T) error {
	d.value = value
	content, err := json.Marshal(envelope[T]{Version: formatVersion, Data: value})
	if err != nil || bytes.Equal(content, d.onDisk) {
		return err
	}
	if err := hostfs.Replace(d.path, content, 0o644); err != nil {
		return err
	}
	d.onDisk = content
	return nil
}

// files are the agent's own, apart from the providerID's record.
type files struct {
	state   document[gate.State]
	history document[telemetry.History]
	runDir  string
}

func filesIn(o Options) files {
	return files{
		state:   document[gate.State]{path: filepath.Join(o.StateDir, "state.json")},
		history: document[telemetry.History]{path: filepath.Join(o.StateDir, "history.json")},
		runDir:  o.RunDir,
	}
}

// lock guards the state and the history.
func (f *files) lock(wait time.Duration) (unlock func(), err error) {
	unlock, err = hostfs.Lock(filepath.Join(f.runDir, "state.lock"), wait)
	if err != nil {
		return func() {}, err
	}
	return unlock, nil
}

// publication is what a running loop shows to other processes.
type publication struct {
	PID     int              `json:"pid"`
	Updated clock.Instant    `json:"updated"`
	Status  telemetry.Status `json:"status"`
	// Window is evidence that a waiter may build on.
	Window gate.Window `json:"window"`
}

func (f *files) publication(role Role) *document[publication] {
	return &document[publication]{path: filepath.Join(f.runDir, string(role)+".json")}
}

// published returns what the loop in that role has shown, and whether that loop is still at work.
func (f *files) published(role Role, now clock.Instant) (publication, bool) {
	d := f.publication(role)
	d.load()
	p := d.value
	if p.PID <= 0 || p.Updated.Boot != now.Boot || now.Sub(p.Updated) > 3*restInterval {
		return p, false
	}
	return p, !errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}

func (l *loop) publish(now clock.Instant) {
	p := publication{PID: os.Getpid(), Updated: now, Status: l.status}
	if l.measuring() {
		p.Window = l.endpoint.window
	}
	_ = l.files.publication(l.role).save(p) // without it, `status` looks for itself
}

func (l *loop) unpublish() {
	if l.role != Inspector {
		_ = os.Remove(l.files.publication(l.role).path)
	}
}
