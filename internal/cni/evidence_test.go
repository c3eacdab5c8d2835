package cni

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/test/fixture"
)

func expect(t *testing.T, name string, v *Verifier, reason check.Reason, message string) {
	t.Helper()
	if got := v.Verify(t.Context()).CNI; got.Name != check.CNI || got.Reason != reason || !strings.Contains(got.Message, message) {
		t.Errorf("%s: got %s; want %s with %q", name, got, reason, message)
	}
}

// serve answers every request on a socket with that status.
func serve(t *testing.T, v *Verifier, socket string, code int) {
	t.Chdir(string(v.Root)) // a socket's path is short
	fixture.Write(t, v.Root, socket+".dir", "")
	listener, err := net.Listen("unix", "."+socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func TestNeeds(t *testing.T) {
	const (
		subnetEnv = "FLANNEL_SUBNET=10.244.1.1/24\nFLANNEL_IPMASQ=true\n"
		gateway   = `{"type":"bridge","isGateway":true,"ipam":{"type":"host-local",`
		thin      = `{"type":"multus","kubeconfig":"/etc/cni/net.d/multus.d/k",`
		thick     = `{"type":"multus-shim","clusterNetwork":`
	)
	inner := conflist("0.3.1", bridge)
	for name, c := range map[string]struct {
		plugin          string
		bridge          string
		reason          check.Reason
		message, socket string
	}{
		"no range":               {`{"type":"bridge","ipam":{"type":"host-local"}}`, "", check.CNIRangeMissing, "no range", ""},
		"an empty range":         {`{"type":"bridge","ipam":{"type":"host-local","ranges":[[]]}}`, "", check.CNIRangeMissing, "", ""},
		"containerd passes none": {`{"type":"bridge","capabilities":{"ipRanges":true},"ipam":{"type":"host-local"}}`, "", check.CNIRangeMissing, "", ""},
		"a placeholder":          {gateway + `"subnet":"${POD_CIDR}"}}`, "", check.CNIRangeMissing, "not a CIDR", ""},
		"host bits":              {gateway + `"subnet":"10.244.1.1/24"}}`, "", check.CNIRangeMissing, "only as 10.244.1.0/24", ""},
		"loopback alone":         {`{"type":"loopback"}`, "", check.CNIRangeMissing, "only loopback", ""},
		"no ipam":                {`{"type":"bridge"},{"type":"loopback"}`, "", check.CNIRangeMissing, "no address", ""},
		"ipam further on":        {`{"type":"bridge"},{"type":"macvlan","ipam":{"type":"host-local","subnet":"fd00::/64"}}`, "", check.OK, "what else macvlan needs", ""},
		"a range inline":         {`{"type":"bridge","runtimeConfig":{"ipRanges":[[{"subnet":"10.244.1.0/24"}]]},"ipam":{"type":"host-local"}}`, "", check.OK, "", ""},
		"a range in each form":   {gateway + `"subnet":"10.244.1.0/24","ranges":[[{"subnet":"10.244.2.0/24"}]]}}`, "", check.CNIBridgeStale, "both", ""},
		"two sets of ranges":     {gateway + `"ranges":[[{"subnet":"10.244.1.0/24"}],[{"subnet":"10.244.2.0/24"}]]}}`, "10.244.1.1/24", check.CNIBridgeStale, "both", ""},
		"one set of two":         {gateway + `"ranges":[[{"subnet":"10.244.1.0/24"},{"subnet":"10.244.2.0/24"}]]}}`, "10.244.1.1/24", check.OK, "", ""},
		"Multus around podman":   {thin + `"delegates":[` + strings.Replace(inner, "none0", "cni-podman0", 1) + `]}`, "", check.CNISampleNetwork, "delegate", ""},

		"stale bridge":             {gateway + `"subnet":"10.244.1.0/24"}}`, "10.244.200.1/24", check.CNIBridgeStale, "delete the bridge", ""},
		"the host's uplink":        {gateway + `"subnet":"192.0.2.0/24"}}`, "192.0.2.7/24 over bond0", check.CNIBridgeStale, "keep the bridge, which carries the host's bond0", ""},
		"the old address is first": {gateway + `"subnet":"10.244.1.0/24"}}`, "10.244.200.1/24 10.244.1.1/24", check.CNIBridgeStale, "10.244.200.1/24", ""},
		"another mask":             {gateway + `"subnet":"10.244.0.0/16"}}`, "10.244.0.1/24", check.CNIBridgeStale, "10.244.0.1/16", ""},
		"stale under Flannel":      {`{"type":"flannel"}`, "10.244.200.1/24", check.CNIBridgeStale, "10.244.1.1/24", ""},
		"Flannel's own bridge":     {`{"type":"flannel"}`, "10.244.1.1/24", check.OK, "", ""},
		"Flannel with no route":    {`{"type":"flannel","delegate":{"isGateway":false}}`, "192.0.2.7/24", check.OK, "", ""},
		"its own address":          {gateway + `"ranges":[[{"subnet":"fd00::/64"}],[{"subnet":"10.244.1.0/24"}]]}}`, "10.244.1.1/24", check.OK, "", ""},
		"a gateway of its own":     {gateway + `"subnet":"10.244.1.0/24","gateway":"10.244.1.254"}}`, "10.244.1.254/24", check.OK, "", ""},
		"IPv6 alone":               {gateway + `"subnet":"fd00::/64"}}`, "10.244.200.1/24", check.OK, "", ""},
		"forceAddress":             {gateway + `"subnet":"10.244.1.0/24"},"forceAddress":true}`, "10.244.200.1/24", check.OK, "", ""},
		"the host's own bridge":    {bridge, "192.0.2.7/24", check.OK, "", ""},
		"podman":                   {strings.Replace(bridge, "none0", "cni-podman0", 1), "", check.CNISampleNetwork, "podman", ""},
		"nerdctl":                  {strings.Replace(bridge, "none0", "nerdctl0", 1), "", check.CNISampleNetwork, "nerdctl", ""},
		"Antrea alone":             {`{"type":"antrea"}`, "", check.CNIDaemonNotReady, "Antrea's agent", ""},
		"Antrea has its range":     {`{"type":"antrea","ipam":{"type":"host-local"}}`, "", check.OK, "", "/var/run/antrea/cni.sock"},
		"Calico's kubeconfig":      {`{"type":"calico","nodename_file_optional":true,"kubernetes":{"kubeconfig":"/gone"}}`, "", check.CNIDaemonNotReady, "/gone", ""},
		"Multus's kubeconfig":      {`{"type":"multus","kubeconfig":"/gone"}`, "", check.CNIDaemonNotReady, "/gone", ""},
		"Multus's indicator":       {thin + `"readinessindicatorfile":"/gone"}`, "", check.CNIDaemonNotReady, "/gone", ""},
		"a delegate is missing":    {thin + `"delegates":[{"name":"n","type":"gone"}]}`, "", check.CNIPluginMissing, `"gone"`, ""},
		"a delegate's agent":       {thin + `"delegates":[` + conflist("0.3.1", `{"type":"cilium-cni"}`) + `]}`, "", check.CNIDaemonNotReady, "Cilium", ""},
		"a delegate works":         {thin + `"delegates":[` + inner + `]}`, "", check.OK, "what they need", ""},
		"a delegate in binDir":     {thin + `"binDir":"/more","delegates":[{"cniVersion":"0.3.1","name":"n","type":"x"}]}`, "", check.OK, "what else x needs", ""},
		"no delegate":              {`{"type":"multus-shim"}`, "", check.OK, "is not known", "/run/multus/multus.sock"},
		"a network by name":        {thin + `"clusterNetwork":"calico"}`, "", check.OK, "is not known", ""},
		"thick":                    {thick + `"/host/nets/1.conflist"}`, "", check.OK, "what they need", "/run/multus/multus.sock"},
		"thick, a directory":       {thick + `"/hostroot/nets"}`, "", check.OK, "what they need", "/run/multus/multus.sock"},
		"thick, a file is gone":    {thick + `"/host/nets/2.conflist"}`, "", check.CNIConfigInvalid, "2.conflist", "/run/multus/multus.sock"},
		"thick, its own file":      {thick + `"/in/its/image.conf"}`, "", check.OK, "is not known", "/run/multus/multus.sock"},
		"thick, back to itself":    {thick + `"` + confFile + `"}`, "", check.OK, "", "/run/multus/multus.sock"},
	} {
		t.Run("", func(t *testing.T) {
			v := verifier(t, containerd, files{
				confFile: conflist("0.3.1", c.plugin), "/run/flannel/subnet.env": subnetEnv, "/etc/cni/net.d/multus.d/k": "",
				"/nets/1.conflist": inner, "/more/x": plugin("exit 0"), "/opt/cni/bin/loopback": plugin("exit 0"), "/opt/cni/bin/macvlan": plugin("exit 0"),
			})
			address, uplink, _ := strings.Cut(c.bridge, " over ")
			v.addressesOf = func(string) []string { return strings.Fields(address) }
			v.uplinkOf = func(string) string { return uplink }
			if c.socket != "" {
				serve(t, v, c.socket, http.StatusOK)
			}
			expect(t, name, v, c.reason, c.message)
		})
	}
}

func TestMultusWithTheRuntimesOwnDirectory(t *testing.T) {
	runtime := containerd
	runtime.ConfDir = "/srv/net.d"
	v := verifier(t, runtime, files{
		"/srv/net.d/00-multus.conflist": conflist("0.3.1", `{"type":"multus-shim","clusterNetwork":"/host/etc/cni/net.d/10.conflist"}`),
		"/srv/net.d/10.conflist":        conflist("0.3.1", bridge), DefaultConfDir + "/.keep": "",
	})
	serve(t, v, "/run/multus/multus.sock", http.StatusOK)
	expect(t, "its delegate", v, check.OK, "what they need")
}

func TestCilium(t *testing.T) {
	for code, want := range map[int]check.Reason{200: check.OK, 404: check.OK, 503: check.CNIDaemonNotReady} {
		v := verifier(t, containerd, files{confFile: conflist("0.3.1", `{"type":"cilium-cni"}`)})
		serve(t, v, ciliumSocket, code)
		expect(t, http.StatusText(code), v, want, "")
	}
}

func TestFileOfAnEarlierJoin(t *testing.T) {
	for _, plugin := range []string{`{"type":"multus","kubeconfig":"/multus.d/k"}`, strings.Replace(bridge, `"none0"`, `"kube-bridge","name":"kubernetes"`, 1)} {
		v := verifier(t, containerd, files{confFile: conflist("0.3.1", plugin), "/multus.d/k": ""})
		v.StaleBefore = time.Now().Add(time.Minute)
		expect(t, "after a reboot", v, check.OK, "")
		v.JoinedAt = v.StaleBefore
		expect(t, "after a join", v, check.CNIDaemonNotReady, "from before this join")
	}
}

func TestBridgeThatOnlySharesKubeRoutersName(t *testing.T) {
	v := verifier(t, containerd, files{confFile: conflist("0.3.1", strings.Replace(bridge, "none0", "kube-bridge", 1))})
	v.StaleBefore, v.JoinedAt = time.Now().Add(time.Minute), time.Now().Add(time.Minute)
	expect(t, "from before the join", v, check.OK, "")
}

func TestRangeFromElsewhere(t *testing.T) {
	passed := conflist("0.3.1", `{"type":"bridge","capabilities":{"ipRanges":true},"ipam":{"type":"host-local"}}`)
	expect(t, "cri-dockerd passes one", verifier(t, Runtime{Name: "docker", NetworkReady: true}, files{confFile: passed}), check.OK, "")
	canal := conflist("0.3.1", `{"type":"calico","nodename_file_optional":true,"ipam":{"type":"host-local","subnet":"usePodCidr"}}`)
	v := verifier(t, containerd, files{confFile: canal})
	expect(t, "the Node has one, or cannot be read", v, check.OK, "")
	v.NoPodCIDR = true
	expect(t, "the Node has none", v, check.CNIRangeMissing, "no pod CIDR")
}

func TestRuntimesSample(t *testing.T) {
	own := strings.Replace(conflist("1.0.0", bridge), `"net"`, `"containerd-net"`, 1)
	expect(t, "with a range of its own", verifier(t, containerd, files{confFile: own}), check.OK, "")
	v := verifier(t, containerd, files{confFile: strings.Replace(own, "10.244.1.0/24", "10.88.0.0/16", 1)})
	expect(t, "as it comes", v, check.CNISampleNetwork, "containerd")
	if got := v.Verify(t.Context()).Leftovers; got.Reason != check.CNISampleNetwork || !got.Warning {
		t.Error(got)
	}
	v.Config.Expect = "containerd-net"
	expect(t, "expected", v, check.OK, "")
}

func TestLatchHidesNoFaultAndIsNoConfig(t *testing.T) {
	tree := files{DefaultConfDir + "/" + latch.Name: "{}"}
	latched := Runtime{Name: "containerd"}
	if r := verifier(t, latched, tree).Verify(t.Context()); r.CNI.Reason != check.CNIConfigMissing || r.Snapshot != "" || r.IgnoresLatch {
		t.Errorf("%+v", r)
	}
	tree[confFile] = conflist("1.0.0", `{"type":"gone"}`)
	expect(t, "broken", verifier(t, latched, tree), check.CNIPluginMissing, "gone")
	tree[confFile] = conflist("1.0.0", bridge)
	expect(t, "working", verifier(t, latched, tree), check.CNILatched, "")
	expect(t, "no loopback", verifier(t, Runtime{Name: "containerd", CallsLoopback: true}, tree), check.CNIPluginMissing, "loopback")
	for _, runtime := range []Runtime{{Name: "cri-o"}, {Name: "docker"}, {Name: "containerd", HasTemplate: true}} {
		if r := verifier(t, runtime, tree).Verify(t.Context()); r.TakesLatch {
			t.Errorf("%+v takes the latch", runtime)
		}
	}
}

func TestRuntimeThatWaitsForAPlugin(t *testing.T) {
	hangs := Runtime{Name: "containerd", StatusHangs: true}
	tree := files{confFile: conflist("1.1.0", bridge+`,{"type":"x"}`), "/opt/cni/bin/x": plugin("sleep 60")}
	expect(t, "STATUS hangs", verifier(t, hangs, tree), check.CNIStatusFailing, "the plugin x gave no answer")
	tree["/opt/cni/bin/x"] = plugin("exit 0")
	if r := verifier(t, hangs, tree).Verify(t.Context()); r.Runtime.Reason != check.RuntimeUnavailable || r.CNI.OK {
		t.Errorf("%+v", r)
	}
}

func TestHealthURLWithACAFile(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for file, fault := range map[string]string{"/ca": "", "": "unknown authority", "/gone": "no such file", confFile: "holds no certificate"} {
		v, want := verifier(t, containerd, files{confFile: conflist("1.0.0", bridge), "/ca": string(ca)}), check.CNIHealthFailing
		if v.Config = (config.CNI{HealthURL: server.URL, HealthCAFile: file}); fault == "" {
			want = check.OK
		}
		expect(t, file, v, want, fault)
	}
}
