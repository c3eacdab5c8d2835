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
			for _, platform := range []Platform{Bottlerocket, EKS, EKSAnywhere} {
				remedy := NewSet(Fail(reason, "")).For(platform, "n")[0].Remedy
				if name != Join && name != ClusterAPI && !slices.Contains(neverThere, reason) && impossible.MatchString(remedy) {
					t.Errorf("%s: %s", reason, remedy)
				}
			}
		}
	}
}
