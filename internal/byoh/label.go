package byoh

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/telemetry"
	"nodegate/internal/worker"
)

const (
	// ReadyLabel is false while the host's next join would be held or fail.
	ReadyLabel      = "nodegate/ready"
	agentAnnotation = "nodegate/agent"
	agentFormat     = 1

	// heartbeat is the least time between two writes that say nothing new. With jitter it is up to half as long again.
	heartbeat = 5 * time.Minute
	// StaleAfter is how long an agent may be silent before its report no longer counts. One heartbeat may be lost in that time.
	StaleAfter = 15 * time.Minute
	// labelDelay is below reportDelay, so that the two writes do not conflict, and the one that stops a claim comes first.
	labelDelay = reportDelay / 2
)

// Agent is what the agent says of itself, in an annotation.
type Agent struct {
	Version string `json:"version"`
	Mode    string `json:"mode"`
	// Metrics is metrics.address.
	Metrics string `json:"metrics"`
}

type storedAgent struct {
	Format int `json:"format"`
	Agent
	// Written is by the host's clock.
	Written time.Time `json:"written"`
}

func (h *Host) storedAgent() (a storedAgent) {
	if json.Unmarshal([]byte(h.Metadata.Annotations[agentAnnotation]), &a) != nil || a.Format != agentFormat {
		return storedAgent{}
	}
	return a
}

// Agent is the zero value if no agent sends heartbeats. A host's clock may be wrong, so lastSeen is the apiserver's own
// record of the agent's latest write, wherever the ByoHost has kept that record.
func (h *Host) Agent() (a Agent, lastSeen time.Time) {
	stored := h.storedAgent()
	for _, entry := range h.Metadata.ManagedFields {
		if stored.Format != 0 && entry.Manager == kube.FieldManager && entry.Time.After(lastSeen) {
			lastSeen = entry.Time
		}
	}
	return stored.Agent, cmp.Or(lastSeen, stored.Written)
}

// LabelWriter keeps the ByoHost's label and the agent's annotation true, and renews the annotation as a heartbeat.
type LabelWriter struct {
	differsSince, wrote time.Time
	interval            time.Duration
	fault               check.Check
}

// Write makes at most one change.
func (w *LabelWriter) Write(ctx context.Context, m State, status telemetry.Status, self Agent) worker.OutputResult {
	if m.Host == nil || m.Host.Released() {
		*w = LabelWriter{wrote: w.wrote}
		return worker.OutputResult{}
	}
	if w.interval == 0 {
		w.interval = clock.Jitter(heartbeat)
	}
	shown, shownLabel := m.Host.storedAgent(), m.Host.Metadata.Labels[ReadyLabel]
	label, known := readyLabelOf(status, m.Host.Claimed())
	if !known {
		label = shownLabel
	}
	// The time is the annotation's, so that a daemon which keeps restarting writes no more often. The clock may have been set back.
	age := time.Since(shown.Written)
	// Any write makes the host agent try a failed bootstrap again at once, which a heartbeat alone must not.
	if label == shownLabel && shown.Agent == self && (age.Abs() < w.interval || m.Host.Retrying()) {
		w.differsSince, w.fault = time.Time{}, check.Check{}
		return worker.OutputResult{RetryIn: w.interval - age}
	}
	if w.differsSince.IsZero() {
		w.differsSince = time.Now()
	}
	gap := reportGap
	if m.Host.Claimed() && !m.Host.Bootstrapped() {
		gap = recordingGap
	}
	if left := max(time.Until(w.differsSince.Add(labelDelay)), time.Until(w.wrote.Add(gap))); left > 0 {
		return worker.OutputResult{Fault: w.fault, RetryIn: left}
	}

	text, _ := json.Marshal(storedAgent{agentFormat, self, time.Now().UTC().Truncate(time.Second)}) // text always encodes
	err := m.Client.setMetadata(ctx, m.Host, map[string]string{ReadyLabel: label}, map[string]string{agentAnnotation: string(text)})
	if err == nil {
		*w = LabelWriter{wrote: time.Now()}
	} else if !apierrors.IsConflict(err) {
		w.wrote, w.fault = time.Now(), m.Client.Explain(err) // the write may have been applied
	}
	return worker.OutputResult{Fault: w.fault, Err: err, Pause: kube.WatchLag}
}
