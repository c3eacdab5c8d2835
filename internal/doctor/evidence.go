// Package doctor finds out why a host is not a working node, from what kubelet, the runtime and kubeadm say.
// It is for one-off commands: it gathers far more than the daemon could afford to.
package doctor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
	"nodegate/internal/stuck"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

// Host is what is examined, and the means to do so.
type Host struct {
	register.Host
	register.Details
	Root hostfs.Root
	// Held says that the agent keeps kubelet from starting, or from registering.
	Held bool
	// Pooled says that this is a BYOH host which no Machine has claimed.
	Pooled bool
	// AskUnit and Journal are nil where the host is out of sight.
	AskUnit unit.AskFunc
	Journal unit.JournalFunc
	Network health.Network
}

// Evidence is what was found. Gathering it does all the waiting, so that judging it takes no time.
type Evidence struct {
	Host
	now time.Time

	kubelet, runtime service
	// kubeletFiles are its unit's.
	kubeletFiles []string
	// healthz is nil if kubelet has said that it is well.
	healthz error

	cri found[criView]
	// bound has the Node's pods, as the apiserver lists them.
	bound    found[[]kube.Pod]
	stuck    []stuck.Pod
	repeated []telemetry.Symptom
	// trial is the result of the trial that was asked for, and not of the join's.
	trial check.Check
	hung  hungProcess

	mtu pathMTU
	// localEndpoint says that the endpoint's address is this host's own.
	localEndpoint bool
	requests      found[[]certificateRequest]
	// tokenKnown says whether the cluster has the token of a running kubeadm. kubeadmError is the error of a kubeadm that
	// has failed.
	tokenKnown   found[bool]
	kubeadmError found[unit.Line]
}

// found is something that was looked for. With an error, that says why it could not be seen.
type found[T any] struct {
	value T
	err   error
}

func (f *found[T]) set(value T, err error) { f.value, f.err = value, err }

type service struct {
	name  string
	state found[unit.State]
	log   found[log]
}

// ErrOutOfSight is why nothing can be had from systemd, the journal or the runtime.
var ErrOutOfSight = errors.New("a plain host container cannot see the host; set superpowered = true")

// Gather returns soon after ctx ends, at the latest.
func Gather(ctx context.Context, h Host) *Evidence {
	e := &Evidence{Host: h, kubelet: service{name: unit.Kubelet}, runtime: service{name: unit.Runtime(h.RuntimeSocket)}}
	var work sync.WaitGroup
	work.Go(func() {
		e.watchKubelet(ctx)
		var rest sync.WaitGroup
		rest.Go(func() { e.healthz = askHealthz(ctx, h.HealthURL) })
		e.readLog(ctx, &e.kubelet)
		e.cri.set(listPods(ctx, h)) // after the log, so that a pod which has started since its last error is seen
		rest.Wait()
	})
	work.Go(func() {
		e.askState(ctx, &e.runtime)
		e.readLog(ctx, &e.runtime)
	})
	work.Go(func() { e.mtu = workingMTU(ctx, h.Cluster, h.Network) })
	work.Go(func() { e.localEndpoint = isLocal(ctx, h.Cluster, h.Network) })
	if h.API.URL != "" {
		work.Go(func() { e.bound.set(listBoundPods(ctx, h)) })
	}
	switch {
	case h.Situation == gate.Unconfigured && h.KubeadmRuns:
		work.Go(func() { e.tokenKnown.set(knowsToken(ctx, h)) })
	case (h.Situation.Joining() || h.Rejoin != "") && !h.Held:
		work.Go(func() { e.requests.set(listRequests(ctx, h)) })
	}
	if h.Situation != gate.Joined && !h.KubeadmRuns && !h.Platform.IsBottlerocket() {
		work.Go(func() { e.kubeadmError.set(lastKubeadmError(ctx, h)) })
	}
	work.Wait()
	e.conclude(time.Now())
	return e
}

// conclude works out what does not depend on the checks, and so need not be worked out for each of their results.
func (e *Evidence) conclude(now time.Time) {
	e.now = now
	e.stuck = e.findStuck()
	e.repeated = e.repeatedErrors()
	if slices.ContainsFunc(e.stuck, stuck.Pod.Hangs) {
		e.hung = findHung(e.Root, now)
	}
}

func (s service) presentRun() log { return s.log.value.during(s.state.value.Invocation) }

func (e *Evidence) askState(ctx context.Context, s *service) {
	s.state.err = ErrOutOfSight
	if e.AskUnit != nil {
		s.state.set(e.AskUnit(ctx, s.name))
	}
}

const (
	// settled is longer than kubelet takes to find what makes it exit at its start. watchLimit leaves time for what follows.
	settled, watchLimit = 5 * time.Second, 7 * time.Second
)

// watchKubelet waits for a kubelet that has only just been started, or stopped, to show what becomes of it.
func (e *Evidence) watchKubelet(ctx context.Context) {
	for began := time.Now(); ; {
		e.askState(ctx, &e.kubelet)
		s := e.kubelet.state.value
		young := s.Phase == unit.Queued || ((s.Phase == unit.Starting || s.Phase == unit.Running) && s.Age < settled)
		if !young || !e.shouldRun() || time.Since(began) > watchLimit || !clock.Sleep(ctx, 200*time.Millisecond) {
			break
		}
	}
	if e.AskUnit != nil {
		e.kubeletFiles, _ = unit.Files(ctx, unit.Kubelet) // without them, a remedy names no file
	}
}

// shouldRun is false where kubelet is bound to be down. A standalone kubelet runs while it is held.
func (e *Evidence) shouldRun() bool {
	return e.Situation != gate.Unconfigured && (!e.Held || e.Platform.IsBottlerocket())
}

// logLines reaches back through many starts of a kubelet that keeps exiting.
const logLines = "--lines=4000"

func (e *Evidence) readLog(ctx context.Context, s *service) {
	s.log.err = ErrOutOfSight
	if e.Journal == nil {
		return
	}
	entries, err := e.Journal.Entries(ctx, "--unit="+s.name, logLines)
	s.log.set(parseLog(entries), err)
	if err == nil && s.state.value.Phase == unit.Running && len(s.presentRun().own()) == 0 {
		s.log.err = errors.New("the journal has no line from this run of " + s.name)
	}
}
