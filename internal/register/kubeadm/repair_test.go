package kubeadm

import (
	"os"
	"testing"
	"time"

	"nodegate/internal/gate"
)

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
		"a control plane's old token":      {files{apiserverRan: "", defaultBootstrap: bootstrap, flagsFile: ""}, defaultBootstrap, gate.Incomplete},
	} {
		p := platform(t, c.files)
		_ = os.Chtimes(p.Root.Path(c.older), time.Time{}, time.Now().Add(-time.Hour))
		if h := observe(t, p); h.Situation != c.want || h.Repairing != (c.want == gate.Incomplete) {
			t.Errorf("%s: %s, repairing=%v", name, h.Situation, h.Repairing)
		}
	}
}
