package kubeadm

import (
	"cmp"

	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

// observeControlPlane finds the cluster's endpoint and etcd. kubelet's own kubeconfig
// may name this host's apiserver, which cannot start while kubelet is held.
func (p *Platform) observeControlPlane(h *register.Host, manifest string) error {
	local := h.Cluster.URL
	admin, adminErr := kube.Load(p.Root, adminKubeconfig, p.kubelet.env)
	if admin.URL != "" { // only its address is used, never its credential
		h.Cluster.URL, h.Cluster.Proxy, h.Cluster.ServerName, adminErr = admin.URL, admin.Proxy, admin.ServerName, nil
	}
	if h.Situation != gate.ControlPlaneJoin {
		adminErr = nil // some operators remove it once the host has joined
	}

	etcd, stacked, err := register.ReadEtcd(p.Root, manifest, etcdPeerCertificate)
	h.Etcd, h.AddsEtcdMember = etcd, stacked && h.Situation == gate.ControlPlaneJoin && local != h.Cluster.URL
	return cmp.Or(adminErr, err)
}
