package bottlerocket

import (
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// The first of each list is Bottlerocket's. EKS Anywhere makes its manifests static pods only after kubelet has been released.
var (
	apiServerManifests = []string{"/etc/kubernetes/static-pods/kube-apiserver", "/var/lib/kubeadm/manifests/kube-apiserver.yaml"}
	signsOfStackedEtcd = []string{"/etc/kubernetes/static-pods/etcd", "/var/lib/kubeadm/pki/etcd/peer.crt"}
)

// observeControlPlane finds out whether this host is a control plane, and which etcd its apiserver uses.
func (p *Platform) observeControlPlane(h *register.Host, s settings) {
	manifest := -1
	if p.Host != "" {
		manifest = slices.IndexFunc(apiServerManifests, p.Host.Exists)
	}
	if p.controlPlane = manifest >= 0 || s.Kubernetes.StaticPods["kube-apiserver"].Enabled; !p.controlPlane {
		return
	}
	if h.Situation.Joining() {
		h.Situation, h.MayOwnVIP = gate.ControlPlaneJoin, p.Mode == HostContainer
	}
	if p.Host == "" {
		h.NoEtcd = check.Warn(check.EtcdNotVisible, "a plain host container cannot read etcd's certificates, so etcd is not waited for")
		return
	}
	h.Watch = append(h.Watch, apiServerManifests...)
	// On Bottlerocket other containers bring these files, in no set order. Their absence is no sign of trouble in etcd.
	if etcd, _, err := register.ReadEtcd(p.Host, apiServerManifests[max(0, manifest)], signsOfStackedEtcd...); err != nil {
		h.NoEtcd = check.Warn(check.EtcdNotVisible, "etcd is not waited for: %v", err)
	} else {
		h.Etcd = etcd
	}
}
