package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Node is the part of a Node that the agent reads. The types of k8s.io/api would cost megabytes on every node.
type Node struct {
	Metadata struct {
		UID                 types.UID
		ResourceVersion     string
		CreationTimestamp   metav1.Time
		DeletionTimestamp   metav1.Time
		Labels, Annotations map[string]string
		ManagedFields       []ManagedFields
	}
	Spec struct {
		ProviderID, PodCIDR string
		PodCIDRs            []string
		Unschedulable       bool
		Taints              []Taint
	}
	Status struct {
		Conditions  []NodeCondition
		Addresses   []NodeAddress
		Allocatable map[string]string
		NodeInfo    struct{ MachineID, BootID string }
	}
}

// ManagedFields is as much of an entry of a Node's metadata.managedFields as says who has cordoned it.
type ManagedFields struct {
	Manager  string
	FieldsV1 struct {
		Spec struct {
			Unschedulable *struct{} `json:"f:unschedulable"`
		} `json:"f:spec"`
	}
}

// Taint is an entry of a Node's spec.taints.
type Taint struct{ Key, Effect string }

// NodeAddress is an entry of a Node's status.addresses.
type NodeAddress struct{ Type string }

// NodeCondition is an entry of a Node's status.conditions.
type NodeCondition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status,omitempty"`
	LastHeartbeatTime  metav1.Time            `json:"lastHeartbeatTime,omitzero"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitzero"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

// Types of NodeCondition.
const (
	NodeReady          = "Ready"
	NetworkUnavailable = "NetworkUnavailable"
)

// Condition is the zero value if there is no Node, or if the Node has no condition of that type.
func (n *Node) Condition(kind string) NodeCondition {
	if n != nil {
		for _, condition := range n.Status.Conditions {
			if condition.Type == kind {
				return condition
			}
		}
	}
	return NodeCondition{}
}

// IsTrue reports whether the condition exists and is True.
func (c NodeCondition) IsTrue() bool { return c.Status == metav1.ConditionTrue }
