package register

import (
	"time"

	"nodegate/internal/kube"
)

// Details are what `doctor` and `bundle` need to know of a host besides Host. A field is empty where the platform cannot tell.
type Details struct {
	// RuntimeSocket is the one that kubelet would use, even before a join.
	RuntimeSocket string
	// These are kubelet's settings, and ConfigFile is its file of them.
	CgroupDriver, HealthURL, RootDir, ConfigFile string
	// Configured is when kubeadm last wrote kubelet's flags.
	Configured time.Time
	// ControlPlane says that the apiserver is a static pod here.
	ControlPlane bool
	// Commands are the command lines of the running kubelet, kubeadm and runtime.
	Commands []string
	// KubeadmRuns says that a join or an init is under way.
	KubeadmRuns bool
	Discovery   Discovery
}

// Discovery is where kubeadm looks for its cluster, before it has written anything for kubelet.
type Discovery struct {
	// Endpoint has kubeadm's proxy, and no credential. Source says where it was found.
	Endpoint kube.Endpoint
	Source   string
	Token    string
}
