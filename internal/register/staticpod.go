package register

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
)

// ReadEtcd finds the etcd that the apiserver of that manifest uses, unless it is stacked. Any of signsOfStacked shows that it is.
func ReadEtcd(root hostfs.Root, manifest string, signsOfStacked ...string) (etcd health.EtcdTarget, stacked bool, err error) {
	pod, err := readStaticPod(root, manifest)
	args := pod.args()
	servers := FlagValue(args, "etcd-servers")
	if stacked = isLoopback(servers) || slices.ContainsFunc(signsOfStacked, root.Exists); stacked || err != nil {
		return health.EtcdTarget{}, stacked, err
	}
	read := func(flag string) string {
		var content []byte
		if file := FlagValue(args, flag); file != "" && err == nil {
			content, err = root.Read(pod.hostPath(file))
		}
		return string(content)
	}
	credential := kube.Endpoint{CA: read("etcd-cafile"), Cert: read("etcd-certfile"), Key: read("etcd-keyfile")}
	return health.EtcdTarget{Servers: servers, Credential: credential}, false, err
}

// staticPod is the part of a pod's spec that says what its programs are given.
type staticPod struct {
	HostNetwork bool
	Containers  []struct {
		Ports         []struct{ HostPort int }
		Command, Args []string
		Env           []struct{ Name, Value string }
		VolumeMounts  []struct{ Name, MountPath, SubPath string }
	}
	Volumes []struct {
		Name     string
		HostPath struct{ Path string }
	}
}

func readStaticPod(root hostfs.Root, manifest string) (staticPod, error) {
	var pod struct{ Spec staticPod }
	content, err := root.Read(manifest)
	if err == nil && (yaml.Unmarshal(content, &pod) != nil || len(pod.Spec.Containers) == 0) {
		err = fmt.Errorf("%s does not parse", manifest)
	}
	return pod.Spec, err
}

// HasNetworkPod reports whether a static pod in that directory is on the host's network, or has one of the host's ports.
func HasNetworkPod(root hostfs.Root, dir string) bool {
	entries, _ := os.ReadDir(root.Path(dir)) // a worker need not have the directory
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pod, _ := readStaticPod(root, filepath.Join(dir, entry.Name()))
		listens := pod.HostNetwork
		for _, container := range pod.Containers {
			listens = listens || slices.ContainsFunc(container.Ports, func(p struct{ HostPort int }) bool { return p.HostPort != 0 })
		}
		return listens && entry.Name()[0] != '.' // kubelet skips hidden files
	})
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

// FlagValue is the last value of a flag, as kubelet and the apiserver read theirs.
func FlagValue(args []string, name string) (value string) {
	for i, arg := range args {
		flag, inline, hasInline := strings.Cut(arg, "=")
		if strings.ReplaceAll(flag, "_", "-") != "--"+name {
			continue
		}
		if hasInline {
			value = inline
		} else if i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}
