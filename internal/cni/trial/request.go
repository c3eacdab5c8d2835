package trial

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// This file has the trial that a person asks for. It has a manifest of its own, since a hold's manifest is the gate's.

// requestLimit is above the longest that an attempt takes to come to a verdict.
const requestLimit = time.Minute

// Run starts a pod, waits for the verdict, and removes the pod. dir is kubelet's directory of static pods.
func Run(ctx context.Context, host Host, target Target, dir string) check.Check {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	target.Join, target.Network.Written = rand.Text(), time.Now() // a pod that has started earlier proves nothing
	a := &attempt{Host: host, Target: target, manifest: host.manifest(dir, target.pod()+".json")}
	if dir == "" {
		verdict, _ := a.look(ctx) // it says why there can be no pod
		return verdict
	}
	RemoveAbandoned(ctx, host, dir)
	if err := a.manifest.write(ctx, target.pod(), host.image(ctx, target)); err != nil {
		return check.Warn(check.TrialNotMade, "no trial pod could be started: %v", err)
	}
	verdict := a.awaitVerdict(ctx)
	if err := a.manifest.remove(context.WithoutCancel(ctx)); err != nil {
		return check.NewSet(verdict, check.Fail(check.TrialNotRemoved, "the trial's pod stays: %v", err))[0]
	}
	if verdict.OK {
		return check.NewSet(verdict, a.awaitRemoval(ctx))[0]
	}
	return verdict
}

// awaitVerdict takes a pod that does not start for a fault, even without the evidence that a hold would need.
func (a *attempt) awaitVerdict(ctx context.Context) check.Check {
	for {
		switch verdict, next := a.look(ctx); {
		case verdict.Reason == check.TrialNotMade:
			if !a.mirrored {
				a.logFrom = a.Network.Written
				a.readLog(ctx)
				verdict.Message += a.lastError
			}
			return check.Fail(check.TrialFailing, "%s", verdict.Message).Advise("Fix what the message names. The journals of kubelet and the runtime have the rest.")
		case verdict.Reason == check.TrialFailing:
			return verdict.Advise("Fix what kubelet's error names.")
		case !verdict.Reason.Pending() || !clock.Sleep(ctx, next):
			return verdict
		}
	}
}

// awaitRemoval is the zero value unless kubelet fails to stop the pod. kubelet deletes the mirror pod once it has.
func (a *attempt) awaitRemoval(ctx context.Context) check.Check {
	a.logFrom, a.stopFailure = time.Now(), ""
	for range 10 {
		if stays, _ := a.HasPod(ctx, Namespace, a.mirror()); !stays || !clock.Sleep(ctx, time.Second) {
			break
		}
		if a.readLog(ctx); a.stopFailure != "" {
			return check.Fail(check.TrialNotRemoved, "the trial's pod has started, and cannot be stopped: %s", a.stopFailure).
				Advise("Fix what kubelet's error names; kubelet keeps trying.")
		}
	}
	return check.Check{}
}

// RemoveAbandoned removes the manifests of a Run that was killed, or lost its power.
func RemoveAbandoned(ctx context.Context, host Host, dir string) {
	if dir == "" {
		return
	}
	files, _ := os.ReadDir(host.Root.Path(dir)) // kubelet does without the directory
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), PodPrefix) || !strings.HasSuffix(file.Name(), ".json") {
			continue
		}
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()).Abs() > 2*requestLimit {
			_ = host.manifest(dir, file.Name()).remove(ctx) // it is tried again, and its pod does no harm meanwhile
		}
	}
}
