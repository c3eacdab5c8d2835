package kubeadm

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
)

// startsWithoutTheProgram runs the shell of kubelet's drop-in on that tree.
func startsWithoutTheProgram(t *testing.T, root hostfs.Root) bool {
	dropIn, err := os.ReadFile("../../../packaging/systemd/zzzz-nodegate.conf")
	if err != nil {
		t.Fatal(err)
	}
	script := strings.Split(strings.Split(string(dropIn), "ExecStartPre=/bin/sh -c ")[1], "'")[1]
	script = regexp.MustCompile(`/(etc|var|run|usr)/`).ReplaceAllString(script, string(root)+"$0")
	return exec.Command("sh", "-c", strings.NewReplacer("$$", "$", "systemd-notify", "true").Replace(script)).Run() == nil
}

func TestRepairIsNeitherAJoinNorAReset(t *testing.T) {
	const pods, apiserverRan = "/var/lib/kubelet/pods/x", "/var/lib/kubelet/pods/1/containers/kube-apiserver/0"
	for name, c := range map[string]struct {
		files files
		// older was written an hour before the rest.
		older string
		want  gate.Situation
	}{
		"the credentials are deleted":      {files{pods: "", caCertificate: "", flagsFile: ""}, "", gate.Incomplete},
		"a reset has left kubelet's files": {files{pods: "", flagsFile: ""}, "", gate.Unconfigured},
		"a token is put in":                {files{pods: "", defaultBootstrap: bootstrap, flagsFile: ""}, flagsFile, gate.Incomplete},
		"kubeadm joins a live node":        {files{pods: "", defaultBootstrap: bootstrap, flagsFile: ""}, defaultBootstrap, gate.WorkerJoin},
		"a token is corrected in a join":   {files{defaultBootstrap: bootstrap, flagsFile: ""}, flagsFile, gate.WorkerJoin},
		"a former control plane joins":     {files{apiserverRan: "", defaultBootstrap: bootstrap}, path.Dir(apiserverRan), gate.WorkerJoin},
		"a control plane's old token":      {files{apiserverRan: "", defaultBootstrap: bootstrap, flagsFile: ""}, defaultBootstrap, gate.Incomplete},
	} {
		p := platform(t, c.files)
		_ = os.Chtimes(p.Root.Path(c.older), time.Time{}, time.Now().Add(-time.Hour))
		if h := observe(t, p); h.Situation != c.want || h.Repairing != (c.want == gate.Incomplete) {
			t.Errorf("%s: %s, repairing=%v", name, h.Situation, h.Repairing)
		}
		if starts := startsWithoutTheProgram(t, p.Root); starts != (c.want == gate.Incomplete) {
			t.Errorf("%s: with the program gone, the drop-in lets kubelet start: %v", name, starts)
		}
	}
}

func TestRepairIsSeenWhereTheCAIsElsewhere(t *testing.T) {
	p := platform(t, files{"/var/lib/kubelet/pods/x": "", "/srv/ca.crt": "", kubeadmConfig: "authentication: {x509: {clientCAFile: /srv/ca.crt}}"})
	if h := observe(t, p); !h.Repairing {
		t.Error(h.Situation)
	}
}

// inOrder dates the files a minute apart, oldest first.
func inOrder(t *testing.T, p *PreStart, names ...string) {
	for i, name := range names {
		if err := os.Chtimes(p.Root.Path(name), time.Time{}, time.Now().Add(time.Duration(i-len(names))*time.Minute)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestControlPlaneThatHasRunItsManifestIsRepairedAndAnotherJoins(t *testing.T) {
	const ran = "/var/lib/kubelet/pods/1/containers/kube-apiserver"
	for want, order := range map[gate.Situation][]string{gate.Incomplete: {manifest, ran}, gate.ControlPlaneJoin: {ran, manifest}} {
		p := platform(t, files{ran + "/0": "", manifest: apiserver("https://127.0.0.1:2379"), defaultBootstrap: bootstrap, flagsFile: "", kubeadmConfig: ""})
		inOrder(t, p, append(order, defaultBootstrap, flagsFile, kubeadmConfig)...)
		if got, starts := observe(t, p).Situation, startsWithoutTheProgram(t, p.Root); got != want || starts != (want == gate.Incomplete) {
			t.Errorf("%v: %s, and the drop-in alone lets kubelet start: %v", order, got, starts)
		}
	}
}

func TestInitIsSeenBesideARootDirThatNoResetEmpties(t *testing.T) {
	const pods = "/srv/k/pods"
	for name, c := range map[string]struct {
		order []string
		want  gate.Situation
	}{
		"init after a reset": {[]string{pods, caCertificate, apiserverCertificate, defaultKubeconfig, flagsFile}, gate.FirstControlPlane},
		"kubelet has run":    {[]string{caCertificate, apiserverCertificate, defaultKubeconfig, flagsFile, pods}, gate.Joined},
		"an upgrade":         {[]string{caCertificate, pods, apiserverCertificate, defaultKubeconfig, flagsFile}, gate.Joined},
		"the CA is rotated":  {[]string{flagsFile, pods, caCertificate, apiserverCertificate, defaultKubeconfig}, gate.Joined},
	} {
		p := platform(t, files{
			pods + "/x": "", caCertificate: "", apiserverCertificate: "", defaultKubeconfig: bootstrap,
			flagsFile: `KUBELET_KUBEADM_ARGS="--root-dir=/srv/k"`,
		})
		inOrder(t, p, c.order...)
		if got := observe(t, p).Situation; got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
