package kube

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Pod is the part of a Pod that the agent reads.
type Pod struct {
	Metadata struct {
		Name              string
		DeletionTimestamp metav1.Time
	}
	Status struct {
		Phase      string
		Conditions []PodCondition
	}
}

// PodCondition is an entry of a Pod's status.conditions.
type PodCondition struct {
	Type   string
	Status metav1.ConditionStatus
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

// Pods asks for a node's pods in a namespace, which is all that kubelet's credential may list. With a name, it asks for that pod.
func (c *Client) Pods(node, namespace, name string) *rest.Request {
	fields := "spec.nodeName=" + node
	if name != "" {
		fields += ",metadata.name=" + name
	}
	return c.Request(http.MethodGet, "/api/v1/namespaces", namespace, "pods").Param("fieldSelector", fields)
}
