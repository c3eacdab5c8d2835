package doctor

import (
	"os/exec"
	"strings"
	"testing"

	"nodegate/test/fixture"
)

func TestRemedyRemovesOnlyTheSettingAtFault(t *testing.T) {
	const file, role = "/etc/default/kubelet", "node-role.kubernetes.io/ingress"
	const label, flag = "labels specified with --node-labels: [" + role + "]", "unknown flag: --old"
	for _, c := range []struct{ exit, before, after string }{
		{label, `A="--node-labels=` + role + `=true,zone=a --register-with-taints=` + role + `=true:NoSchedule"`, `A="--node-labels=zone=a --register-with-taints=` + role + `=true:NoSchedule"`},
		{label, `A="--node-labels=` + role + `= --v=2"`, `A="--node-labels= --v=2"`},
		{label, "--node-labels=" + role + "=true\\\n --v=2", "--node-labels=\\\n --v=2"},
		{label, "--node-labels=node." + role + "=a," + role + "=b,zone=c", "--node-labels=node." + role + "=a,zone=c"},
		{label, "--node-labels " + role + "=a --v=2", ""},
		{label, "--node-labels=" + role + "=$ROLE", ""},
		{flag, "kubelet \\\n --old \\\n --v=2", "kubelet \\\n  \\\n --v=2"},
		{flag, "kubelet --old=1\\\n --v=2", "kubelet \\\n --v=2"},
		{flag, `A="--old=1 --older=2"`, `A=" --older=2"`},
		{flag, `A="--old=http://me:hunter2@proxy --v=2"`, `A=" --v=2"`},
		{flag, `A="--v=2 --old"`, `A="--v=2 "`},
		{flag, `A="--older --old"`, ""},
		{flag, `A=--old="1" --v=2`, ""},
		{label, `A=--node-labels=` + role + `="a" --v=2`, ""},
		{flag, "kubelet --old $KUBELET_EXTRA_ARGS", ""},
		{flag, "kubelet --old \\\n 1", ""},
	} {
		j := &judge{Evidence: &Evidence{kubeletFiles: []string{file}}}
		j.Root = fixture.Tree(t, map[string]string{file: c.before})
		remedy := string(j.exitRemedy(c.exit))
		if c.after == "" { // the edit is left to a person
			if strings.Contains(remedy, "sed") || !strings.Contains(remedy, file) {
				t.Errorf("%s: %s", c.before, remedy)
			}
			continue
		}
		edit, _, _ := strings.Cut(strings.Split(remedy, "`")[1], " && systemctl")
		out, err := exec.Command("sh", "-c", strings.Replace(edit, file, j.Root.Path(file), 1)).CombinedOutput()
		if got, _ := j.Root.Read(file); err != nil || string(got) != c.after || strings.Contains(remedy, "hunter2") {
			t.Errorf("%s: %v %s\n%s\nhas become\n%s", edit, err, out, c.before, got)
		}
	}
}

func TestPodsVolumeIsNotTakenForTheHostsDisk(t *testing.T) {
	j := &judge{Evidence: &Evidence{}}
	j.RootDir = "/srv/plugins/k8s/kubelet"
	for dir, want := range map[string]bool{
		"/pods": false, "/pods/u": false, "/pods/u/volumes": false, "/plugins": false,
		"/pods/u/volumes/kubernetes.io~csi/pvc/mount": true, "/pods/u/volume-subpaths/v/app/0": true, "/plugins/kubernetes.io/csi/d/1/globalmount": true,
	} {
		if j.inPodsMount(j.RootDir+dir) != want {
			t.Errorf("%s: want %v", dir, want)
		}
	}
}
