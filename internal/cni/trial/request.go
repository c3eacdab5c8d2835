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
func Run(ctx context.Context, host Host, target Target, dir string) (verdict check.Check) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	target.Join, target.Network.Written = rand.Text(), time.Now() // a pod that has started earlier proves nothing
	a := &attempt{Host: host, Target: target, manifest: host.manifest(dir, target.pod()+".json")}
	if dir != "" {
		RemoveAbandoned(ctx, host, dir)
		if err := a.manifest.write(ctx, target.pod(), host.image(ctx, target)); err != nil {
			return check.Warn(check.TrialNotMade, "no trial pod could be started: %v", err)
		}
		defer func() {
			if err := a.manifest.remove(context.WithoutCancel(ctx)); err != nil {
				verdict = check.NewSet(verdict, check.Fail(check.TrialNotRemoved, "the trial's pod stays: %v", err))[0]
			}
		}()
	}
	for {
		var next time.Duration
		switch verdict, next = a.look(ctx); {
		case verdict.Reason == check.TrialNotMade && a.mirrored: // no hold depends on it, so it need not wait for better evidence
			return check.Fail(check.TrialFailing, "%s", verdict.Message).Advise("Fix what kubelet or the runtime waits for; their journals say what that is.")
		case verdict.Reason == check.TrialFailing:
			return verdict.Advise("Fix what kubelet's error names.")
		case !verdict.Reason.Pending() || !clock.Sleep(ctx, next):
			return verdict
		}
	}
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
