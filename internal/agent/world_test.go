package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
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
	grant    register.Grant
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
	synctest.Test(t, func(t *testing.T) {
		root := fixture.Tree(t, map[string]string{"/config.yaml": settings, "/etc/machine-id": strings.Repeat("a", 32)})
		w := &world{t: t, logs: &zaptest.Buffer{}, situation: gate.WorkerJoin, changed: make(chan struct{})}
		listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: w}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })

		boot := time.Now().Add(-time.Minute)
		w.Options = Options{
			Platform: w, Root: root, StateDir: root.Path("/state"), RunDir: root.Path("/run"), ConfigPath: root.Path("/config.yaml"),
			Clock: func() (now clock.Instant) {
				w.with(func() { now = clock.Instant{Boot: "boot", Up: time.Since(boot) + w.paused, Wall: time.Now()} })
				return now
			},
			Network: health.Network{
				Dial: listener.dial, Watch: func(context.Context, func()) {},
				Path: func(netip.Addr) (health.Path, bool) { return health.Path{}, false },
			},
			AskRuntime: w.askRuntime, NewWatcher: func() Watcher { return Unwatched{} },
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
	h.Gatekeeper = true
	return h
}

func (w *world) wait(ctx context.Context) error {
	o := w.Options
	o.Platform = waiting{w}
	return Wait(ctx, o)
}

func (w *world) waiter() (kill func()) { return w.spawn(func(ctx context.Context) { _ = w.wait(ctx) }) }
func (w *world) daemon() (kill func()) {
	return w.spawn(func(ctx context.Context) { Run(ctx, w.Options) })
}

// join runs a whole join, up to the Node's birth.
func (w *world) join() {
	if err := w.wait(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	w.with(func() {
		w.situation, w.node = gate.Joined, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: w.grant.ProviderID}}
		w.node.APIVersion, w.node.Kind, w.node.Name, w.node.ResourceVersion = "v1", "Node", "n", "1"
	})
}

func (w *world) Observe(_ context.Context, c config.Config) (h register.Host) {
	e := kube.Endpoint{URL: "http://vip", Token: token}
	w.with(func() {
		h = register.Host{Situation: w.situation, Join: "j", NodeName: "n", Cluster: e, API: e, NodeVisible: true, Runtime: "/cri"}
	})
	if h.Situation == gate.Unconfigured {
		h.Cluster.URL = strings.Replace(c.APIServer.Endpoint, "https", "http", 1)
	}
	return h
}

func (w *world) Prepare(context.Context, register.Host, register.Grant) error {
	time.Sleep(w.preparing)
	return nil
}

func (w *world) Start(_ context.Context, _ register.Host, grant register.Grant) error {
	w.with(func() { w.started, w.grant = time.Now(), grant })
	return nil
}

func (w *world) Abort(register.Host) error { return nil }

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
			_, _ = fmt.Fprintf(rw, `{"type":"MODIFIED","object":%s}`+"\n", node)
			rw.(http.Flusher).Flush()
			select {
			case <-changed:
			case <-r.Context().Done():
			}
		}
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

// mark is the status and reason of NetworkUnavailable.
func (w *world) mark() (mark string) {
	w.with(func() {
		for _, c := range w.node.Status.Conditions {
			if c.Type == corev1.NodeNetworkUnavailable {
				mark = string(c.Status) + " " + c.Reason
			}
		}
	})
	return mark
}

// count returns the number of requests that contain text, and forgets none.
func (w *world) count(text string) (n int) {
	w.with(func() {
		n = len(slices.DeleteFunc(slices.Clone(w.requests), func(r string) bool { return !strings.Contains(r, text) }))
	})
	return n
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
