package agent

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"nodegate/internal/cni"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

const (
	byohID   = "providerID: {provider: byoh}\n"
	window   = 15 * time.Second
	interval = 500 * time.Millisecond
	// outageTurn is how much later than a fault's end the next connection may come.
	outageTurn = 5 * time.Second
	held       = "True NodegateCNINotReady"
	lifted     = "False NodegateReleased"
)

func hang(_ http.ResponseWriter, r *http.Request) bool {
	_, _ = io.Copy(io.Discard, r.Body) // until then, the server does not notice a client that has gone
	<-r.Context().Done()
	panic(http.ErrAbortHandler) // a return would send a 200, which the client may still read
}

func reset(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

func status(code int, reason string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, code, reason) }
}

func (w *world) leaveConfig() {
	fixture.Write(w.t, w.Root, "/etc/cni/net.d/old.conf", `{"cniVersion":"0.3.1","name":"old","type":"gone"}`)
}

// installCNI has a plugin that is never run, since a process cannot be waited for in a bubble.
func (w *world) installCNI() {
	w.InContainer = true
	fixture.Write(w.t, w.Root, "/opt/cni/bin/site", "#!/bin/sh")
	fixture.Write(w.t, w.Root, "/etc/cni/net.d/00.conf", `{"cniVersion":"0.3.1","name":"net","type":"site"}`)
}

// idleHost has a systemd that does nothing, and a runtime with no pods.
type idleHost struct {
	Units
	cni.Pods
}

func (idleHost) Sandboxes(context.Context, string, func(cni.Sandbox) bool) ([]cni.Sandbox, error) {
	return nil, nil
}

func (w *world) status() telemetry.Status {
	s, _ := LiveStatus(w.Options)
	return s
}

func (w *world) configure(settings string) { fixture.Write(w.t, w.Root, "/config.yaml", settings) }

func (w *world) entry(reason string) telemetry.Entry {
	w.t.Helper()
	history := w.status().History
	i := slices.IndexFunc(history, func(e telemetry.Entry) bool { return e.Reason == reason })
	if i < 0 {
		w.t.Fatalf("the history has no %s: %+v\n%s", reason, history, w.logs)
	}
	return history[i]
}

func (w *world) expectStart(after time.Time, least, most time.Duration) {
	w.t.Helper()
	if waited := w.startedAt().Sub(after); waited < least || waited > most {
		w.t.Fatalf("kubelet started after %s, want from %s to %s\n%s", waited, least, most, w.logs)
	}
}

func (w *world) expectCondition(want string) {
	w.t.Helper()
	if got := w.networkUnavailable(); got != want {
		w.t.Fatalf("NetworkUnavailable is %q, want %q\n%s", got, want, w.logs)
	}
}

func (w *world) release() {
	w.t.Helper()
	if _, err := Release(w.t.Context(), w.Options, gate.Manual); err != nil {
		w.t.Fatal(err)
	}
}

func releasedNode(w *world) {
	w.join()
	w.release()
	w.with(func() { w.requests = nil })
}
