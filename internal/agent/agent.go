// Package agent is the loop around the decision. Events only wake it; it then reads the whole state again.
//
// The same loop runs as the daemon, as kubelet's waiter, and once for `doctor`. The daemon and the waiter
// share the gate's state through a file, and either works without the other.
package agent

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
	"nodegate/internal/register/record"
	"nodegate/internal/telemetry"
)

// Role is what a loop is run for.
type Role string

// The roles.
const (
	// Daemon runs until it is stopped.
	Daemon Role = "daemon"
	// Waiter runs until kubelet may start, or may not.
	Waiter Role = "waiter"
	// Inspector looks once, and changes nothing.
	Inspector Role = "inspector"
)

// Watcher is the part of hostfs.Watcher that the loop uses.
type Watcher interface {
	Watch(paths []string)
	Changed() <-chan struct{}
	Close()
}

// Options are the loop's view of the world.
type Options struct {
	Platform register.Platform
	Root     hostfs.Root
	// Chroot runs CNI plugins inside Root.
	Chroot bool
	// StateDir outlives a reboot, and RunDir need not.
	StateDir, RunDir string
	ConfigPath       string

	Clock      clock.Clock
	Network    health.Network
	AskRuntime cni.AskFunc
	NewWatcher func() Watcher
	Log        *zap.Logger

	// Server and OnPass may be nil. OnPass is called by the working loop, at least every restInterval.
	Server *telemetry.Server
	OnPass func(telemetry.Status)
}

const (
	// restInterval is well inside the unit's watchdog.
	restInterval = 10 * time.Second
	// The host is read this often even without an event, in case one was missed or cannot be had.
	rereadJoining, rereadOtherwise = time.Second, 30 * time.Second
)

// loop belongs to one goroutine. Observers hand it their results as functions, through updates.
type loop struct {
	Options
	role    Role
	updates chan func()
	// urgent tells observers that a hold is waiting on them.
	urgent atomic.Bool

	files   files
	records record.Store

	config      config.Config
	configCheck check.Check
	host        register.Host
	readAt      time.Duration
	reread      bool

	endpoint, etcd windowed
	etcdListing    check.Check
	answered       clock.Instant
	network        networkView
	identity       identityView
	node           nodeView

	// The faults of the agent's own actions, until one succeeds.
	startFault, stateFault, portFault check.Check
	startedAt                         time.Duration

	journal journal
	status  telemetry.Status
}

func newLoop(o Options, role Role) *loop {
	l := &loop{
		Options: o, role: role, updates: make(chan func(), 64), reread: true,
		files: filesIn(o), records: record.Disk(o.StateDir), config: config.Default(),
	}
	l.endpoint.name, l.etcd.name = check.Endpoint, check.Etcd
	return l
}

// Run is the daemon. It returns when ctx ends.
func Run(ctx context.Context, o Options) {
	_ = newLoop(o, Daemon).run(ctx)
}

// run returns when ctx ends, or when the role's work is done.
func (l *loop) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer l.unpublish()
	// CNI has a watcher of its own, so that a new config is acted on without first asking systemd about kubelet.
	hostFiles, cniFiles := l.NewWatcher(), l.NewWatcher()
	defer hostFiles.Close()
	defer cniFiles.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()

	for {
		if l.reread || l.Clock().Up-l.readAt >= l.rereadInterval() {
			l.read(ctx)
			hostFiles.Watch(l.watched())
		}
		l.follow(ctx)
		cniFiles.Watch(l.network.watched(l.Root))
		l.applyUpdates()
		next, done, err := l.step(ctx)
		if done {
			return err
		}
		timer.Reset(min(next, restInterval, l.rereadInterval()))
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case update := <-l.updates:
			update()
		case <-hostFiles.Changed():
			l.reread = true
		case <-cniFiles.Changed():
			l.network.task.poke()
		case <-timer.C:
		}
	}
}

func (l *loop) applyUpdates() {
	for len(l.updates) > 0 {
		(<-l.updates)()
	}
}

// read reads the stored state before the host. If another process then changes the state,
// step notices, and so never judges a new state by an older host.
func (l *loop) read(ctx context.Context) {
	l.files.state.load()
	l.configCheck = check.Pass(check.Config, "%s is valid, or absent", l.ConfigPath)
	if c, err := config.LoadOptional(l.ConfigPath); err != nil {
		l.configCheck = check.Fail(check.ConfigInvalid, "%v", err) // the last good settings stay in force
	} else {
		l.config = c
		if l.Server != nil { // never on the defaults of a config that may have asked for TLS, or for no port
			l.portFault = l.Server.Listen(c.Metrics)
		}
	}
	l.host = l.Platform.Observe(ctx, l.config)
	l.readAt, l.reread, l.identity.audited = l.Clock().Up, false, false
}

func (l *loop) rereadInterval() time.Duration {
	if l.host.Situation.Joining() {
		return rereadJoining
	}
	return rereadOtherwise
}

func (l *loop) watched() []string {
	paths := []string{l.ConfigPath, l.files.state.path}
	for _, path := range l.host.Watch {
		paths = append(paths, l.Root.Path(path))
	}
	return paths
}

// follow starts, stops and retargets the observers to suit the host.
func (l *loop) follow(ctx context.Context) {
	state := l.files.state.value
	urgent := l.host.Situation.Joining() || state.Scheduling.Active || state.Marked
	if !l.urgent.Swap(urgent) && urgent {
		l.network.task.poke()
	}
	l.followEndpoint(ctx)
	l.followEtcd(ctx)
	l.followNode(ctx)
	l.followIdentity(ctx)
	l.followNetwork(ctx)
}

func (l *loop) policy() gate.Policy {
	c := l.config
	p := gate.Policy{
		StableFor: c.APIServer.StableFor,
		MaxGap:    max(4*c.APIServer.ProbeInterval, time.Second), // twice the interval of the slower of two probers
		Timeout:   c.Hold.Timeout, FailOnTimeout: c.Hold.OnTimeout == config.OnTimeoutFail,
		HostCNI: c.CNI.Source == config.SourceHost, AfterReboot: c.Hold.AfterReboot, FirstControlPlane: c.Hold.FirstControlPlane,
	}
	if !l.measuring() {
		p.StableFor, p.MaxGap = 0, forever // only the latest sample counts
	}
	return p
}

const forever = time.Duration(1<<63 - 1)

// measuring reports whether a window matters, or may soon.
func (l *loop) measuring() bool {
	return l.role != Inspector && (l.host.Situation != gate.Joined || l.host.Unregistered)
}
