package kubeadm

// This file finds out from kubelet's files where the host stands with its cluster.

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

// paths are where this kubelet has its files. manifest is the apiserver's.
type paths struct{ kubeconfig, bootstrap, certificate, clientCA, manifest, podsDir string }

func (k kubelet) paths(s settings) paths {
	return paths{
		kubeconfig:  k.flag("kubeconfig", defaultKubeconfig),
		bootstrap:   k.flag("bootstrap-kubeconfig", defaultBootstrap),
		certificate: filepath.Join(k.flag("cert-dir", "/var/lib/kubelet/pki"), "kubelet-client-current.pem"),
		clientCA:    s.Authentication.X509.ClientCAFile,
		manifest:    filepath.Join(s.StaticPodPath, "kube-apiserver.yaml"),
		podsDir:     filepath.Join(k.flag("root-dir", defaultRootDir), "pods"),
	}
}

// observeSituation also finds the cluster. Its error is that of a file which cannot be used.
func (p *Platform) observeSituation(h *register.Host, at paths) error {
	own, err := kube.Load(p.Root, at.kubeconfig, p.kubelet.realEnv())
	controlPlane := p.Root.Exists(at.manifest)
	// Without rotation, kubeadm init's certificate stays in the kubeconfig. The host has then joined once kubelet has run.
	h.HasRun = p.hasRun(at.podsDir, at.kubeconfig)
	// A reset that could not empty kubelet's directory leaves the certificate behind, but never the kubeconfig.
	rejoining := p.Root.Exists(at.bootstrap) && !p.Root.Exists(at.kubeconfig)
	switch {
	case (p.hasCertificate(at.certificate) && !rejoining) || (err == nil && (h.HasRun || p.usesRotatedCertificate(at.kubeconfig))):
		p.observeJoined(h, own, at.certificate, err == nil)
		if !p.Root.Exists(defaultRootDir + "/pods") {
			h.Markers = []hostfs.Marker{{Path: p.Root.Path(joinedMarker), Content: p.joinOf(at.kubeconfig)}}
		}
	case p.Root.Exists(at.bootstrap):
		h.Situation, h.Join = gate.WorkerJoin, p.joinOf(at.bootstrap)
		if controlPlane {
			h.Situation = gate.ControlPlaneJoin
		}
		h.Cluster, err = kube.Load(p.Root, at.bootstrap, p.kubelet.realEnv())
	case err == nil:
		h.Situation, h.Join, h.Cluster = gate.WorkerJoin, p.joinOf(at.kubeconfig), own
		if controlPlane || p.Root.Exists(apiserverCertificate) { // the manifests come later; before 1.27, even after kubelet's start
			h.Situation = gate.FirstControlPlane
		}
	case p.Root.Exists(at.kubeconfig) || (h.HasRun && p.isRepair(at)):
		h.Situation = gate.Incomplete // kubelet has no credential, and no way to get one
	default:
		h.Situation, err = gate.Unconfigured, nil
	}
	if controlPlane && h.Cluster.URL != "" && err == nil {
		err = p.observeControlPlane(h, at.manifest)
	}
	if err != nil && h.Situation.Joining() {
		h.Cluster = kube.Endpoint{}
	}
	return err
}

// hasCertificate is true all through a rotation, in which kubelet makes the new link, removes the old one, and renames the new.
func (p *Platform) hasCertificate(current string) bool {
	updated := filepath.Join(filepath.Dir(current), "kubelet-client-updated.pem")
	return slices.ContainsFunc([]string{current, updated, current}, p.Root.Exists)
}

// usesRotatedCertificate finds a joined kubelet wherever its directories are, which a script may hide.
func (p *Platform) usesRotatedCertificate(kubeconfig string) bool {
	content, _ := p.Root.Read(kubeconfig) // it has just been loaded
	return strings.Contains(string(content), "/kubelet-client-current.pem")
}

// observeJoined takes the Node's name from kubelet's certificate, because the host's own name can change under kubelet.
func (p *Platform) observeJoined(h *register.Host, own kube.Endpoint, rotatedFile string, loaded bool) {
	h.Situation, h.Unregistered = gate.Joined, p.startedUnregistered()
	h.OwnsKubeletStart = h.Unregistered
	// An old kubeadm left its first certificate in the kubeconfig. kubelet has long since rotated it.
	rotated, _ := p.Root.Read(rotatedFile)
	if leaf := own.Leaf(); len(rotated) > 0 && leaf != nil && time.Now().After(leaf.NotAfter) {
		own.Cert, own.Key = string(rotated), string(rotated)
	}
	h.Cluster, h.CanPatchNode = own, !loaded || own.HasCredential()
	if h.CanPatchNode && loaded {
		h.API = own
	}
	if leaf := cmp.Or(own.Leaf(), kube.Endpoint{Cert: string(rotated)}.Leaf()); leaf != nil {
		if name, isNode := strings.CutPrefix(leaf.Subject.CommonName, "system:node:"); isNode && name != h.NodeName {
			h.NodeName = name
			h.Renamed.MachineID, _ = p.Root.Line("/etc/machine-id")
			h.Renamed.BootID, _ = p.Root.Line("/proc/sys/kernel/random/boot_id")
		}
	}
}

// joinOf changes when kubeadm writes kubelet's files anew, and only then.
func (p *Platform) joinOf(kubeconfig string) string {
	var stamps []string
	for _, file := range []string{kubeconfig, flagsFile} {
		editedAtEachStart := file == flagsFile && strings.Contains(p.textOf(p.kubelet.steps, flagsFile), filepath.Base(flagsFile))
		if info, err := p.Root.Stat(file); err == nil && !editedAtEachStart {
			stamps = append(stamps, fmt.Sprintf("%x", info.ModTime().UnixNano()))
		}
	}
	return strings.Join(stamps, "-")
}
