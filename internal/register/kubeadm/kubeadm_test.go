package kubeadm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register"
	"nodegate/test/fixture"
)

type files = map[string]string

type fakeSystemd struct {
	unit     Unit
	startErr error
}

func (f fakeSystemd) Kubelet(context.Context) (Unit, error) { return f.unit, nil }
func (f fakeSystemd) Start(context.Context, string) error   { return f.startErr }
func (f fakeSystemd) Restart(context.Context, string) error { return nil }

func kubeconfig(server, user string) string {
	return "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n" +
		"clusters: [{name: k, cluster: {server: 'https://" + server + "'}}]\nusers: [{name: u, user: {" + user + "}}]\n"
}

const (
	manifest    = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	certificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	secret      = "abcdef.0123456789abcdef"
)

var (
	bootstrap = kubeconfig("vip", "token: "+secret)
	rotating  = kubeconfig("vip", "client-certificate: "+certificate+", client-key: "+certificate)
)

func apiserver(etcd string) string {
	return "spec: {containers: [{command: [kube-apiserver, '--etcd-servers=" + etcd + "']}]}"
}

func platform(t *testing.T, tree files) *PreStart {
	unit := stockUnit
	unit.PreCommands = [][]string{{"nodegate wait"}}
	return &PreStart{Platform: Platform{
		Root: fixture.Tree(t, tree), Systemd: fakeSystemd{unit: unit},
		Hostname: func() (string, error) { return "Node-1 ", nil },
	}}
}

func observe(t *testing.T, p *PreStart) register.Host {
	return p.Observe(t.Context(), config.Default())
}

func TestSituations(t *testing.T) {
	local := kubeconfig("self", "token: "+secret)
	for name, c := range map[string]struct {
		files     files
		situation gate.Situation
		endpoint  string
		problem   bool
	}{
		"nothing written":              {nil, gate.Unconfigured, "", false},
		"worker":                       {files{defaultBootstrap: bootstrap}, gate.WorkerJoin, "vip", false},
		"half written":                 {files{defaultBootstrap: bootstrap[:len(bootstrap)-5]}, gate.WorkerJoin, "", true},
		"kubelet.conf proves nothing":  {files{defaultBootstrap: bootstrap, defaultKubeconfig: rotating, "/var/lib/kubelet/pods/x": ""}, gate.WorkerJoin, "vip", false},
		"abandoned":                    {files{defaultKubeconfig: rotating}, gate.Incomplete, "", true},
		"control plane, local mode":    {files{defaultBootstrap: local, adminKubeconfig: kubeconfig("vip", ""), manifest: apiserver("https://127.0.0.1:2379")}, gate.ControlPlaneJoin, "vip", false},
		"never its own apiserver":      {files{defaultBootstrap: local, manifest: apiserver("https://e:2379")}, gate.ControlPlaneJoin, "", true},
		"first control plane":          {files{defaultKubeconfig: local, adminKubeconfig: kubeconfig("vip", ""), manifest: apiserver("https://e:2379")}, gate.FirstControlPlane, "vip", false},
		"joined, without rotation":     {files{defaultKubeconfig: local, "/var/lib/kubelet/pods/x": ""}, gate.Joined, "self", false},
		"joined, all else broken":      {files{certificate: "-> /var/lib/kubelet/pki/real.pem", "/var/lib/kubelet/pki/real.pem": "", defaultKubeconfig: "", defaultBootstrap: bootstrap}, gate.Joined, "", true},
		"in the middle of a rotation":  {files{"/var/lib/kubelet/pki/kubelet-client-updated.pem": "", defaultKubeconfig: rotating, defaultBootstrap: bootstrap}, gate.Joined, "vip", true},
		"a reset left the certificate": {files{certificate: "", defaultBootstrap: bootstrap}, gate.WorkerJoin, "vip", false},
		"init, ahead of its manifests": {files{defaultKubeconfig: local, apiserverCertificate: ""}, gate.FirstControlPlane, "self", false},
		"stacked, on its own address":  {files{defaultBootstrap: local, adminKubeconfig: kubeconfig("vip", ""), manifest: apiserver("https://self:2379"), etcdPeerCertificate: ""}, gate.ControlPlaneJoin, "vip", false},
	} {
		h := observe(t, platform(t, c.files))
		if h.Situation != c.situation || strings.TrimPrefix(h.Cluster.URL, "https://") != c.endpoint || h.Kubelet.Blocks() != c.problem ||
			h.NodeName != "node-1" || h.AddsEtcdMember != (h.Situation == gate.ControlPlaneJoin && !c.problem) || strings.Contains(h.Kubelet.Message, secret) {
			t.Errorf("%s: %+v", name, h)
		}
	}
}

func TestKubeletsOwnOrderOfSettings(t *testing.T) {
	tree := files{defaultBootstrap: bootstrap}
	for _, step := range []struct{ file, content, want string }{
		{"/var/lib/kubelet/config.yaml", "providerID: a://file", "a://file"},
		{flagsFile, `KUBELET_KUBEADM_ARGS="--config-dir /etc/k.d"`, "a://file"},
		{"/etc/k.d/sub/10.conf", "providerID: a://drop-in", "a://drop-in"},
		{"/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--provider-id=a://x --provider-id a://flag", "a://flag"},
		{oneStartFile, "KUBELET_EXTRA_ARGS=--provider-id=a://the-agents-own", "a://flag"},
	} {
		if tree[step.file] = step.content; observe(t, platform(t, tree)).GivenID != step.want {
			t.Errorf("with %s, the ID is not %s", step.file, step.want)
		}
	}
}

func TestProxyIsKubelets(t *testing.T) {
	for env, want := range map[string]string{"https_proxy=proxy:3128": "http://proxy:3128", "HTTPS_PROXY=proxy\nNO_PROXY=vip": "", "HTTP_PROXY=proxy": ""} {
		if got := observe(t, platform(t, files{defaultBootstrap: bootstrap, "/etc/default/kubelet": env})).Cluster.Proxy; got != want {
			t.Errorf("%q gives %q", env, got)
		}
	}
}

func TestUnsetProxyIsNotUsed(t *testing.T) {
	p := joining(t, nil, func(u *Unit) { u.Environment, u.Unset = []string{"HTTPS_PROXY=proxy"}, []string{"HTTPS_PROXY"} })
	if got := observe(t, p).Cluster.Proxy; got != "" {
		t.Fatal(got)
	}
}

func TestTokenFileComesBeforeTheToken(t *testing.T) {
	for file, want := range map[string]string{"token": "new", "absent": "old"} {
		p := platform(t, files{defaultBootstrap: kubeconfig("vip", "token: old, tokenFile: "+file), "/etc/kubernetes/token": "new\n"})
		if got := observe(t, p).Cluster.Token; got != want {
			t.Errorf("with %s, the token is %q", file, got)
		}
	}
}

func TestEtcdIsReadAsTheAPIServersContainerSeesIt(t *testing.T) {
	etcd := observe(t, platform(t, files{defaultBootstrap: bootstrap, adminKubeconfig: kubeconfig("vip", ""), "/srv/etcd/ca.crt": "CA", manifest: `spec:
  containers: [{command: [kube-apiserver, --etcd-servers=$(ETCD), --etcd-cafile=/certs/etcd/ca.crt], env: [{name: ETCD, value: "https://e:2379"}],
    volumeMounts: [{name: b, mountPath: /certs/etcd}, {name: a, mountPath: /certs}]}]
  volumes: [{name: a, hostPath: {path: /other}}, {name: b, hostPath: {path: /srv/etcd}}]`})).Etcd
	if etcd.Servers != "https://e:2379" || etcd.Credential.CA != "CA" {
		t.Fatalf("%+v", etcd)
	}
}

func TestEnvFileSyntax(t *testing.T) {
	got := parseEnvFile("# A=no\n; B=no\n  C = a b  \r\nD='x\\ny'\nE=\"a\\\"\\n\nb\" \nF=a\\\n b\nG=a\"b\"\nH=\nnoise\nI=\"a\" 'b'")
	want := files{"C": "a b", "D": `x\ny`, "E": "a\"\\n\nb", "F": "a b", "G": `a"b"`, "H": "", "I": "ab"}
	if !maps.Equal(got, want) {
		t.Fatalf("%q", got)
	}
	args := expand([]string{"k", "$A", "--x=${A}", "$UNSET", "$$A"}, files{"A": `--a "b c"`})
	if !slices.Equal(args, []string{"k", "--a", "b c", `--x=--a "b c"`, "$A"}) {
		t.Fatalf("%q", args)
	}
}

func FuzzEnvFile(f *testing.F) {
	f.Add("A=\"x\\\n")
	f.Add("--a='$x `y`' \\")
	f.Fuzz(func(t *testing.T, text string) {
		register.FlagValue(expand([]string{"$A", "${A}", text}, parseEnvFile(text)), "a")
		if got := parseEnvFile(envLine("A", text)); len(got) != 1 || got["A"] != text {
			t.Fatalf("%q reads back as %q", text, got)
		}
	})
}

func FuzzKubeconfig(f *testing.F) {
	f.Add(bootstrap, apiserver("https://e:2379"))
	f.Fuzz(func(t *testing.T, kubeconfig, pod string) {
		h := observe(t, platform(t, files{defaultBootstrap: "#\n" + kubeconfig, adminKubeconfig: "#\n" + kubeconfig, manifest: "#\n" + pod}))
		if !h.Situation.Joining() || (h.Cluster.URL == "" && !h.Kubelet.Blocks()) {
			t.Fatalf("a join would go unheld: %+v", h)
		}
	})
}
