// Package byoh reads and writes the host's own ByoHost in the management cluster, with the BYOH host agent's credential.
package byoh

import (
	"encoding/json"
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodegate/internal/kube"
)

const (
	apiVersion = "infrastructure.cluster.x-k8s.io/v1beta1"
	// API is the path of BYOH's kinds.
	API = "/apis/" + apiVersion

	endpointAnnotation = "byoh.infrastructure.cluster.x-k8s.io/endpointip"
	cleanupAnnotation  = "byoh.infrastructure.cluster.x-k8s.io/unregistering"
	// The host agent runs the bootstrap data at each change of a claimed ByoHost, unless this condition is true.
	bootstrapCondition = "K8sNodeBootstrapSucceeded"
)

// Collection is the path of a namespace's ByoHosts.
func Collection(namespace string) string { return API + "/namespaces/" + namespace + "/byohosts" }

// Host is the part of a ByoHost that the agent reads.
type Host struct {
	Metadata struct {
		Name, Namespace, ResourceVersion string
		UID                              types.UID
		CreationTimestamp                time.Time
		Labels, Annotations              map[string]string
		ManagedFields                    []struct {
			Manager string
			Time    time.Time
		}
	}
	Spec   struct{ BootstrapSecret SecretRef }
	Status struct {
		// MachineRef names a ByoMachine, and is zero while the host is in the pool.
		MachineRef kube.Reference
		Conditions []readCondition
		Network    []struct {
			MACAddr   string
			IPAddrs   []string
			IsDefault bool
		}
	}
}

// SecretRef names the Secret with the bootstrap data.
type SecretRef struct{ Namespace, Name string }

// Condition is one of Cluster API's v1beta1 conditions.
type Condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Severity           string                 `json:"severity,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

// readCondition is also kept as it came, so that another party's condition is written back unchanged.
type readCondition struct {
	Condition
	raw json.RawMessage
}

func (c *readCondition) UnmarshalJSON(raw []byte) error {
	c.raw = slices.Clone(raw)
	_ = json.Unmarshal(raw, &c.Condition) // one of another shape is not among those that the agent reads
	return nil
}

// conditions has the ByoHost's conditions by type.
func (h *Host) conditions() map[string]Condition {
	all := map[string]Condition{}
	for _, c := range h.Status.Conditions {
		all[c.Type] = c.Condition
	}
	return all
}

// Address is the first address of the host's default interface, as the host agent found it when it last started.
func (h *Host) Address() netip.Addr {
	for _, network := range h.Status.Network {
		for _, text := range network.IPAddrs {
			if prefix, err := netip.ParsePrefix(text); err == nil && network.IsDefault && prefix.Addr().IsGlobalUnicast() {
				return prefix.Addr()
			}
		}
	}
	return netip.Addr{}
}

// Claimed reports whether the host has been given to a Machine, and has not been cleaned up since.
func (h *Host) Claimed() bool { return h.Status.MachineRef.Name != "" }

// Released reports whether that Machine is gone, so that the host agent has to clean up.
func (h *Host) Released() bool {
	_, released := h.Metadata.Annotations[cleanupAnnotation]
	return released
}

// Bootstrapped reports whether the host agent has recorded that kubeadm succeeded.
func (h *Host) Bootstrapped() bool {
	return h.conditions()[bootstrapCondition].Status == metav1.ConditionTrue
}

// BootstrappedAt is zero unless the host is Bootstrapped.
func (h *Host) BootstrappedAt() time.Time {
	if c := h.conditions()[bootstrapCondition]; c.Status == metav1.ConditionTrue {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// Retrying reports whether the bootstrap data has failed for this Machine, so that the host agent runs it again.
func (h *Host) Retrying() bool {
	return h.Claimed() && h.conditions()[bootstrapCondition].Reason == "CloudInitExecutionFailed"
}

// Ref is how an Event names the ByoHost.
func (h *Host) Ref() kube.Reference {
	return kube.Reference{APIVersion: apiVersion, Kind: "ByoHost", Namespace: h.Metadata.Namespace, Name: h.Metadata.Name, UID: h.Metadata.UID}
}

// mac is the address of the interface with the default route, as the host agent has reported it; empty if it has not.
func (h *Host) mac() string {
	for _, network := range h.Status.Network {
		if network.IsDefault {
			return network.MACAddr
		}
	}
	return ""
}

// own picks this machine's ByoHost from the ByoHosts of that name. Another site's host may have that name in another namespace.
// A host agent that has been moved to another namespace leaves its older ByoHost behind.
func own(named []*Host, macs []string) *Host {
	matching := slices.DeleteFunc(slices.Clone(named), func(h *Host) bool { return h.mac() == "" || !slices.Contains(macs, h.mac()) })
	switch {
	case len(matching) > 0:
		return slices.MaxFunc(matching, func(a, b *Host) int { return a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp) })
	case len(named) == 1 && named[0].mac() == "":
		return named[0]
	}
	return nil
}
