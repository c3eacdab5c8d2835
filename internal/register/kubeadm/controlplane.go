package kubeadm

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodegate/internal/gate"
	"nodegate/internal/health"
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

	pod, err := p.readStaticPod(manifest)
	args := pod.args()
	servers := flagValue(args, "etcd-servers")
	if stacked := isLoopback(servers) || p.Root.Exists(etcdPeerCertificate); stacked || err != nil {
		h.AddsEtcdMember = stacked && h.Situation == gate.ControlPlaneJoin && local != h.Cluster.URL
		return cmp.Or(adminErr, err)
	}
	read := func(flag string) string {
		var content []byte
		if file := flagValue(args, flag); file != "" && err == nil {
			content, err = p.Root.Read(pod.hostPath(file))
		}
		return string(content)
	}
	h.Etcd = health.EtcdTarget{
		Servers:    servers,
		Credential: kube.Endpoint{CA: read("etcd-cafile"), Cert: read("etcd-certfile"), Key: read("etcd-keyfile")},
	}
	return cmp.Or(adminErr, err)
}

// staticPod is the part of a pod's spec that says what its programs are given.
type staticPod struct {
	Containers []struct {
		Command, Args []string
		Env           []corev1.EnvVar
		VolumeMounts  []corev1.VolumeMount
	}
	Volumes []struct {
		Name     string
		HostPath struct{ Path string }
	}
}

func (p *Platform) readStaticPod(manifest string) (staticPod, error) {
	var pod struct{ Spec staticPod }
	content, err := p.Root.Read(manifest)
	if err == nil && (yaml.Unmarshal(content, &pod) != nil || len(pod.Spec.Containers) == 0) {
		err = fmt.Errorf("%s does not parse", manifest)
	}
	return pod.Spec, err
}

func (pod staticPod) args() (args []string) {
	for _, container := range pod.Containers {
		var variables []string
		for _, variable := range container.Env {
			variables = append(variables, "$("+variable.Name+")", variable.Value)
		}
		for _, arg := range append(container.Command, container.Args...) {
			args = append(args, strings.NewReplacer(variables...).Replace(arg))
		}
	}
	return args
}

// hostPath is where the host has a file that a container sees. The innermost mount counts.
func (pod staticPod) hostPath(file string) string {
	found, longest := file, 0
	for _, container := range pod.Containers {
		for _, mount := range container.VolumeMounts {
			rest, inside := strings.CutPrefix(file+"/", strings.TrimSuffix(mount.MountPath, "/")+"/")
			for _, volume := range pod.Volumes {
				if inside && volume.Name == mount.Name && len(mount.MountPath) > longest {
					found, longest = filepath.Join(volume.HostPath.Path, mount.SubPath, rest), len(mount.MountPath)
				}
			}
		}
	}
	return found
}

// isLoopback recognises stacked etcd, which is a static pod of the kubelet that is being held.
func isLoopback(servers string) bool {
	return strings.Contains(servers, "//127.0.0.1:") || strings.Contains(servers, "//[::1]:") || strings.Contains(servers, "//localhost:")
}
