package doctor

import (
	"cmp"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/lazy"
	"nodegate/internal/unit"
)

const containerdConfig = "/etc/containerd/config.toml"

var (
	criDisabled   = lazy.Regexp(`(?m)^\s*disabled_plugins\s*=.*"(cri|io\.containerd\.grpc\.v1\.cri)"`)
	criLoadFailed = lazy.Regexp(`^failed to load plugin.*cri`)
)

// judgeRuntime says why a runtime does not answer. Ahead of a join, it asks the runtime that kubeadm would need.
func (j *judge) judgeRuntime() {
	c, state := j.checks.Get(check.Runtime), j.runtime.state.value
	if j.Situation == gate.Unconfigured {
		switch {
		case j.kubelet.state.value.Phase == unit.Absent || (!j.Root.Exists(j.RuntimeSocket) && state.Phase != unit.Exited):
			j.skip(string(check.Runtime), "Kubernetes is not installed, or kubeadm has yet to choose a runtime")
			return
		case j.cri.err == nil:
			j.put(check.Pass(check.Runtime, "it answers at %s", j.RuntimeSocket))
			return
		}
		c = check.Fail(check.RuntimeUnavailable, "the runtime at %s does not answer: %v", j.RuntimeSocket, j.cri.err)
	}
	if c.Reason != check.RuntimeUnavailable {
		return
	}
	name := strings.TrimSuffix(j.runtime.name, ".service")
	config, _ := j.Root.Read(containerdConfig) // containerd also runs without a config
	down := func(format, detail string) check.Check {
		return check.Fail(check.RuntimeUnavailable, "%s "+format, name, j.quote(detail))
	}
	switch failure := j.runtime.presentRun().find(criLoadFailed()); {
	case j.runtime.keepsExiting():
		c = down("exits: %s", cmp.Or(j.runtime.lastFailure().whyItEnded(), "the journal does not say why")).
			Advise("Fix what that error names, and run `systemctl restart %s`.", name)
	case state.Phase == unit.Stopped:
		c = down("is stopped, so nothing answers at %s", j.RuntimeSocket).Advise("Run `systemctl enable --now %s`.", name)
	case state.Phase == unit.Masked:
		c = down("is masked, so nothing answers at %s", j.RuntimeSocket).Advise("Run `systemctl unmask %s && systemctl enable --now %[1]s`.", name)
	case state.Phase == unit.Running && !j.Root.Exists(j.RuntimeSocket):
		c = down("runs, but kubelet is told to use %s, which does not exist", j.RuntimeSocket).
			Advise("Correct containerRuntimeEndpoint in kubelet's config, or its flag --container-runtime-endpoint, and run `systemctl restart kubelet`.")
	case name == "containerd" && criDisabled().Match(config):
		c = down("has its CRI plugin disabled in %s", containerdConfig).
			Advise("Run `sed -i -E '/^\\s*disabled_plugins/s/\"(cri|io.containerd.grpc.v1.cri)\",?//' %s && systemctl restart containerd`.", containerdConfig)
	case failure.Text != "":
		c = down("runs without its CRI plugin: %s", failure.Said()).Advise("Correct that in %s, and run `systemctl restart containerd`.", containerdConfig)
	case state.Phase == unit.Running:
		c = c.Advise("Run `systemctl restart %s`, which leaves containers running. If it lasts, `journalctl -u %[1]s` says why.", name)
	}
	j.put(c)
}
