package kube

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Pod is the part of a Pod that the agent reads.
type Pod struct {
	Metadata struct {
		Namespace, Name, UID                 string
		CreationTimestamp, DeletionTimestamp metav1.Time
		Finalizers                           []string
		Annotations                          struct {
			Mirror string `json:"kubernetes.io/config.mirror"`
		}
	}
	Spec struct {
		Volumes []PodVolume
	}
	Status struct {
		Phase, Reason, Message string
		Conditions             []PodCondition
	}
}

// PodVolume is an entry of a Pod's spec.volumes. At most one of its fields is set.
type PodVolume struct{ PersistentVolumeClaim, Ephemeral *struct{} }

// ClaimsVolume reports whether the pod has a persistent volume.
func (p *Pod) ClaimsVolume() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v PodVolume) bool { return v != PodVolume{} })
}

// PodCondition is an entry of a Pod's status.conditions.
type PodCondition struct {
	Type               string
	Status             metav1.ConditionStatus
	LastTransitionTime metav1.Time
}

// Ready reports whether the pod's Ready condition is True.
func (p *Pod) Ready() bool {
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status == metav1.ConditionTrue
		}
	}
	return false
}

// Finished reports whether the pod is not to run again.
func (p *Pod) Finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// NotReadySince is when the pod's conditions last changed, or else when it was created.
func (p *Pod) NotReadySince() time.Time {
	since := p.Metadata.CreationTimestamp.Time
	for _, condition := range p.Status.Conditions {
		if condition.LastTransitionTime.After(since) {
			since = condition.LastTransitionTime.Time
		}
	}
	return since
}

// KubeletUID is the pod's UID in kubelet and the runtime, which for a static pod is not its mirror pod's.
func (p *Pod) KubeletUID() string { return cmp.Or(p.Metadata.Annotations.Mirror, p.Metadata.UID) }

// Pods asks for a node's pods in a namespace, which is all that kubelet's credential may list. With a name, it asks for that pod.
func (c *Client) Pods(node, namespace, name string) *rest.Request {
	fields := "spec.nodeName=" + node
	if name != "" {
		fields += ",metadata.name=" + name
	}
	return c.Request(http.MethodGet, "/api/v1/namespaces", namespace, "pods").Param("fieldSelector", fields)
}
