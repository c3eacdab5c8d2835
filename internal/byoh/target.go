package byoh

import (
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
)

// HostAgent is what the agent can see of BYOH's own.
type HostAgent struct {
	// Hostname is the ByoHost's name.
	Hostname func() (string, error)
	// Env has the proxy settings.
	Env     map[string]string
	Kubeadm Kubeadm

	search homeSearch
}

// Kubeadm is the kubeadm process that the bootstrap data runs. A kubeadm that an operator has started is left alone.
type Kubeadm interface {
	// PID is 0 if it is not running.
	PID() int
	// End does nothing if that process has ended.
	End(pid int) error
}

// Target is the ByoHost to watch. Values are comparable, so the watch moves to a rotated certificate at once.
type Target struct {
	Endpoint        kube.Endpoint
	Name, Namespace string
	// LikelyNamespace is for a credential that may not search for the ByoHost.
	LikelyNamespace string
}

// Kubeconfigs lists where the host agent's credential may be. It is under $HOME, which a service need not have.
func (a *HostAgent) Kubeconfigs(c config.ClusterAPI) []string {
	switch {
	case a == nil || !c.Enabled:
		return nil
	case c.Kubeconfig != "":
		return []string{c.Kubeconfig}
	}
	return []string{"/root/" + kubeconfigInHome, "/" + kubeconfigInHome}
}

// Target is zero where Cluster API is turned off or BYOH is not in use. It is also zero, with a warning,
// if the kubeconfig cannot be used.
func (a *HostAgent) Target(root hostfs.Root, c config.ClusterAPI) (Target, check.Check) {
	files := slices.DeleteFunc(a.Kubeconfigs(c), func(file string) bool { return file != c.Kubeconfig && !root.Exists(file) })
	if len(files) == 0 {
		return Target{}, check.Check{}
	}
	endpoint, err := kube.Load(root, files[0], a.Env)
	if err != nil {
		return Target{}, check.Warn(check.BYOHKubeconfigUnreadable, "%v", err)
	}
	name, _ := a.Hostname() // it cannot fail on Linux
	likely := likelyNamespace(root, files[0], endpoint)
	return Target{Endpoint: endpoint, Name: name, Namespace: c.Namespace, LikelyNamespace: likely}, check.Check{}
}

// likelyNamespace looks where Platform9's package does: in a file beside the kubeconfig, and then in the kubeconfig's context.
func likelyNamespace(root hostfs.Root, kubeconfig string, endpoint kube.Endpoint) string {
	content, _ := root.Read(filepath.Join(filepath.Dir(kubeconfig), "namespace")) // upstream has no such file
	for _, namespace := range []string{strings.TrimSpace(string(content)), endpoint.Namespace} {
		if len(validation.IsDNS1123Label(namespace)) == 0 {
			return namespace
		}
	}
	return ""
}
