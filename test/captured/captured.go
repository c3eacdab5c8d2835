// Package captured is the format in which the lab saves what a node has shown, for doctor's unit tests.
package captured

import (
	"time"

	"nodegate/internal/kube"
	"nodegate/internal/stuck"
	"nodegate/internal/unit"
)

// Node is a node at one moment.
type Node struct {
	Now     time.Time
	Kubelet unit.State
	// Log is the end of kubelet's, without its routine lines.
	Log []unit.Entry
	// Parts are the runtime's, and Bound is the apiserver's. PodDirs are the UIDs that kubelet has a directory for.
	Parts   []stuck.Part
	Bound   []kube.Pod
	PodDirs []string
}
