package kubeadm

import (
	"path/filepath"
	"slices"
)

// caCertificate is removed by every `kubeadm reset`, even by one that cannot empty kubelet's directory.
const caCertificate = "/etc/kubernetes/pki/ca.crt"

// isRepair tells a node whose credential is being replaced from a host that has been reset, or that kubeadm is joining.
// It is for a kubelet that has run, and has no usable kubeconfig now. kubelet's drop-in makes the same test in shell.
func (p *Platform) isRepair(bootstrap, podsDir string) bool {
	token, err := p.Root.Stat(bootstrap)
	if err != nil {
		return p.Root.Exists(caCertificate)
	}
	// kubeadm join writes these after the bootstrap kubeconfig.
	isOlder := func(file string) bool {
		info, err := p.Root.Stat(file)
		return err == nil && info.ModTime().Before(token.ModTime())
	}
	ranAPIServer := len(p.glob(filepath.Join(podsDir, "*/containers/kube-apiserver"))) > 0
	return ranAPIServer || slices.ContainsFunc([]string{flagsFile, kubeadmConfig}, isOlder)
}
