package kubeadm

import (
	"path/filepath"
	"slices"
)

// caCertificate is removed by every `kubeadm reset`, even by one that cannot empty kubelet's directory.
const caCertificate = "/etc/kubernetes/pki/ca.crt"

// isRepair tells a node whose credential is being replaced from a host that has been reset, or that kubeadm is joining.
// It is for a kubelet that has run, and has no usable kubeconfig now. kubelet's drop-in makes the same test in shell.
func (p *Platform) isRepair(at paths) bool {
	if !p.Root.Exists(at.bootstrap) {
		return p.Root.Exists(caCertificate) || (at.clientCA != "" && p.Root.Exists(at.clientCA))
	}
	// kubeadm join writes these two after the bootstrap kubeconfig.
	if p.isNewer(at.bootstrap, flagsFile) || p.isNewer(at.bootstrap, kubeadmConfig) {
		return true
	}
	// The token may be from a backup. A directory that a reset has left behind is older than the next join's token and manifest.
	return slices.ContainsFunc(p.glob(filepath.Join(at.podsDir, "*/containers/kube-apiserver")), func(dir string) bool {
		return p.isNewer(dir, at.bootstrap) || p.isNewer(dir, at.manifest)
	})
}

// hasRun reports whether kubelet has run since the last reset. No reset empties a --root-dir of the operator's, but the
// next `kubeadm init` writes a CA, then kubelet's kubeconfig, and then its flags.
func (p *Platform) hasRun(podsDir, kubeconfig string) bool {
	newCluster := p.isNewer(caCertificate, podsDir) && p.isNewer(apiserverCertificate, podsDir)
	initAgain := newCluster && p.isNewer(kubeconfig, podsDir) && !p.isNewer(kubeconfig, flagsFile)
	return p.Root.Exists(podsDir) && !initAgain
}

func (p *Platform) isNewer(file, other string) bool {
	info, err := p.Root.Stat(file)
	otherInfo, otherErr := p.Root.Stat(other)
	return err == nil && otherErr == nil && info.ModTime().After(otherInfo.ModTime())
}
