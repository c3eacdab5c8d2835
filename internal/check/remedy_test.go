package check

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestRemediesFitBottlerocket(t *testing.T) {
	neverThere := []Reason{KubeletUnitUnsupported, GateNotInstalled, HostNameChanged, StandbyDown, KubeletStandalone, CgroupDriverMismatch, CNILatched}
	impossible := regexp.MustCompile("`(systemctl|journalctl|kubeadm|hostnamectl|timedatectl|ip) ")
	for _, name := range append(Names(), Custom) {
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

// Another host sees a reason's fixed remedy, whatever this host is.
func TestEachRemedyThatResetsAHostWarns(t *testing.T) {
	ofNoNode := []Reason{JoinCancelled}
	for reason, definition := range reasons {
		resets := regexp.MustCompile("kubeadm reset|reset and").MatchString(definition.remedy)
		if resets && !strings.HasSuffix(definition.remedy, ResetWarning) && !slices.Contains(ofNoNode, reason) {
			t.Errorf("%s: %s", reason, definition.remedy)
		}
	}
}

func TestEachRemedyThatReplacesAMachineWarns(t *testing.T) {
	for platform, remedies := range otherRemedies {
		for reason := range remedies {
			remedy := NewSet(Fail(reason, "")).For(platform, "n").For(platform, "n")[0].Remedy
			replaced := regexp.MustCompile(`(?i)replace this|delete (its|this) Machine`).MatchString(remedy)
			if replaced != (strings.Count(remedy, "only control plane") == 1) {
				t.Errorf("%s: %s", reason, remedy)
			}
		}
	}
}

func TestHostKeepsItsAddressOnEveryPlatform(t *testing.T) {
	for _, platform := range []Platform{Kubeadm, BYOH, Bottlerocket, EKS, EKSAnywhere} {
		if remedy := NewSet(Fail(VIPOnThisHost, "")).For(platform, "n")[0].Remedy; !strings.HasPrefix(remedy, "Keep that address") {
			t.Error(remedy)
		}
	}
}
