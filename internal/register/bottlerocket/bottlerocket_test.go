package bottlerocket

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/record"
	"nodegate/internal/register"
	"nodegate/test/certs"
	"nodegate/test/fixture"
	"nodegate/test/settingsapi"
)

const (
	id    = "tinkerbell://a/b"
	token = "abcdef.0123456789abcdef"
)

// machine is a Bottlerocket host without a kubelet.
type machine struct {
	container Container
	api       *settingsapi.Server

	mu             sync.Mutex
	calls, commits int
	// intercept answers a call in place of serve, which is the API's own handling of it.
	intercept func(n int, w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter))
}

func newMachine(t *testing.T, more map[string]string) *machine {
	root := fixture.Tree(t, map[string]string{"/.bottlerocket/host-containers/current/user-data": "", "/.bottlerocket/rootfs/etc/os-release": ""})
	container, _ := Detect(root)
	short, _ := os.MkdirTemp("", "api") // a socket's path has to be short
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	container.Socket = filepath.Join(short, "sock")
	m := &machine{container: container}
	m.api = &settingsapi.Server{Dir: t.TempDir(), Apply: func(live settingsapi.Settings, _ []string) error {
		if live.Text("kubernetes.standalone-mode") == "false" && live.Text("kubernetes.provider-id") == "" {
			t.Error("kubelet would have registered without its ID")
		}
		return settingsapi.Render(string(container.Host), live)
	}}
	settings := map[string]string{
		"standalone-mode": "true", "api-server": `"https://vip"`, "bootstrap-token": `"` + token + `"`, "hostname-override": `"n"`,
		"cluster-certificate": `"` + base64.StdEncoding.EncodeToString([]byte("CERTIFICATE")) + `"`,
	}
	for _, values := range []map[string]string{settings, more} {
		for key, value := range values {
			_ = m.api.Store("settings.kubernetes."+key, json.RawMessage(value))
		}
	}
	_ = m.api.Apply(m.api.Live(), nil)

	listener, err := net.Listen("unix", container.Socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: m}}
	server.Start()
	t.Cleanup(m.api.Settle)
	t.Cleanup(server.Close)
	return m
}

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	serve := func(w http.ResponseWriter) {
		if strings.Contains(r.URL.Path, "commit") {
			m.commits++
		}
		m.api.ServeHTTP(w, r)
	}
	if m.calls++; m.intercept != nil {
		m.intercept(m.calls, w, r, serve)
	} else {
		serve(w)
	}
}

func (m *machine) setIntercept(f func(int, http.ResponseWriter, *http.Request, func(http.ResponseWriter))) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = f
}

// run is one life of the agent.
func (m *machine) run(t *testing.T) (register.Host, error) {
	p := &Platform{Container: m.container}
	h := p.Observe(t.Context(), config.Default())
	for _, marker := range h.Markers {
		_ = marker.Keep()
	}
	if h.Kubelet.Blocks() {
		return h, fmt.Errorf("%s", h.Kubelet)
	}
	args := register.KubeletArgs{ProviderID: id}
	if err := p.Prepare(t.Context(), h, args); err != nil {
		return h, err
	}
	return h, p.Start(t.Context(), h, args)
}

func (m *machine) converged(t *testing.T, what string) {
	t.Helper()
	m.api.Settle()
	h, err := m.run(t)
	live := m.api.Live()
	if err != nil || h.Situation != gate.Joined || live.Text("kubernetes.provider-id") != id || live.Text("kubernetes.standalone-mode") != "false" || m.commits != 2 {
		t.Errorf("%s: %v, %s, %d commits, %s", what, err, h.Situation, m.commits, live)
	}
}

func TestKilledBeforeOrAfterEachCall(t *testing.T) {
	for _, after := range []bool{false, true} {
		for killAt, lived := 1, false; !lived; killAt++ {
			m := newMachine(t, nil)
			m.setIntercept(func(n int, w http.ResponseWriter, _ *http.Request, serve func(http.ResponseWriter)) {
				if n < killAt {
					serve(w)
					return
				}
				if n == killAt && after {
					serve(httptest.NewRecorder())
				}
				panic(http.ErrAbortHandler)
			})
			_, err := m.run(t)
			if lived = err == nil; lived && killAt < 8 {
				t.Fatalf("only %d calls were made", killAt)
			}
			m.setIntercept(nil)
			if _, err := m.run(t); err != nil {
				t.Error(err)
			}
			m.converged(t, fmt.Sprintf("killed at call %d, after=%v", killAt, after))
		}
	}
}

func TestCommitIsReadBack(t *testing.T) {
	for name, reply := range map[string]func(http.ResponseWriter){
		"a lost reply": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a 422":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnprocessableEntity) },
	} {
		m := newMachine(t, nil)
		m.setIntercept(func(_ int, w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
			if !strings.Contains(r.URL.Path, "commit") {
				serve(w)
				return
			}
			serve(httptest.NewRecorder())
			reply(w)
		})
		if _, err := m.run(t); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		m.converged(t, name)
	}
}

func TestAnotherWritersIDIsNeverReplaced(t *testing.T) {
	m := newMachine(t, nil)
	p := &Platform{Container: m.container}
	h := p.Observe(t.Context(), config.Default())
	_ = m.api.Store(keyProviderID, json.RawMessage(`"aws-snow:///theirs"`))
	if err := p.Prepare(t.Context(), h, register.KubeletArgs{ProviderID: id}); err == nil || m.commits > 0 {
		t.Fatal(err, m.commits)
	}
}

func TestStandaloneIsTheOperatorsOnceJoined(t *testing.T) {
	m := newMachine(t, nil)
	_, _ = m.run(t)
	_ = m.api.Store(keyStandalone, json.RawMessage("true"))
	if h, _ := m.run(t); h.Kubelet.Reason != check.StandaloneAfterJoin || h.OwnsKubeletStart || m.commits != 2 {
		t.Fatal(h, m.commits)
	}
}

func TestKubeletWithoutAClusterStaysStandalone(t *testing.T) {
	m := newMachine(t, map[string]string{"api-server": `""`})
	if _, err := m.run(t); err == nil || m.api.Live().Text("kubernetes.standalone-mode") != "true" {
		t.Fatal(err, m.api.Live())
	}
	_ = m.api.Store("settings.host-containers.kubeadm-bootstrap.enabled", json.RawMessage("false")) // EKS Anywhere's etcd machine
	if h, err := m.run(t); err != nil || h.OwnsKubeletStart || h.Kubelet.Reason != check.StandaloneOwnedElsewhere {
		t.Fatal(h, err)
	}
}

func TestBadRepliesAreNeitherKeptNorShown(t *testing.T) {
	for code, body := range map[int]string{500: token, 200: `{"kubernetes":"` + token, 201: `{"x":"` + strings.Repeat(token, 1<<16) + `"}`} {
		m := newMachine(t, nil)
		m.setIntercept(func(_ int, w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
			http.Error(w, body, code)
		})
		if h, _ := m.run(t); h.Kubelet.Reason != check.SettingsUnavailable || strings.Contains(h.Kubelet.Message, token) {
			t.Error(h.Kubelet)
		}
	}
}

func TestIAMCredentialIsKubeletsOwn(t *testing.T) {
	m := newMachine(t, map[string]string{"authentication-mode": `"aws"`, "cluster-certificate": realCA(t)})
	h := (&Platform{Container: m.container}).Observe(t.Context(), config.Default())
	if e := h.Cluster; !h.CanPatchNode || e.Token != "" || e.PluginRoot != string(m.container.Host) || !strings.Contains(e.Plugin, "aws-iam-authenticator") || !strings.Contains(e.Plugin, "HOME=/root") {
		t.Fatalf("%#v", e)
	}
	m.container.Host = ""
	if h = (&Platform{Container: m.container}).Observe(t.Context(), config.Default()); h.CanPatchNode || h.Cluster.HasCredential() {
		t.Fatalf("%#v", h.Cluster)
	}
}

func TestPlutosIDIsComparedWithTheInstances(t *testing.T) {
	const own, other = "aws:///us-west-2a/i-0123abcd", "aws:///us-west-2a/i-ffffffff"
	var down atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = fmt.Fprint(w, map[string]string{"token": "t", "availability-zone": "us-west-2a", "instance-id": "i-0123abcd"}[filepath.Base(r.URL.Path)])
	}))
	defer service.Close()
	c := config.Default()
	c.ProviderID.Name, c.ProviderID.MetadataURL = "aws", service.URL
	findings := func(p *Platform) [2]check.Check {
		resolver, store := p.Observe(t.Context(), c).Resolver(p.Host, c.ProviderID), record.Disk(t.TempDir())
		p.metadata.asked = time.Time{}
		return [2]check.Check{resolver.Resolve(t.Context(), store).Check, resolver.Audit(store, &resolver.GivenID).Check}
	}
	expect := func(what string, p *Platform, reason check.Reason, ok bool) {
		for _, found := range findings(p) {
			if found.Reason != reason || found.OK != ok {
				t.Errorf("%s: %+v", what, found)
			}
		}
	}
	with := func(id string) *Platform {
		return &Platform{Container: newMachine(t, map[string]string{"authentication-mode": `"aws"`, "provider-id": `"` + id + `"`}).container}
	}
	wrong, late := with(other), with(other)
	expect("its own ID", with(own), check.OK, true)
	expect("another's ID", wrong, check.IDFromOtherHost, false)
	down.Store(true)
	expect("another's ID, once the service is down", wrong, check.IDFromOtherHost, false)
	expect("a service that has never answered", late, check.IDSourceUnavailable, true)
	down.Store(false)
	expect("a service that answers at last", late, check.IDFromOtherHost, false)
}

func TestStandaloneModeThatIsNotAppliedIsNamed(t *testing.T) {
	m := newMachine(t, map[string]string{"standalone-mode": "false", "provider-id": `"` + id + `"`})
	_ = m.api.Store(keyStandalone, json.RawMessage("true"))
	if h := (&Platform{Container: m.container}).Observe(t.Context(), config.Default()); h.Kubelet.Reason != check.NotStandalone || !h.OwnsKubeletStart {
		t.Fatal(h)
	}
}

func TestObserveModeTellsAnOldEKSNodeFromANewOne(t *testing.T) {
	c := config.Default()
	c.Hold.Mode = config.ModeObserve
	for age, situation := range map[time.Duration]gate.Situation{0: gate.WorkerJoin, time.Hour: gate.Joined} {
		m := newMachine(t, map[string]string{"authentication-mode": `"aws"`, "standalone-mode": "false", "provider-id": `"` + id + `"`})
		_ = os.Chtimes(m.container.Host.Path(kubeconfigFile), time.Time{}, time.Now().Add(-age))
		if h := (&Platform{Container: m.container}).Observe(t.Context(), c); h.Situation != situation || h.Kubelet.Warning {
			t.Errorf("%s: %+v", age, h)
		}
	}
}

func realCA(t *testing.T) string {
	pair, err := certs.SelfSigned(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return `"` + base64.StdEncoding.EncodeToString(pair.Cert) + `"`
}

// Without pluto, as on a hybrid node, the ID is the provider's to give.
func TestIAMWithoutAnIDGetsOne(t *testing.T) {
	m := newMachine(t, map[string]string{"authentication-mode": `"aws"`})
	if _, err := m.run(t); err != nil {
		t.Fatal(err)
	}
	m.converged(t, "IAM")
}

func TestMarkerOfTheFirstReleaseStillCounts(t *testing.T) {
	const instance = "aws:///z/i-1"
	m := newMachine(t, map[string]string{"authentication-mode": `"aws"`, "provider-id": `"` + instance + `"`, "standalone-mode": "false"})
	for _, marker := range []string{sawStandalone, joined} {
		_ = os.WriteFile(filepath.Join(m.container.Storage, marker), nil, 0o644)
	}
	if h, err := m.run(t); err != nil || h.Situation != gate.Joined || h.Kubelet.Warning {
		t.Fatal(h, err)
	}
	_ = m.api.Store(keyStandalone, json.RawMessage("true"))
	if h, _ := m.run(t); h.Kubelet.Reason != check.StandaloneAfterJoin || m.commits != 0 {
		t.Fatal(h, m.commits)
	}
}

func TestEndpointOutlastsAnOutageOfTheAPI(t *testing.T) {
	m := newMachine(t, nil)
	p := &Platform{Container: m.container}
	before := p.Observe(t.Context(), config.Default())
	m.setIntercept(func(int, http.ResponseWriter, *http.Request, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) })
	if h := p.Observe(t.Context(), config.Default()); h.Kubelet.Reason != check.SettingsUnavailable || h.Cluster != before.Cluster || h.Join != before.Join {
		t.Fatal(h)
	}
}

func TestStackedEtcdIsNotAwaited(t *testing.T) {
	for sign, servers := range map[string]string{"": "https://127.0.0.1:2379", signsOfStackedEtcd[0]: "https://n:2379", signsOfStackedEtcd[1]: "https://n:2379", "/other": "https://n:2379"} {
		m := newMachine(t, nil)
		_ = hostfs.Replace(m.container.Host.Path(apiServerManifests[1]), []byte("spec: {containers: [{command: [--etcd-servers="+servers+"]}]}"), 0o644)
		_ = hostfs.Replace(m.container.Host.Path(sign), nil, 0o644)
		h := (&Platform{Container: m.container}).Observe(t.Context(), config.Default())
		if h.Situation != gate.ControlPlaneJoin || (h.Etcd.Servers != "") != (sign == "/other") || h.NoEtcd.Applies() {
			t.Errorf("%q: %+v", sign, h)
		}
	}
}

func TestOnlyAJoinsReleaseIsHeld(t *testing.T) {
	const release = "set kubernetes.api-server=https://vip kubernetes.cluster-certificate=Q0E= settings.kubernetes.bootstrap-token=t kubernetes.standalone-mode=false"
	files := map[string]string{"/.bottlerocket/host-containers/current/.ran": "", config.EKSABin + "/nodegate": ""}
	first, _ := Detect(fixture.Tree(t, files))
	files[joinConfig] = ""
	joining, _ := Detect(fixture.Tree(t, files))
	if got, _ := parseCall(strings.Fields(release)); !joining.IsJoinCall(strings.Fields(release)) || got != (call{"https://vip", "Q0E=", "t"}) {
		t.Error(got)
	}
	if first.IsJoinCall(strings.Fields(release)) {
		t.Error("a first control plane is held")
	}
	for _, other := range []string{"", "set", "get" + release[3:], strings.Replace(release, "false", "true", 1), "set kubernetes.standalone-mode=false"} {
		if joining.IsJoinCall(strings.Fields(other)) {
			t.Errorf("%q is held", other)
		}
	}
}

func TestRuntimesSocketIsTheSettings(t *testing.T) {
	p := &Platform{Container: newMachine(t, map[string]string{"container-runtime-endpoint": `"unix:///run/proxy.sock"`}).container}
	if h := p.Observe(t.Context(), config.Default()); h.Runtime != "/run/proxy.sock" || p.Describe().RuntimeSocket != h.Runtime {
		t.Error(h.Runtime)
	}
}

func TestLockdownIsNamed(t *testing.T) {
	m := newMachine(t, nil)
	m.setIntercept(func(_ int, w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	if h, _ := m.run(t); !strings.Contains(h.Kubelet.Message, "apiclient lockdown") || !strings.Contains(h.Kubelet.Remedy, "locked down") {
		t.Errorf("%+v", h.Kubelet)
	}
}

func TestAuthenticatorRunsInFIPSModeWhereTheHostDoes(t *testing.T) {
	m := newMachine(t, map[string]string{"authentication-mode": `"aws"`, "cluster-certificate": realCA(t)})
	for enabled, want := range map[string]bool{"0": false, "1": true} {
		fixture.Write(t, m.container.Own, "/proc/sys/crypto/fips_enabled", enabled)
		plugin := (&Platform{Container: m.container}).Observe(t.Context(), config.Default()).Cluster.Plugin
		if plugin == "" || strings.Contains(plugin, "GODEBUG=fips140=on") != want {
			t.Errorf("fips_enabled=%s: %s", enabled, plugin)
		}
	}
}

func TestNodeWithANewOSVolumeIsReleasedAgain(t *testing.T) {
	boot := func(storage string, at time.Time) *machine {
		m := newMachine(t, nil)
		m.container.Storage = storage
		fixture.Write(t, m.container.Host, userDataRan, "")
		_ = os.Chtimes(m.container.Host.Path(userDataRan), at, at)
		return m
	}
	first := boot(t.TempDir(), time.Now().Add(-time.Hour))
	_, _ = first.run(t)
	first.converged(t, "the first volume")

	second := boot(first.container.Storage, time.Now())
	pair, _ := certs.SelfSigned(time.Now())
	fixture.Write(t, second.container.Host, certificateFile, string(pair.Cert)+string(pair.Key))
	// The user data's token has long expired.
	if h, err := second.run(t); err != nil || !h.OwnsKubeletStart || h.Cluster.Token != "" || h.Cluster.Cert == "" {
		t.Fatal(h, err)
	}
	second.converged(t, "the second volume")
	_ = second.api.Store(keyStandalone, json.RawMessage("true"))
	if h, _ := second.run(t); h.Kubelet.Reason != check.StandaloneAfterJoin {
		t.Fatal(h)
	}
}
