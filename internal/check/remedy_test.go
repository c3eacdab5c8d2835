package check

import (
	"regexp"
	"slices"
	"testing"
)

func TestRemediesFitBottlerocket(t *testing.T) {
	neverThere := []Reason{KubeletUnitUnsupported, GateNotInstalled, HostNameChanged, StandbyDown, KubeletStandalone, CgroupDriverMismatch, CNILatched}
	impossible := regexp.MustCompile("`(systemctl|journalctl|kubeadm|hostnamectl|timedatectl|ip) ")
	for _, name := range Names() {
		for _, reason := range Reasons(name) {
			remedy := NewSet(Fail(reason, "")).For(Bottlerocket, "n")[0].Remedy
			if name != Join && name != ClusterAPI && !slices.Contains(neverThere, reason) && impossible.MatchString(remedy) {
				t.Errorf("%s: %s", reason, remedy)
			}
		}
	}
}
