package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"nodegate/internal/byoh"
	"nodegate/internal/byoh/fleet"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/test/fixture"
)

// keptHost is a management cluster that keeps its one ByoHost's writes, and has watches that work.
type keptHost struct {
	*world
	object  map[string]any
	version int
	changed chan struct{}
	// writes counts the patches by their path's end. refuse fails those with that end.
	writes map[string]int
	refuse string
}

func keepHost(w *world, conditions string) *keptHost {
	m := manage(w, "", conditions)
	k := &keptHost{world: w, version: 5, changed: make(chan struct{}), writes: map[string]int{}}
	_ = json.Unmarshal([]byte(*m.host.Load()), &k.object)
	w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/byohosts") {
			return m.serve(rw, r)
		}
		k.serve(rw, r)
		return true
	})
	return k
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		if inner, nested := value.(map[string]any); nested {
			if into[key] == nil {
				into[key] = map[string]any{}
			}
			merge(into[key].(map[string]any), inner)
		} else if into[key] = value; value == nil {
			delete(into, key)
		}
	}
}

func (k *keptHost) current() (text []byte, changed chan struct{}) {
	k.with(func() {
		text, _ = json.Marshal(k.object)
		changed = k.changed
	})
	return text, changed
}

func (k *keptHost) serve(rw http.ResponseWriter, r *http.Request) {
	text, changed := k.current()
	switch {
	case r.Method == http.MethodPatch:
		var patch map[string]any
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &patch)
		k.with(func() {
			switch end := r.URL.Path[strings.LastIndex(r.URL.Path, "/"):]; {
			case end == k.refuse:
				refuse(rw, http.StatusForbidden, "Forbidden")
			case patch["metadata"].(map[string]any)["resourceVersion"] != strconv.Itoa(k.version):
				refuse(rw, http.StatusConflict, "Conflict")
			default:
				k.writes[end]++
				k.version++
				patch["metadata"].(map[string]any)["resourceVersion"] = strconv.Itoa(k.version)
				merge(k.object, patch)
				close(k.changed)
				k.changed = make(chan struct{})
			}
		})
	case r.URL.Query().Has("watch"):
		for ; r.Context().Err() == nil; text, changed = k.current() {
			fmt.Fprintf(rw, `{"type": "MODIFIED", "object": %s}`, text)
			rw.(http.Flusher).Flush()
			select {
			case <-changed:
			case <-r.Context().Done():
			}
		}
	case strings.HasSuffix(r.URL.Path, "/byohosts"):
		fmt.Fprintf(rw, `{"items": [%s]}`, text)
	default:
		_, _ = rw.Write(text)
	}
}

func (k *keptHost) host() (h byoh.Host) {
	text, _ := k.current()
	_ = json.Unmarshal(text, &h)
	return h
}

func (k *keptHost) report() byoh.Report { return new(k.host()).Report() }
func (k *keptHost) label() string       { return k.host().Metadata.Labels[byoh.ReadyLabel] }

func (k *keptHost) total() (n int) {
	k.with(func() { n = k.writes["/n"] + k.writes["/status"] })
	return n
}

func (k *keptHost) scope() fleet.Scope {
	transport := &http.Transport{DialContext: k.Network.Dial, DisableKeepAlives: true}
	client, _ := kube.RESTClient(rest.Config{Host: "http://management", Transport: transport})
	return fleet.Scope{Client: client}
}

func (k *keptHost) release() fleet.Outcome {
	outcomes, err := k.scope().Release(k.t.Context(), []string{"n"}, time.Minute)
	if err != nil {
		k.t.Fatal(err)
	}
	return outcomes[0]
}

func (k *keptHost) listed() fleet.Host {
	f, err := k.scope().Read(k.t.Context()).Fleet()
	if err != nil {
		k.t.Fatal(err)
	}
	return f.Hosts[0]
}

const neverSettles = byohID + "apiserver: {stableFor: 50m}\nhold: {timeout: 1h}\n"

func TestReleaseFromAfarEndsOnlyTheHoldThatItNames(t *testing.T) {
	inBubble(t, neverSettles, func(t *testing.T, w *world) {
		k := keepHost(w, "")
		w.daemon()
		w.waiter()
		sleep(time.Minute)
		first, asked := k.host(), time.Now()
		if got := k.release(); got.Result != byoh.Released || w.Store().Load().Registration.Outcome != gate.Manual {
			t.Fatal(got)
		}
		w.expectStart(asked, 0, 5*time.Second)
		if sleep(time.Minute); k.report().Phase != gate.HoldingScheduling {
			t.Fatalf("while kubelet waits for its certificate, the ByoHost says %+v", k.report())
		}
		if got := k.release(); got.Result != byoh.Released || !strings.HasPrefix(got.Message, "the scheduling hold") {
			t.Fatal(got)
		}

		// kubelet starts again before it has its certificate, which is a new hold of the same join.
		w.with(func() { w.started = time.Time{} })
		w.waiter()
		sleep(time.Minute)
		first.Metadata.ResourceVersion = k.host().Metadata.ResourceVersion
		if err := byoh.RequestRelease(t.Context(), k.scope().Client, &first); err != nil {
			t.Fatal(err)
		}
		if sleep(time.Minute); !w.startedAt().IsZero() || k.report().Release.Result != byoh.AlreadyEnded || k.report().Hold == first.Report().Hold {
			t.Fatalf("kubelet started at %s, and the ByoHost says %+v", w.startedAt(), k.report())
		}
	})
}

func TestReleaseFromAfarLeavesAFaultyIDHeld(t *testing.T) {
	inBubble(t, "providerID: {provider: static, file: /id}\napiserver: {stableFor: 4m}", func(t *testing.T, w *world) {
		k := keepHost(w, "")
		w.daemon()
		w.waiter()
		sleep(30 * time.Second)
		for range 2 { // the first answer is not taken for the second
			if got := k.release(); got.Result != byoh.Refused || !strings.Contains(got.Message, "/id") || k.report().Release.Result != byoh.Refused {
				t.Fatal(got, k.report())
			}
		}
		fixture.Write(t, w.Root, "/id", "acme://n")
		if sleep(30 * time.Second); !w.startedAt().IsZero() {
			t.Fatal("a request that was refused has released the hold later")
		}
		if got := k.release(); got.Result != byoh.Released {
			t.Fatal(got)
		}
	})
}

func TestHeldHostKeepsItsAgeThroughBothHolds(t *testing.T) {
	inBubble(t, byohID+diskCheck, func(t *testing.T, w *world) {
		k := keepHost(w, bootstrapped)
		w.installCNI()
		w.daemon()
		began := time.Now()
		w.join()
		sleep(time.Minute)
		if h := k.listed(); h.Phase != gate.HoldingScheduling || h.Since.Sub(began) > 2*time.Second {
			t.Fatalf("%+v", h)
		}
		got := k.release()
		if node, _ := w.nodeJSON(); got.Result != byoh.Released || strings.Contains(string(node), "unschedulable") {
			t.Fatalf("%v\n%s", got, node)
		}
		if h := k.listed(); h.Phase != gate.Released || h.Ready || h.Reason != check.CheckFailing || k.label() != "true" {
			t.Fatalf("a released node whose check fails is shown as %+v, with the label %q", h, k.label())
		}
	})
}

func TestLabelFollowsTheNextJoin(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.situation = gate.Unconfigured
		k := keepHost(w, "")
		w.daemon()
		for _, step := range []struct{ config, want string }{
			{"hold: {timeout: soon}", "false"}, {"", "true"}, {"checks: {disk: {file: /absent, holds: registration}}", "false"},
			{"checks: {disk: {file: /absent}}", "true"}, {"hold: {mode: observe}\nclusterAPI: {reportWhileObserving: true}", ""},
			{"hold: {timeout: soon, mode: enforce}", "false"}, {"clusterAPI: {enabled: false}", ""},
		} {
			w.configure(byohID + step.config)
			if sleep(2 * time.Minute); k.label() != step.want {
				t.Errorf("with %q, the label is %q: %+v", step.config, k.label(), k.report())
			}
		}
		if text, _ := k.current(); strings.Contains(strings.ToLower(string(text)), "nodegate") {
			t.Errorf("with Cluster API off, the ByoHost is %s", text)
		}
	})
}

func TestLabelThatIsRefusedDoesNotDelayTheReport(t *testing.T) {
	inBubble(t, neverSettles, func(t *testing.T, w *world) {
		k := keepHost(w, "")
		k.refuse = "/n"
		w.daemon()
		w.waiter()
		sleep(10 * time.Minute)
		asked := time.Now()
		if got := k.release(); got.Result != byoh.Released || time.Since(asked) > 10*time.Second {
			t.Fatal(got, time.Since(asked))
		}
	})
}

func TestHeartbeatIsRareAndItsAbsenceShows(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.situation = gate.Unconfigured
		k := keepHost(w, "")
		kill := w.daemon()
		sleep(time.Minute)
		before := k.total()
		for minute := range 60 {
			if minute >= 30 { // a daemon that keeps restarting
				kill()
				kill = w.daemon()
			}
			if sleep(time.Minute); k.listed().Reason != check.OK {
				t.Fatalf("after %d minutes: %+v", minute, k.listed())
			}
		}
		if writes := k.total() - before; writes < 7 || writes > 12 {
			t.Errorf("%d writes in an hour", writes)
		}
		kill()
		if sleep(15 * time.Minute); k.listed().Reason != "Stale" || k.listed().Ready {
			t.Errorf("%+v", k.listed())
		}
	})
}

func TestReleaseFromAfarSaysThatTheNodeCannotBeWritten(t *testing.T) {
	inBubble(t, byohID+diskCheck, func(t *testing.T, w *world) {
		k := keepHost(w, bootstrapped)
		w.installCNI()
		w.join()
		w.daemon()
		sleep(time.Minute)
		management := w.fault
		w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("labelSelector") && r.URL.Query().Has("watch") { // nor may the operator watch
				return refuse(rw, http.StatusForbidden, "Forbidden")
			}
			return management(rw, r) || (r.Method == http.MethodPatch && refuse(rw, http.StatusInternalServerError, "InternalError"))
		})
		if got := k.release(); got.Result != byoh.NotLifted || got.OK() || !strings.Contains(got.Message, "kubectl") {
			t.Fatal(got)
		}
	})
}

func TestNoHeartbeatBringsTheRetryOfABootstrapForward(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.situation = gate.Unconfigured
		k := keepHost(w, `{"type": "K8sNodeBootstrapSucceeded", "status": "False", "reason": "CloudInitExecutionFailed"}`)
		w.daemon()
		sleep(time.Minute)
		before := k.total()
		if sleep(16 * time.Minute); k.total() != before || k.listed().Reason != "BootstrapFailing" {
			t.Errorf("%d more writes, and %+v", k.total()-before, k.listed())
		}
	})
}

func TestRestartOfTheDaemonOnAWorkingNodeWritesNothing(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		k := keepHost(w, bootstrapped)
		w.installCNI()
		w.join()
		w.with(func() { w.node.Annotations = map[string]string{"cluster.x-k8s.io/machine": "m"} })
		w.configure(byohID + "cni: {trial: false}")
		kill := w.daemon()
		sleep(time.Minute)
		before := k.total()
		kill()
		w.daemon()
		if sleep(time.Minute); k.total() != before || k.report().Reason != check.OK {
			t.Errorf("%d more writes, and %+v", k.total()-before, k.report())
		}
		w.configure(byohID + "cni: {expect: cilium}")
		if sleep(2 * time.Minute); k.report().Ready || k.report().Reason.Check() != check.CNI {
			t.Errorf("with the wrong CNI: %+v", k.report())
		}
	})
}
