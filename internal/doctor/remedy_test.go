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
		{flag, "kubelet \\\n --old \\\n --v=2", "kubelet \\\n \\\n --v=2"},
		{flag, "kubelet --old=1\\\n --v=2", "kubelet \\\n --v=2"},
		{flag, `A="--old 1 --older=2 --old"`, `A="--older=2 "`},
	} {
		j := &judge{Evidence: &Evidence{kubeletFiles: []string{file}}}
		j.Root = fixture.Tree(t, map[string]string{file: c.before})
		edit, _, _ := strings.Cut(strings.Split(string(j.exitRemedy(c.exit)), "`")[1], " && systemctl")
		out, err := exec.Command("sh", "-c", strings.Replace(edit, file, j.Root.Path(file), 1)).CombinedOutput()
		if got, _ := j.Root.Read(file); err != nil || string(got) != c.after {
			t.Errorf("%s: %v %s\n%s\nhas become\n%s", edit, err, out, c.before, got)
		}
	}
}
