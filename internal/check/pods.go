package check

// Pods is whether pods start on this host, and whether those that make it a node keep running.
const Pods Name = "pods"

// The reasons of the pods check.
const (
	CgroupDriverMismatch Reason = "CgroupDriverMismatch"
	SandboxFailing       Reason = "SandboxFailing"
	DiskUnwritable       Reason = "DiskUnwritable"
	PodFailing           Reason = "PodFailing"
)

var podsCheck = Definition{
	Name: Pods,
	reasons: map[Reason]reasonDefinition{
		CgroupDriverMismatch: {remedy: "Give the runtime the same cgroup driver as kubelet, and restart it.", onlyDoctor: true},
		SandboxFailing:       {remedy: "Fix what the runtime's error names; kubelet keeps trying.", onlyDoctor: true},
		DiskUnwritable:       {remedy: "Free some space on that file system, or repair it and mount it read-write.", onlyDoctor: true},
		PodFailing:           {remedy: "Fix what the message names; kubelet keeps trying.", onlyDoctor: true},
	},
}
