package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	corev1 "k8s.io/api/core/v1"

	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
	"nodegate/test/fixture"
)

const token = "abcdef.0123456789abcdef"

// world is a host and its apiserver inside a synctest bubble. The loop, its probes and its client are the real ones.
type world struct {
	Options
	t    *testing.T
	logs *zaptest.Buffer

	mu        sync.Mutex
	situation gate.Situation
	// paused is time that passed on the boot clock alone, as in a suspend.
	paused   time.Duration
	started  time.Time
	args     register.KubeletArgs
	node     *corev1.Node
	changed  chan struct{} // closed and replaced when the Node changes
	requests []string
	// fault may answer in place of the apiserver, and reports whether it has.
	fault        func(w http.ResponseWriter, r *http.Request) bool
	runtimeHangs bool
	// preparing is how long each Prepare takes.
	preparing time.Duration
}

func inBubble(t *testing.T, settings string, test func(t *testing.T, w *world)) {
	fixture.Bubble(t, func(t *testing.T) {
		root := fixture.Tree(t, map[string]string{"/config.yaml": settings, "/etc/machine-id": strings.Repeat("a", 32)})
		w := &world{t: t, logs: &zaptest.Buffer{}, situation: gate.WorkerJoin, changed: make(chan struct{})}
		listener := fixture.NewListener()
		server := &http.Server{Handler: w}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })

		boot := time.Now().Add(-time.Minute)
		w.Options = Options{
			Reader: w, Starter: w, Root: root, StateDir: root.Path("/state"), RunDir: root.Path("/run"), ConfigPath: root.Path("/config.yaml"),
			Clock: func() (now clock.Instant) {
				w.with(func() { now = clock.Instant{Boot: "boot", Up: time.Since(boot) + w.paused, Wall: time.Now()} })
				return now
			},
			Network: health.Network{
				Dial: listener.Dial, Watch: func(context.Context, func()) {},
				Path: func(netip.Addr) (health.Path, bool) { return health.Path{}, false },
			},
			Pods: idleHost{}, Units: idleHost{}, AskRuntime: w.askRuntime, NewWatcher: func() *hostfs.Watcher { return new(hostfs.Watcher) },
			Log: zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(w.logs), zap.InfoLevel)),
		}
		test(t, w)
	})
}

func (w *world) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// sleep lets time pass, and then lets everything come to rest.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// spawn runs a process until the result is called, or the test ends.
func (w *world) spawn(process func(context.Context)) (kill func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { process(ctx) })
	kill = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(kill)
	return kill
}

type waiting struct{ *world }

func (w waiting) Observe(ctx context.Context, c config.Config) register.Host {
	h := w.world.Observe(ctx, c)
	h.OwnsKubeletStart = true
	return h
}

func (w *world) wait(ctx context.Context) error {
	o := w.Options
	o.Reader = waiting{w}
	if PassThrough(ctx, o) {
		return nil
	}
	return Wait(ctx, o)
}

func (w *world) waiter() (kill func()) { return w.spawn(func(ctx context.Context) { _ = w.wait(ctx) }) }
func (w *world) daemon(more ...Output) (kill func()) {
	return w.spawn(func(ctx context.Context) { _ = RunDaemon(ctx, w.Options, append(more, Log(w.Options, clock.Never))...) })
}

// join runs a whole join, up to when the Node is created.
func (w *world) join() {
	if err := w.wait(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	w.with(func() {
		w.situation, w.node = gate.Joined, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: w.args.ProviderID}}
		w.node.APIVersion, w.node.Kind, w.node.Name, w.node.ResourceVersion = "v1", "Node", "n", "1"
	})
}

func (w *world) Observe(_ context.Context, c config.Config) (h register.Host) {
	e := kube.Endpoint{URL: "http://vip", Token: token}
	w.with(func() {
		h = register.Host{Host: gate.Host{Situation: w.situation, Join: "j", CanPatchNode: true}, Cluster: e, API: e, Runtime: "/cri"}
		h.NodeName = "n"
	})
	if h.Situation == gate.Unconfigured {
		h.Cluster.URL = strings.Replace(c.APIServer.Endpoint, "https", "http", 1)
	}
	return h
}

func (w *world) Prepare(context.Context, register.Host, register.KubeletArgs) error {
	time.Sleep(w.preparing)
	return nil
}

func (w *world) Start(_ context.Context, _ register.Host, args register.KubeletArgs) error {
	w.with(func() { w.started, w.args = time.Now(), args })
	return nil
}

func (w *world) Describe() register.Details { return register.Details{} }

func (w *world) startedAt() (at time.Time) {
	w.with(func() { at = w.started })
	return at
}

func (w *world) askRuntime(ctx context.Context, _ string) (cni.Runtime, error) {
	var hangs bool
	if w.with(func() { hangs = w.runtimeHangs }); hangs {
		<-ctx.Done()
	}
	return cni.Runtime{Name: "containerd", NetworkReady: true}, ctx.Err()
}

func (w *world) setFault(f func(http.ResponseWriter, *http.Request) bool) {
	w.with(func() { w.fault = f })
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var fault func(http.ResponseWriter, *http.Request) bool
	w.with(func() { w.requests, fault = append(w.requests, r.Method+" "+r.URL.RequestURI()), w.fault })
	if fault == nil || !fault(rw, r) {
		w.serve(rw, r)
	}
}

// listedWithNode is the version of a list that has the Node. As on a real apiserver, only a watch from there hears of its deletion.
const listedWithNode = "7"

func (w *world) serve(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Content-Type", "application/json")
	body, _ := io.ReadAll(r.Body)
	node, _ := w.nodeJSON()
	switch {
	case r.URL.Path == "/readyz":
		_, _ = rw.Write([]byte("ok"))
	case r.Method == http.MethodPost:
		_, _ = rw.Write(body)
	case r.URL.Query().Has("watch"):
		for r.Context().Err() == nil {
			node, changed := w.nodeJSON()
			if string(node) != "null" {
				_, _ = fmt.Fprintf(rw, `{"type":"MODIFIED","object":%s}`+"\n", node)
			} else if r.URL.Query().Get("resourceVersion") == listedWithNode {
				_, _ = fmt.Fprintln(rw, `{"type":"DELETED","object":{"apiVersion":"v1","kind":"Node"}}`)
			}
			rw.(http.Flusher).Flush()
			select {
			case <-changed:
			case <-r.Context().Done():
			}
		}
	case r.URL.Path == "/api/v1/nodes" && string(node) == "null":
		_, _ = fmt.Fprint(rw, `{"apiVersion":"v1","kind":"NodeList"}`)
	case r.URL.Path == "/api/v1/nodes":
		_, _ = fmt.Fprintf(rw, `{"apiVersion":"v1","kind":"NodeList","metadata":{"resourceVersion":%q},"items":[%s]}`, listedWithNode, node)
	case string(node) == "null":
		refuse(rw, http.StatusNotFound, "NotFound")
	case r.Method == http.MethodPatch && !w.patch(body):
		refuse(rw, http.StatusConflict, "Conflict")
	default:
		_, _ = rw.Write(node)
	}
}

// refuse answers as a careless server might, with the credential in its message.
func refuse(rw http.ResponseWriter, code int, reason string) bool {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(code)
	_, _ = fmt.Fprintf(rw, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"for %s"}`, code, reason, token)
	return true
}

func (w *world) nodeJSON() (node []byte, changed chan struct{}) {
	w.with(func() {
		node, _ = json.Marshal(w.node)
		changed = w.changed
	})
	return node, changed
}

func (w *world) patch(body []byte) (applied bool) {
	var patch corev1.Node
	_ = json.Unmarshal(body, &patch)
	w.with(func() {
		// Only an apply names its kind. It conflicts with another party's NetworkUnavailable.
		taken := patch.Kind != "" && slices.ContainsFunc(w.node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeNetworkUnavailable && c.Reason != patch.Status.Conditions[0].Reason
		})
		if applied = !taken && (patch.ResourceVersion == "" || patch.ResourceVersion == w.node.ResourceVersion); !applied {
			return
		}
		if note, cordons := patch.Annotations["nodegate/cordoned"]; cordons {
			w.node.Annotations, w.node.Spec.Unschedulable = patch.Annotations, patch.Spec.Unschedulable
			if note == "" {
				w.node.Annotations = nil
			}
		}
		for _, c := range patch.Status.Conditions {
			w.node.Status.Conditions = append(slices.DeleteFunc(w.node.Status.Conditions, func(old corev1.NodeCondition) bool { return old.Type == c.Type }), c)
		}
		version, _ := strconv.Atoi(w.node.ResourceVersion)
		w.node.ResourceVersion = strconv.Itoa(version + 1)
		close(w.changed)
		w.changed = make(chan struct{})
	})
	return applied
}

// networkUnavailable is the status and reason of NetworkUnavailable.
func (w *world) networkUnavailable() (shown string) {
	w.with(func() {
		for _, c := range w.node.Status.Conditions {
			if c.Type == corev1.NodeNetworkUnavailable {
				shown = string(c.Status) + " " + c.Reason
			}
		}
	})
	return shown
}

// count returns the number of requests that contain text, and forgets none.
func (w *world) count(text string) (n int) {
	w.with(func() {
		n = len(slices.DeleteFunc(slices.Clone(w.requests), func(r string) bool { return !strings.Contains(r, text) }))
	})
	return n
}
